import unittest

from durations import seconds


class Hidden(unittest.TestCase):
    def test_durations(self) -> None:
        for text, expected in [("0s", 0), ("2m", 120), ("1h30m", 5400), ("2h 5m 10s", 7510)]:
            self.assertEqual(seconds(text), expected)

    def test_other_text(self) -> None:
        for text in ["", "10", "5d", "-5s", "1h and 5m"]:
            self.assertRaises(ValueError, seconds, text)
