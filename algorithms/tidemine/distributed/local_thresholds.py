"""Splitting the threshold among sites, so that no pattern is missed and no site explodes.

A site reports its patterns down to its local threshold. A pattern that no site reports is worth at most
the sum of those, so the candidates are complete once that sum is below the global threshold. Local
thresholds start in proportion to the sites' totals. A site with more patterns than its allowance reports
the best of them and keeps a higher threshold, and the other sites go lower to make up for it. When they
cannot, the allowance grows, and the split starts again in proportion to the thresholds reached.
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


class LocalThresholds:
    """How far down each site has reported its patterns, and how far it must go next."""

    def __init__(self, totals: Sequence[float], least_allowance: int) -> None:
        self.allowance = max(FIRST_ALLOWANCE, least_allowance)
        self._weights = list(totals)
        self._reached = [math.inf if total > 0 else 0.0 for total in totals]
        self._last: dict[int, Pattern] = {}
        """For each site that used up its allowance, the last pattern that it reported."""

    def note(self, site: int, local: float, report: Result) -> None:
        if report.cut_by == "max_patterns":
            self._last[site] = report[-1]
            local = self._last[site].value
        self._reached[site] = local

    def cover(self, threshold: float, last_wanted: Pattern | None) -> bool:
        """Whether every pattern that belongs in the result has been reported."""
        if math.fsum(self._reached) <= threshold * (1 - MARGIN):
            return True
        if last_wanted is None or sum(map(as_written, self._reached)) > as_written(last_wanted.value):
            return False
        # What is left is on every local threshold. It ties with the last wanted, behind what was reported.
        return any(_place_in_tie(last) >= _place_in_tie(last_wanted) for last in self._last.values())

    def to_search(self, threshold: float) -> dict[int, float]:
        """The sites that must search again, and down to what value."""
        is_room = math.fsum(self._reached[site] for site in self._last) <= threshold
        if not (is_room and (wanted := self._split(threshold))):
            self._grow()
            wanted = self._split(threshold)
        return wanted

    def _split(self, threshold: float) -> dict[int, float]:
        free = [site for site, reached in enumerate(self._reached) if site not in self._last and reached > 0]
        rest = max(0, threshold * (1 - 2 * MARGIN) - math.fsum(self._reached[site] for site in self._last))
        total = math.fsum(self._weights[site] for site in free)
        wanted = {site: rest * (self._weights[site] / total) for site in free}
        return {site: local for site, local in wanted.items() if local < self._reached[site]}

    def _grow(self) -> None:
        self.allowance *= _GROWTH
        if self.allowance * len(self._last) > MOST_CANDIDATES:
            raise TidemineError(
                f"the sites have over {MOST_CANDIDATES:,} candidates at their local thresholds, as "
                "happens when one basket is worth more than that: raise the threshold, set max_length, "
                "use fewer sites, or mine the files on one machine"
            )
        self._last.clear()
        self._weights = list(self._reached)


def _place_in_tie(pattern: Pattern) -> tuple[int, tuple[str, ...]]:
    return len(pattern.items), pattern.items
