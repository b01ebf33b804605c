"""What happens to a row that cannot be used: it stops the reading, or is skipped and counted."""

from collections.abc import Iterable

from tidemine.errors import InputError, option
from tidemine.files.options import Report


class BadRows:
    """The rows of one file that were rejected, for one remark when it has been read."""

    def __init__(self, skips: bool | None) -> None:
        self._skips = skips
        self.is_offered = True
        """Whether an error offers to skip. The option is for sales, and not for their price tables."""
        self._places: set[int] = set()
        self._first = ""

    def add(self, places: Iterable[int], message: str, *, advises: bool = True) -> None:
        """Raises unless bad rows are skipped. Its error suggests skipping only if `advises`."""
        if not self._skips:
            advice = ". Correct it, or use " + option("skip_bad_rows", True)
            raise InputError(message + advice if advises and self.is_offered else message)
        self._places.update(places)
        self._first = self._first or message

    def tell(self, report: Report) -> None:
        if count := len(self._places):
            report(f"skipped {count:,} bad row{'s' * (count > 1)}, such as " + self._first)
