"""Splitting the threshold among sites, so that no pattern is missed and no site explodes.

A site reports its patterns down to a floor. A pattern that no site reports is worth at most the sum
of the floors, so the candidates are complete once that sum is below the threshold. Shares start in
proportion to the sites' totals. A site with more patterns at its share than its allowance reports
the best of them and keeps a higher floor, and the other sites go lower to make up for it. When they
cannot, the allowance grows, and the shares start again in proportion to the floors.
"""

import math
from collections.abc import Sequence

from tidemine.errors import TidemineError
from tidemine.model.scale import as_written
from tidemine.result import Pattern, Result

FIRST_ALLOWANCE = 50_000
MOST_CANDIDATES = 20_000_000
MARGIN = 2e-9
"""More than values compared at 10 significant digits can be off by."""
_GROWTH = 4


class Floors:
    def __init__(self, totals: Sequence[float], least_allowance: int) -> None:
        self.allowance = max(FIRST_ALLOWANCE, least_allowance)
        self._weights = list(totals)
        self._floors = [math.inf if total > 0 else 0.0 for total in totals]
        self._last: dict[int, Pattern] = {}
        """For each site that used up its allowance, the last pattern that it reported."""

    def note(self, site: int, share: float, report: Result) -> None:
        if report.cut_by == "max_patterns":
            self._last[site] = report[-1]
            share = self._last[site].value
        self._floors[site] = share

    def cover(self, threshold: float, last_wanted: Pattern | None) -> bool:
        """Whether every pattern that belongs in the result has been reported."""
        if math.fsum(self._floors) <= threshold * (1 - MARGIN):
            return True
        if last_wanted is None or sum(map(as_written, self._floors)) > as_written(last_wanted.value):
            return False
        # What is left can only tie with the last wanted, by being on every floor, behind what was reported.
        return any(_place_in_tie(last) >= _place_in_tie(last_wanted) for last in self._last.values())

    def shares(self, threshold: float) -> dict[int, float]:
        """The sites that must search again, and down to what value."""
        is_room = math.fsum(self._floors[site] for site in self._last) <= threshold
        if not (is_room and (shares := self._split(threshold))):
            self._grow()
            shares = self._split(threshold)
        return shares

    def _split(self, threshold: float) -> dict[int, float]:
        free = [site for site, floor in enumerate(self._floors) if site not in self._last and floor > 0]
        rest = max(0, threshold * (1 - 2 * MARGIN) - math.fsum(self._floors[site] for site in self._last))
        total = math.fsum(self._weights[site] for site in free)
        shares = {site: rest * (self._weights[site] / total) for site in free}
        return {site: share for site, share in shares.items() if share < self._floors[site]}

    def _grow(self) -> None:
        self.allowance *= _GROWTH
        if self.allowance * len(self._last) > MOST_CANDIDATES:
            raise TidemineError(
                f"the sites have over {MOST_CANDIDATES:,} candidates at their shares of the threshold, as "
                "happens when one basket is worth more than a share: raise the threshold, set max_length, "
                "use fewer sites, or mine the files on one machine"
            )
        self._last.clear()
        self._weights = list(self._floors)


def _place_in_tie(pattern: Pattern) -> tuple[int, tuple[str, ...]]:
    return len(pattern.items), pattern.items
