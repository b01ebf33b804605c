"""Finds replayed dead letters among the input. Each is only for the miners that have yet to count it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from tidemine_service.ingest.records import Records
from tidemine_service.messages.headers import REPLAY, Replay, parse_replay

Audience = frozenset[str] | None
"""The names of the miners that some records are for. None is all."""


def by_audience(
    records: Records, service: str, reset_times: Mapping[str, float]
) -> Iterator[tuple[Records, Audience]]:
    """The records in runs, with their originals' times. `reset_times` has every miner that reads them."""
    headers = records.header(REPLAY)
    if not (replays := {place: replay for place, text in headers.items() if (replay := parse_replay(text))}):
        yield records, None
        return
    times, audiences = records.timestamps.copy(), list[Audience]([None] * len(records))
    for place, replay in replays.items():
        times[place], audiences[place] = replay.sent_at, _audience(replay, service, reset_times)
    records, start = replace(records, timestamps=times), 0
    for audience, run in groupby(audiences):
        stop = start + len(list(run))
        yield records.between(start, stop), audience
        start = stop


def _audience(replay: Replay, service: str, reset_times: Mapping[str, float]) -> Audience:
    if replay.service != service:  # Another service on this input has had the original.
        return frozenset()
    # A miner that has gone back in the input since the rejection has read the original again.
    miners = frozenset(
        miner
        for miner, reset_at in reset_times.items()
        if miner in (replay.miners or reset_times) and reset_at * 1000 <= replay.rejected_at
    )
    return None if not replay.miners and len(miners) == len(reset_times) else miners
