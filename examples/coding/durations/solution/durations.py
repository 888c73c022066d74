import re

UNITS = {"h": 3600, "m": 60, "s": 1}


def seconds(text: str) -> int:
    """The seconds in a duration such as `90s` or `1h 30m`."""
    if not re.fullmatch(r"\d+[hms]( *\d+[hms])*", text):
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)([hms])", text))
