"""One window on several workers: each has all of it, and searches a part of the first-level branches."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from distributed import Future

from tidemine.common.arrays import Floats
from tidemine.distributed.job import Job
from tidemine.distributed.searching import mine_whole, search
from tidemine.model.patterns import Itemsets
from tidemine.queries.levels import at_level
from tidemine.queries.results import cut_to, merge_results
from tidemine.queries.rules import add_rules
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.settings import Query
from tidemine.windows.data import WindowData


def mine_in_parts(job: Job, snapshots: Mapping[str | None, Future], query: Query) -> Result:
    """`snapshots` has the same window for each worker that is to take a part. None is any worker."""
    if len(snapshots) == 1 or query.distinct or query.recent_batches:  # These need all the patterns at once.
        worker, snapshot = next(iter(snapshots.items()))
        whole: Result = job.gather(
            "search", [job.submit(mine_whole, snapshot, query, job.topic, near=worker)], query, part=1
        )[0]
        return whole
    patterns_only = replace(query, min_confidence=None, consequent=Query.consequent, min_improvement=None)
    futures = [
        job.submit(search, snapshot, patterns_only, job.topic, (index, len(snapshots)), near=worker)
        for index, (worker, snapshot) in enumerate(snapshots.items())
    ]
    result = cut_to(merge_results(job.gather("search", futures, query, part=1), query.limit), query)

    def value(itemsets: Itemsets) -> Any:
        task = job.submit(_sums, next(iter(snapshots.values())), query.level, job.send(itemsets))
        return job.gather("values", [task], itemsets)[0]

    return add_rules(result, query, value)


def _sums(window: WindowData, level: str | None, itemsets: Itemsets) -> Floats:
    return value_itemsets(at_level(window, level), itemsets).sums
