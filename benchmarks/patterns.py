"""Checking that two miners found the same patterns."""

import math
import re
from pathlib import Path

from tidemine.result import Result

Patterns = dict[str, float]

# Peers sum probabilities in another order.
_TOLERANCE = 1e-9
# UApriori writes a probability after each item, and the quantity miners put items in brackets.
_DECORATION = re.compile(r"\(\d\.\d+\)|[()]")


def read(path: Path) -> Patterns:
    """The patterns of a file in SPMF's text form, such as `1 3 #UTIL: 28`."""
    patterns = {}
    for line in _DECORATION.sub(" ", path.read_text()).splitlines():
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
        if tie is None or not math.isclose(value, tie, rel_tol=_TOLERANCE):
            return f"{side} {pattern} ({len(theirs):,} patterns for our {len(ours):,})"
    for pattern, value in ours.items():
        their_value = theirs.get(pattern, value)
        # HAUIM-GMU writes only the whole part of an average.
        if not math.isclose(value, their_value, rel_tol=_TOLERANCE) and their_value != math.floor(value):
            return f"values {pattern} at {their_value}, not {value}"
    return None


def overlap_of_ranges(ours: Patterns, theirs: Patterns) -> str:
    """By items and value, since their ranges are looser. They lack some patterns and misvalue others."""

    def without_ranges(patterns: Patterns) -> set[tuple[str, float]]:
        return {(re.sub(r",\S+", "", pattern), value) for pattern, value in patterns.items()}

    own, other = without_ranges(ours), without_ranges(theirs)
    return f"it has {len(own & other) / max(len(own), 1):.0%} of ours, and {len(other - own):,} others"
