UNITS = {"h": 3600, "m": 60, "s": 1}


def seconds(text: str) -> int:
    """The seconds in a duration such as `90s`."""
    return int(text[:-1]) * UNITS[text[-1]]
