import unittest

from durations import seconds


class Visible(unittest.TestCase):
    def test_one_part(self) -> None:
        self.assertEqual(seconds("90s"), 90)

    def test_two_parts(self) -> None:
        self.assertEqual(seconds("1h30m"), 5400)
