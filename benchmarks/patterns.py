"""Checking that two miners found the same patterns."""

import math
from pathlib import Path

from tidemine.result import Result

Patterns = dict[str, float]

# Peers sum in another order, and some print averages in single precision.
_TOLERANCE = 1e-6
_NO_BRACKETS = str.maketrans("()[]", "    ")


def read(path: Path) -> Patterns:
    """The patterns of a file in SPMF's text form, such as `1 3 #UTIL: 28`."""
    patterns = {}
    for line in path.read_text().translate(_NO_BRACKETS).splitlines():
        if line and not line.startswith("@"):
            items, value = line.split("#")[:2]
            patterns[" ".join(sorted(items.split()))] = float(value.split(":")[1])
    return patterns


def of(result: Result) -> Patterns:
    return {f"{' '.join(found.items)}{found.quantities or ''}": found.value for found in result}


def difference(ours: Patterns, theirs: Patterns, tie: float | None = None) -> str | None:
    """The first difference, or None. Patterns whose value is `tie` may be on one side only."""
    for pattern in ours.keys() ^ theirs.keys():
        value, side = (ours[pattern], "lacks") if pattern in ours else (theirs[pattern], "adds")
        if tie is None or not math.isclose(value, tie, rel_tol=1e-9):
            return f"{side} {pattern} ({len(theirs):,} patterns for our {len(ours):,})"
    for pattern, value in ours.items():
        if not math.isclose(value, theirs.get(pattern, value), rel_tol=_TOLERANCE):
            return f"values {pattern} at {theirs[pattern]}, not {value}"
    return None
