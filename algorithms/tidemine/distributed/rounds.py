"""Exact mining across sites, after Patel's "A Parallel Approach For High Utility Patterns Mining".

1. Sites report their items' transaction-weighted utilities, and the coordinator adds them up.
2. For `top_k`, each site's best patterns are valued everywhere, which gives a safe threshold.
3. Sites drop the items that cannot reach the threshold, and mine at their shares of it (see `floors`).
4. Every site values all the candidates.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from distributed import Future

from tidemine.arrays import Floats, Ints
from tidemine.distributed.floors import MARGIN, Floors
from tidemine.distributed.job import Job
from tidemine.distributed.site import Patterns, Site, find_duplicates
from tidemine.distributed.whole import Whole, distinct
from tidemine.errors import InputError
from tidemine.result import Result
from tidemine.rules import add_rules
from tidemine.settings import Query, Settings

_ANY_VALUE = 1e-280
_A_MOMENT = 0.001


class Placed(NamedTuple):
    path: str
    site: Future
    workers: Sequence[str]
    """Those that have its file; none if all do."""


class Coordinator:
    def __init__(self, job: Job, sites: Sequence[Placed], settings: Settings) -> None:
        self._job, self._sites, self._query = job, list(sites), settings.query
        self._summaries = self._ask_all("weights", Site.summary, part=0.2)
        if sum(summary.has_ids for summary in self._summaries) > 1:
            self._drop_duplicates()
            self._summaries = self._ask_all("weights", Site.summary)
        self._whole = Whole(settings, self._summaries)
        self._deadline = time.monotonic() + (self._query.max_seconds or math.inf)
        self._is_cut = False

    def mine(self) -> Result:
        best = self._whole.blank if self._query.top_k is None else self._seed()
        result = replace(self._complete(best), cut_by="max_seconds" if self._is_cut else None)
        result = result.cut_to(self._query)
        if self._query.min_confidence is None:
            return result
        return add_rules(result, self._query, lambda *patterns: self._value(Patterns(*patterns))[0])

    def _seed(self) -> Result:
        query = replace(self._query, top_k=self._query.limit, max_patterns=0)
        return self._best_of(
            list(self._search("seed", dict.fromkeys(range(len(self._sites)), query), 0).values())
        )

    def _complete(self, best: Result) -> Result:
        """Gather candidates until no pattern that belongs among the best can be missing."""
        floors = Floors([float(summary.total) for summary in self._summaries], self._query.top_k or 0)
        reports: dict[int, Result] = {}
        while True:
            threshold = self._threshold(best)
            shares = floors.shares(threshold) if self._whole.total else {}
            queries = {site: self._at_share(share, floors.allowance) for site, share in shares.items()}
            reports |= self._search("candidates", queries, threshold * (1 - MARGIN))
            for site, share in shares.items():
                floors.note(site, share, reports[site])
            can_fill = sum(map(len, reports.values())) >= (self._query.limit or math.inf)
            if can_fill or self._is_cut or floors.cover(threshold, None):
                best = self._best_of([best, *reports.values()])
                last_wanted = best[-1] if len(best) == self._query.limit else None
                if self._is_cut or floors.cover(self._threshold(best), last_wanted):
                    return best

    def _threshold(self, best: Result) -> float:
        """The query's own, or the value of the last pattern once there are as many as can be wanted."""
        return float(
            best.values[-1] if len(best) == self._query.limit else self._whole.threshold(self._query)
        )

    def _at_share(self, share: float, allowance: int) -> Query:
        """A pattern's count is spread over the sites, so none of them may apply `min_count`."""
        selector: dict[str, Any] = {"min_value": max(share, _ANY_VALUE), "min_ratio": None, "top_k": None}
        return replace(self._query, min_count=1, max_patterns=allowance, **selector)

    def _search(self, name: str, queries: Mapping[int, Query], least: float) -> dict[int, Result]:
        promising = self._whole.promising(least, self._query)
        seconds = self._query.max_seconds and max(self._deadline - time.monotonic(), _A_MOMENT)
        futures = []
        for site, query in queries.items():
            query = replace(query, max_seconds=seconds, min_confidence=None)
            futures.append(self._ask(self._sites[site], Site.mine, query, promising, self._job.topic))
        reports = self._job.gather(name, futures, sent=promising, part=0.5)
        self._is_cut |= time.monotonic() > self._deadline or any(
            one.cut_by == "max_seconds" for one in reports
        )
        return dict(zip(queries, reports, strict=True))

    def _best_of(self, results: Sequence[Result]) -> Result:
        candidates = distinct(results)
        return self._whole.select(candidates, *self._value(candidates), self._query)

    def _value(self, patterns: Patterns) -> tuple[Floats, Ints]:
        sent = self._job.send(patterns)
        futures = [self._ask(placed, Site.value, sent) for placed in self._sites]
        sums, counts, sizes = zip(*self._job.gather("values", futures, sent=patterns, part=0.5), strict=True)
        for placed, size, summary in zip(self._sites, sizes, self._summaries, strict=True):
            if size != summary.blank.transactions:
                raise InputError(f"{placed.path} changed while it was being mined")
        return sum(sums[1:], sums[0]), sum(counts[1:], counts[0])

    def _drop_duplicates(self) -> None:
        """One miner would skip an event that two files hold. The workers compare fingerprints."""
        fingerprints = [self._ask(placed, Site.fingerprints) for placed in self._sites]
        duplicates = self._job.submit(find_duplicates, fingerprints)
        self._sites = [
            placed._replace(site=self._ask(placed, Site.without, duplicates, position))
            for position, placed in enumerate(self._sites)
        ]

    def _ask(self, placed: Placed, method: Callable[..., Any], *arguments: Any) -> Future:
        return self._job.submit(method, placed.site, *arguments, on=placed.workers)

    def _ask_all(self, name: str, method: Callable[..., Any], part: float = 0.0) -> list[Any]:
        return self._job.gather(name, [self._ask(placed, method) for placed in self._sites], part=part)
