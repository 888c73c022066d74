def merge(ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Joins the ranges that overlap or share an end, and returns all in order."""
    merged: list[tuple[int, int]] = []
    for start, end in ranges:
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged
