"""What an algorithm is: one object that holds all that sets it apart from the others."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The flags are made from the measures, and `--help` should not wait for NumPy.
    from tidemine.common.arrays import Array

PRICE_SETTINGS = frozenset({"prices", "default_price", "utility"})


@dataclass(frozen=True)
class Measure:
    """The defaults describe plain utility: a pattern is worth its items' utilities, wherever it occurs."""

    name: str
    """As `algorithm` takes it."""
    value_name: str = "utility"
    """What people call a pattern's value."""
    spmf_tag: str = "UTIL"
    settings: frozenset[str] = PRICE_SETTINGS | {"closed"}
    """A setting that any measure lists here applies only to those that list it."""
    multiplies: bool = False
    """Lines hold probabilities, which multiply within a transaction. Otherwise utilities, which add."""
    averages: bool = False
    """A pattern's sum is divided by its number of items."""
    has_ranges: bool = False
    """Lines hold whole quantities too, and a pattern gives each of its items a range of them."""
    raises_threshold: bool = False
    """On a window that keeps everything, `min_value` rises with each batch."""
    is_incremental: bool = True
    """A result can be brought up to date from the rows that entered and left the window."""
    splits_over_sites: bool = True
    """A pattern's value is the sum of its values at the sites, whatever the order of transactions."""

    def line_values(self, values: "Array") -> "Array":
        """What lines store, given their utilities in ten-thousandths, or their probabilities."""
        return values
