"""Tags: columns with one value throughout, which say what key, batch and span of time a result is for."""

from collections.abc import Iterable

TRAILING_TAGS = ("start_time", "end_time")
"""These stand after a table's own columns, the other tags before."""


def column_order(names: Iterable[str], tags: Iterable[str]) -> list[str]:
    return sorted([*tags, *names], key=TRAILING_TAGS.__contains__)
