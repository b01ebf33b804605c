"""Tells the monitor what the pipeline holds and how far behind it is, and looks for split keys."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tidemine_service.pipeline.shard_miner import ShardMiner
from tidemine_service.telemetry.logs import log

if TYPE_CHECKING:
    from tidemine_service.pipeline.pipeline import Pipeline

_REPORT_SECONDS = 0.1
_SPLIT_SECONDS = 60


class Reporter:
    def __init__(self) -> None:
        self._reported_at = self._checked_at = -float("inf")

    def report(self, pipeline: "Pipeline", at_once: bool = False) -> None:
        now, monitor = time.monotonic(), pipeline.context.monitor
        if not at_once and now - self._reported_at < _REPORT_SECONDS:
            return
        checks_keys = at_once or now - self._checked_at >= _SPLIT_SECONDS
        self._reported_at, self._checked_at = now, now if checks_keys else self._checked_at
        due = sum(len(shard.desk.waiting) for shard in pipeline.shards.values())
        for name in pipeline.context.settings:
            shares = pipeline.shares(name)
            transactions = sum(share.miner.transactions for share in shares)
            keys = sum(len(share.miner.windows) for share in shares)
            monitor.holding(name, transactions, sum(share.nbytes for share in shares), keys)
            monitor.metrics.active.labels(name).set(bool(shares))
            due += sum(len(share.schedule.jobs) for share in shares)
            if checks_keys:
                monitor.metrics.split_keys.labels(name).set(_count_split_keys(shares))
        monitor.metrics.due.set(due)
        monitor.lagging(
            sum(max(0, pipeline.ends.get(p, 0) - start) for p, start in pipeline.starts().items())
        )


def _count_split_keys(shares: Sequence[ShardMiner]) -> int:
    """Producers that disagree on a key's partition give it a window in each."""
    seen: set[str | None] = set()
    split: set[str | None] = set()
    for share in shares if len(shares) > 1 else ():
        if (again := seen & share.miner.windows.keys()) and not split:
            log.error("key_split", miner=share.name, key=next(iter(again)), partition=next(iter(share.feeds)))
        split |= again
        seen.update(share.miner.windows)
    return len(split)
