"""Tells the monitor what the pipeline holds and how far behind it is, and looks for split keys."""

import math
from collections.abc import Iterable

from tidemine_service.pipeline.context import Context
from tidemine_service.pipeline.miner_group import MinerGroup
from tidemine_service.telemetry.logs import log

_REPORT_SECONDS = 0.1
_SPLIT_SECONDS = 60


class Reporter:
    def __init__(self, context: Context) -> None:
        self._monitor, self._clock = context.monitor, context.clock
        self._reported_at = self._checked_at = -math.inf

    @property
    def is_due(self) -> bool:
        return self._clock.monotonic() - self._reported_at >= _REPORT_SECONDS

    def report(self, groups: Iterable[MinerGroup], requests: int, lag: int, at_once: bool) -> None:
        now, metrics = self._clock.monotonic(), self._monitor.metrics
        checks_keys = at_once or now - self._checked_at >= _SPLIT_SECONDS
        self._reported_at, self._checked_at = now, now if checks_keys else self._checked_at
        due = requests
        for group in groups:
            name, members = group.name, group.members
            transactions = sum(member.stream.transactions for member in members)
            keys = sum(len(member.stream.windows) for member in members)
            self._monitor.holding(name, transactions, sum(member.nbytes for member in members), keys)
            metrics.active.labels(name).set(bool(members))
            if group.batch_seconds:
                metrics.watermark.labels(name).set(
                    group.watermark if group.watermark > -math.inf else math.nan
                )
            due += sum(len(member.schedule) for member in members)
            if checks_keys:
                metrics.split_keys.labels(name).set(_count_split_keys(group))
                metrics.silent_keys.labels(name).set(_count_silent_keys(group, self._clock.wall()))
        metrics.due.set(due)
        self._monitor.lagging(lag)


def _count_silent_keys(group: MinerGroup, now: float) -> int:
    return sum(cursor.gatherer.silent_keys(now) for cursor in group.cursors if cursor.gatherer)


def _count_split_keys(group: MinerGroup) -> int:
    """Producers that disagree on a key's partition give it a window in each."""
    seen: set[str | None] = set()
    split: set[str | None] = set()
    for member in group.members if len(group.members) > 1 else ():
        if (again := seen & member.stream.windows.keys()) and not split:
            log.error("key_split", miner=group.name, key=next(iter(again)), partition=min(member.cursors))
        split |= again
        seen.update(member.stream.windows)
    return len(split)
