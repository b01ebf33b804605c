"""Patterns as the search reports them: arrays, with no object for each."""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Codes, Floats, Ints, select_rows


class FoundPatterns(NamedTuple):
    """Pattern p has the sorted codes `offsets[p]:offsets[p + 1]`. A `Scale` turns its sum into a value."""

    offsets: Ints
    codes: Codes
    sums: Floats
    counts: Ints

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def copy(self) -> "FoundPatterns":
        return FoundPatterns(self.offsets.copy(), self.codes.copy(), self.sums.copy(), self.counts.copy())

    def where(self, chosen: Bools | Ints) -> "FoundPatterns":
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        offsets, lines = select_rows(self.offsets, chosen)
        return FoundPatterns(offsets, self.codes[lines], self.sums[chosen], self.counts[chosen])
