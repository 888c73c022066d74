import unittest

from ranges import merge


class Visible(unittest.TestCase):
    def test_overlap(self) -> None:
        self.assertEqual(merge([(1, 4), (3, 6)]), [(1, 6)])

    def test_any_order(self) -> None:
        self.assertEqual(merge([(5, 6), (1, 2)]), [(1, 2), (5, 6)])
