"""Exact mining across sites, after Patel's "A Parallel Approach For High Utility Patterns Mining".

1. Sites report their items' transaction-weighted utilities, and the coordinator adds them up.
2. For `top_k`, each site's best patterns are valued everywhere, which gives a safe threshold.
3. Sites drop the items that cannot reach the threshold, and mine at local thresholds that add up to it.
4. Every site values all the candidates.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from distributed import Future

from tidemine.constraints.containing import Containing
from tidemine.constraints.length import Length
from tidemine.distributed.job import Job
from tidemine.distributed.local_thresholds import LocalThresholds
from tidemine.distributed.site import Site, Summary, find_duplicates
from tidemine.distributed.totals import GlobalTotals
from tidemine.errors import InputError
from tidemine.model.patterns import Itemsets, Patterns
from tidemine.queries.results import cut_to
from tidemine.queries.rules import add_rules
from tidemine.result import Result
from tidemine.settings import Query, Settings

_ANY_VALUE = 1e-280
_A_MOMENT = 0.001
_SEED_SECONDS = 5.0


class Placed(NamedTuple):
    path: str
    site: Future
    workers: Sequence[str]
    """Those that have its file; none if all do."""


class Coordinator:
    """Runs the rounds for one query. It holds patterns and figures, and never a transaction."""

    def __init__(self, job: Job, sites: Sequence[Placed], settings: Settings) -> None:
        self._job, self._sites, self._query = job, list(sites), settings.query
        self._measure = settings.measure
        self._summaries = self._summarise()
        if sum(summary.has_ids for summary in self._summaries) > 1:
            self._drop_duplicates()
            self._summaries = self._summarise()
        self._totals = GlobalTotals(settings, self._summaries)
        self._deadline = time.monotonic() + (self._query.max_seconds or math.inf)

    def mine(self) -> Result:
        if self._query.top_k is not None:
            self._seed()
        cut_by = self._complete() if self._totals.best.total else None
        result = cut_to(replace(self._totals.best, cut_by=cut_by), self._query)
        return add_rules(result, self._query, lambda itemsets: self._value(itemsets).sums)

    def _seed(self) -> None:
        """Any patterns give a safe threshold, so a site need not be sure that these are its best."""
        queries = [replace(self._query, top_k=self._query.limit)]
        length, measure = self._query.constraint(Length), self._measure
        if not (measure.multiplies or measure.averages) and length.max_length is None:
            # A site's best may all be parts of one long basket, which are worth nothing elsewhere.
            short = max(length.min_length, len(self._query.constraint(Containing).containing)) + 2
            queries.append(queries[0].also(Length(max_length=short)))
        for query in queries:
            seconds = min(_SEED_SECONDS, self._seconds_left() / 4)
            self._take_in(self._search("seed", dict.fromkeys(range(len(self._sites)), query), seconds))

    def _complete(self) -> str | None:
        """Gather candidates until none of the best can be missing. Returns any budget that ran out."""
        totals = self._totals
        thresholds = LocalThresholds(
            [float(summary.total) for summary in self._summaries], self._query.top_k or 0
        )
        while True:
            wanted = thresholds.to_search(totals.threshold)
            queries = {
                site: self._local_query(threshold, thresholds.allowance) for site, threshold in wanted.items()
            }
            reports = self._search("candidates", queries, self._seconds_left())
            self._take_in(reports)
            for report in reports:
                if report.cut_by in ("max_seconds", "max_megabytes"):
                    return report.cut_by
            for (site, threshold), report in zip(wanted.items(), reports, strict=True):
                thresholds.note(site, threshold, report)
            if thresholds.cover(totals.threshold, totals.last_wanted):
                return None
            if time.monotonic() > self._deadline:
                return "max_seconds"

    def _seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), _A_MOMENT)

    def _local_query(self, threshold: float, allowance: int) -> Query:
        selector: dict[str, Any] = {"min_value": max(threshold, _ANY_VALUE), "min_ratio": None, "top_k": None}
        return replace(self._query.local(), max_patterns=allowance, **selector)

    def _search(self, name: str, queries: Mapping[int, Query], seconds: float) -> list[Result]:
        promising, futures = self._totals.promising(), []
        for site, query in queries.items():
            query = replace(query, max_seconds=seconds if seconds < math.inf else 0, min_confidence=None)
            futures.append(self._ask(self._sites[site], Site.mine, query, promising, self._job.topic))
        return self._job.gather(name, futures, sent=promising, part=0.5)

    def _take_in(self, reports: Sequence[Result]) -> None:
        self._totals.admit(self._value(self._totals.new_among(reports)))

    def _value(self, itemsets: Itemsets) -> Patterns:
        sent = self._job.send(itemsets)
        futures = [self._ask(placed, Site.value, sent) for placed in self._sites]
        sums, counts, sizes = zip(*self._job.gather("values", futures, sent=itemsets, part=0.5), strict=True)
        for placed, size, summary in zip(self._sites, sizes, self._summaries, strict=True):
            if size != summary.blank.transactions:
                raise InputError(f"{placed.path} changed while it was being mined")
        return Patterns(itemsets, sum(sums[1:], sums[0]), sum(counts[1:], counts[0]))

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

    def _summarise(self) -> list[Summary]:
        return self._job.gather(
            "weights", [self._ask(placed, Site.summary) for placed in self._sites], part=0.1
        )
