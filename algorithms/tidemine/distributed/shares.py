"""One window on several workers: each has all of it, and searches a share of the first-level branches."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from distributed import Future

from tidemine.common.arrays import Floats
from tidemine.distributed.job import Job
from tidemine.distributed.searching import search
from tidemine.distributed.site import Patterns
from tidemine.mining.merging import merge_results
from tidemine.mining.valuing import value_patterns
from tidemine.result import Result
from tidemine.rules import add_rules
from tidemine.settings import Query
from tidemine.snapshot import Snapshot


def mine_in_shares(job: Job, snapshots: Mapping[str | None, Future], query: Query) -> Result:
    """`snapshots` has the same window for each worker that is to take a share. None is any worker."""
    patterns_only = replace(query, min_confidence=None)
    futures = [
        job.submit(search, snapshot, patterns_only, job.topic, (index, len(snapshots)), near=worker)
        for index, (worker, snapshot) in enumerate(snapshots.items())
    ]
    result = merge_results(job.gather("search", futures, query, part=1), query)
    if query.min_confidence is None:
        return result

    def value(*patterns: Any) -> Any:
        task = job.submit(_sums, next(iter(snapshots.values())), job.send(Patterns(*patterns)))
        return job.gather("values", [task], patterns)[0]

    return add_rules(result, query, value)


def _sums(snapshot: Snapshot, patterns: Patterns) -> Floats:
    return value_patterns(snapshot, *patterns)[0]
