"""Exact mining across sites, after Patel's "A Parallel Approach For High Utility Patterns Mining".

Sites report their totals and items, and the coordinator adds up their transaction-weighted utilities to
drop the unpromising items, as in the paper. The paper's sites then mine alone, each at a local threshold,
which prunes almost nothing where single baskets are worth more than it. Ours search jointly (`search/joint`).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from distributed import Future

from tidemine.constraints.constraint import Scope
from tidemine.distributed.duplicates import find_duplicates
from tidemine.distributed.job import Job
from tidemine.distributed.site import Site, SiteSearch, Summary
from tidemine.distributed.totals import GlobalTotals
from tidemine.model.patterns import Itemsets, Patterns
from tidemine.queries.results import Mined
from tidemine.queries.run import run_steps
from tidemine.queries.scratch import control_for
from tidemine.result import Result
from tidemine.search.control import Control
from tidemine.search.joint.coordinator import find_jointly
from tidemine.search.joint.judging import compile_judging
from tidemine.search.joint.request import Answer, Request
from tidemine.settings import Query, Settings

_LEAST_SECONDS = 0.001


class Placed(NamedTuple):
    """A site on the cluster, and the workers that may run its tasks."""

    path: str
    site: Future
    workers: Sequence[str]
    """Those that have its file; none if all do."""


class Coordinator:
    """Runs the rounds for one query. It holds patterns and figures, and never a transaction."""

    def __init__(self, job: Job, sites: Sequence[Placed], settings: Settings) -> None:
        self._job, self._sites, self._query = job, list(sites), settings.query
        self._catalogue = settings.catalogue
        self._summaries = self._summarise()
        if sum(summary.has_ids for summary in self._summaries) > 1:
            self._drop_duplicates()
            self._summaries = self._summarise()
        self._totals = GlobalTotals(settings, self._summaries)

    def mine(self) -> Result:
        query, control, totals = self._query, control_for(self._query), self._totals

        def ask(function: Callable[..., Any], *arguments: Any) -> list[Any]:
            sent = self._job.send((function, arguments))
            futures = [
                self._ask(placed, Site.call, sent, _seconds(control), summary.blank.transactions)
                for placed, summary in zip(self._sites, self._summaries, strict=True)
            ]
            return self._job.gather("figures", futures, sent=arguments, part=0.1)

        return run_steps(
            query,
            Scope(ask, self._catalogue, query.level, query.constraints),
            control,
            mine=lambda asked: self._search(asked, control),
            value=lambda itemsets: self._value(itemsets).sums,
            empty=lambda: totals.empty_result(query),
        )

    def _search(self, query: Query, control: Control) -> Mined:
        totals = self._totals
        items, sent_query = self._job.send(totals.items), self._job.send(query)
        searches = [
            self._ask(placed, SiteSearch, sent_query, items, summary.blank.transactions)
            for placed, summary in zip(self._sites, self._summaries, strict=True)
        ]

        def ask(name: str, requests: Sequence[Request]) -> list[Answer]:
            futures = [
                self._job.submit(SiteSearch.answer, search, request, _seconds(control), on=placed.workers)
                for placed, search, request in zip(self._sites, searches, requests, strict=True)
            ]
            return self._job.gather(name, futures, sent=requests[0], part=0.05)

        outline = totals.outline(query)
        found, finished = find_jointly(
            outline, totals.threshold(query), query.limit, control, len(searches), ask
        )
        return Mined(
            replace(totals.result_of(query, found), cut_by=None if finished else control.cut_by), found.sums
        )

    def _value(self, itemsets: Itemsets) -> Patterns:
        sent = self._job.send(itemsets)
        futures = [
            self._ask(placed, Site.value, sent, summary.blank.transactions)
            for placed, summary in zip(self._sites, self._summaries, strict=True)
        ]
        sums, counts = zip(*self._job.gather("values", futures, sent=itemsets, part=0.5), strict=True)
        return Patterns(itemsets, sum(sums[1:], sums[0]), sum(counts[1:], counts[0]))

    def _drop_duplicates(self) -> None:
        """One miner would skip an event that two files hold."""
        identities = [self._ask(placed, Site.identities) for placed in self._sites]
        duplicates = self._job.submit(find_duplicates, identities)
        self._sites = [
            placed._replace(site=self._ask(placed, Site.without, duplicates, position))
            for position, placed in enumerate(self._sites)
        ]

    def _ask(self, placed: Placed, method: Callable[..., Any], *arguments: Any) -> Future:
        return self._job.submit(method, placed.site, *arguments, on=placed.workers)

    def _summarise(self) -> list[Summary]:
        futures = [self._ask(placed, Site.summary) for placed in self._sites]
        compile_judging()  # While the sites compile theirs, and before `max_seconds` starts to count.
        return self._job.gather("totals", futures, part=0.1)


def _seconds(control: Control) -> float:
    """What is left of the budget, as a site's `max_seconds`, where 0 means no limit."""
    return max(control.seconds_left, _LEAST_SECONDS) if control.seconds_left < math.inf else 0
