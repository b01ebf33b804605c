"""How the sums that a search adds up become the values that users see, and how they compare."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats

UNITS = 10_000
"""Utilities are held as whole numbers of ten-thousandths."""
_DIGITS = 10
_SMALLEST = 1e-290
_POWERS = 10.0 ** np.arange(302)


def as_written(number: float) -> Fraction:
    """The decimal that the user wrote, not the double nearest to it."""
    return Fraction(repr(float(number)))


def significant(values: Floats) -> Floats:
    """Positive values at 10 significant digits."""
    places = _DIGITS - 1 - np.floor(np.log10(np.maximum(values, _SMALLEST))).astype(np.intp)
    # Only whole powers of ten are exact, so large values divide by one where the others multiply.
    up, down = _POWERS.take(places, mode="clip"), _POWERS.take(-places, mode="clip")
    rounded: Floats = np.rint(values * up / down) * down / up
    return rounded


@dataclass(frozen=True)
class Scale:
    """Turns sums into values, and a threshold into the sums that the search compares."""

    steps: int
    """Steps of a sum in one unit of value."""
    averages: bool
    exact: bool
    """Sums are whole numbers. If not, values compare at 10 significant digits."""

    def values(self, sums: Floats, lengths: Array) -> Floats:
        values: Floats = sums / (lengths * self.steps if self.averages else self.steps)
        return values if self.exact else significant(values)

    def reported(self, threshold: Fraction) -> float:
        return float(threshold) if self.exact else float(significant(np.array([float(threshold)]))[0])

    def reaches(self, sums: Floats, lengths: Array, threshold: Fraction) -> Bools:
        """Which patterns have a positive value of at least `threshold`."""
        if not self.exact:
            return (self.values(sums, lengths) >= self.reported(threshold)) & (sums > 0)
        if not self.averages:
            return sums >= self._least_sum(threshold)
        longest = int(lengths.max(initial=0))
        least = np.array([self._least_sum(threshold * length) for length in range(longest + 1)])
        passes: Bools = sums >= least[lengths]
        return passes

    def least_passing(self, value: Fraction) -> float:
        """In steps: the least sum of one item that is positive and reaches `value`."""
        if self.exact:
            return self._least_sum(value)
        reported = self.reported(value)
        return max(reported - 0.5 * _last_digit(reported * (1 - 1e-12)), _SMALLEST) * self.steps

    def floor(self, value: Fraction) -> float:
        """In steps: what falls below this, rounding errors and all, is below `value`."""
        if self.exact and self.averages:
            return max(float(value) * self.steps * (1 - 1e-12), 1e-9)
        return self.least_passing(value) * (1 if self.exact else 1 - 1e-12)

    def ceiling(self, value: Fraction, longest: int) -> float:
        """In steps: among patterns of up to `longest` items, what falls below this is not above `value`."""
        if not self.exact:
            return (self.reported(value) + 0.49 * _last_digit(float(value))) * self.steps
        return float(value * self.steps + Fraction(1, 2 * (longest**2 if self.averages else 1)))

    def value(self, total: float, length: int) -> Fraction:
        """One pattern's value, before any rounding."""
        return Fraction(total) / (self.steps * (length if self.averages else 1))

    def _least_sum(self, threshold: Fraction) -> float:
        return float(min(max(math.ceil(threshold * self.steps), 1), 2**63))


def _last_digit(value: float) -> float:
    return float(10.0 ** (math.floor(math.log10(max(value, _SMALLEST))) - _DIGITS + 1))
