import unittest

from ranges import merge


class Hidden(unittest.TestCase):
    def test_shared_end(self) -> None:
        self.assertEqual(merge([(2, 3), (1, 2)]), [(1, 3)])

    def test_one_inside_another(self) -> None:
        self.assertEqual(merge([(1, 9), (2, 3), (11, 12)]), [(1, 9), (11, 12)])

    def test_none(self) -> None:
        self.assertEqual(merge([]), [])
