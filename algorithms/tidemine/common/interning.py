"""Many values, few of them distinct, held as the distinct ones and a code for each."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import count
from typing import Any

import numpy as np

from tidemine.common.arrays import Codes


def intern(values: Collection[Any], clean: Callable[[Any], Any] | None = None) -> tuple[list[Any], Codes]:
    """The distinct values in order of appearance, and codes. Values that `clean` makes equal become one."""
    known: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(known.__getitem__, values), np.int32, len(values))
    if clean is None:
        return list(known), codes
    cleaned = list(map(clean, known))
    if len(set(cleaned)) == len(cleaned):
        return cleaned, codes
    distinct, merged = intern(cleaned)
    return distinct, merged[codes]
