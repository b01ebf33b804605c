"""The order of a shard's commit, which is what makes each event count and each result appear exactly once.

A transaction holds messages together with the state that says they were sent. After a crash, all that
it did not hold is made again from the input.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from tidemine_service.checkpoint.output import Output, Positions, Sink
from tidemine_service.clock import Clock
from tidemine_service.messages import Message
from tidemine_service.messages.letters import joined_letters

_SOONEST_SECONDS = 0.05
"""Results that follow each other faster than this share a checkpoint."""
_REST_FACTOR = 100
"""With many keys a checkpoint is slow, so results wait this many times as long as the last one took."""


class Results(Protocol):
    """A miner's timer and batch results, as jobs that end in the order in which they were launched."""

    def __len__(self) -> int: ...

    @property
    def has_ended_job(self) -> bool: ...

    def is_mining_a_batch(self, jobs: int) -> bool: ...

    def take(self, jobs: int) -> Output: ...


class Stateful(Protocol):
    """A part of a shard that has state to store."""

    @property
    def is_changed(self) -> bool: ...

    def checkpoint(self) -> Output:
        """Its changes since the last call, with the dead letters of the input that they cover."""


class Miner(Stateful, Protocol):
    @property
    def schedule(self) -> Results: ...

    @property
    def has_letters(self) -> bool: ...


class Requests(Stateful, Protocol):
    def collect(self) -> Output:
        """The answers that are ready."""


class _Checkpoint(NamedTuple):
    output: Output
    letters: list[tuple[str, Message]]
    jobs: int
    """How many of the miner's jobs were launched before it."""


class Committer:
    """Decides what each of a shard's transactions holds."""

    def __init__(
        self, miners: Mapping[str, Miner], requests: Requests, sink: Sink, clock: Clock, every_seconds: float
    ) -> None:
        self._miners, self._requests, self._sink = miners, requests, sink
        self._clock, self._every_seconds = clock, every_seconds
        self._waiting: dict[str, _Checkpoint] = {}
        self._checkpointed_at = dict.fromkeys(miners, -math.inf)
        self._rests = dict.fromkeys(miners, _SOONEST_SECONDS)
        self._committed_at = -math.inf
        self._stored_positions: dict[str, Positions] = {}

    def commit(self, shard: Stateful, for_lag: Callable[[Positions], Positions], at_once: bool) -> None:
        """Commit all that is ready. `at_once` takes checkpoints without waiting for their time."""
        now = self._clock.monotonic()

        # 1. Take the answers that are ready. A client that has one takes its events to be stored.
        output = self._requests.collect()
        at_once |= bool(output)

        # 2. Checkpoint a miner when it is time, or when a result waits for the events that it covers.
        #    Those with dead letters go together, here and in step 3, so that one event gets one letter.
        free = {name: miner for name, miner in self._miners.items() if name not in self._waiting}
        due = {name for name in free if self._is_due(name, now, at_once)}
        if due & (rejecting := {name for name, miner in self._miners.items() if miner.has_letters}):
            due = due | rejecting if rejecting <= free.keys() else due - rejecting
        for name in filter(due.__contains__, free):
            self._checkpoint(name)

        # 3. Hold it back until the batches that it closes are mined: no restore would close them again.
        held = {
            name
            for name, own in self._waiting.items()
            if self._miners[name].schedule.is_mining_a_batch(own.jobs)
        }
        if held & (rejecting := {name for name, own in self._waiting.items() if own.letters}):
            held |= rejecting

        # 4. Add it, with the results that were launched before it. Later ones wait for the next.
        ready = {
            name: self._waiting.pop(name) for name in self._miners if name in self._waiting.keys() - held
        }
        output.messages += joined_letters([checkpoint.letters for checkpoint in ready.values()])
        for name, checkpoint in ready.items():
            self._stored_positions[name] = checkpoint.output.positions
            output.add(checkpoint.output)
            output.add(self._miners[name].schedule.take(checkpoint.jobs))

        is_time = at_once or now - self._committed_at >= self._every_seconds
        if not output and not (is_time and (self._requests.is_changed or shard.is_changed)):
            return

        # 5. Add the requests that still wait, which forgets those answered, and the shard's own document.
        output.add(self._requests.checkpoint())
        output.add(shard.checkpoint())

        # 6. Hand it all to the sink as one transaction, with offsets for the tools that watch lag.
        output.positions = for_lag(self._slowest_positions())
        self._committed_at = now
        self._sink.commit(output)

    def _is_due(self, name: str, now: float, at_once: bool) -> bool:
        miner, waited = self._miners[name], now - self._checkpointed_at[name]
        is_time = miner.is_changed and (at_once or waited >= self._every_seconds)
        return is_time or (miner.schedule.has_ended_job and (at_once or waited >= self._rests[name]))

    def _checkpoint(self, name: str) -> None:
        miner, now = self._miners[name], self._clock.monotonic()
        output = miner.checkpoint()
        letters, output.messages = output.messages, []
        self._waiting[name] = _Checkpoint(output, letters, len(miner.schedule))
        rest = min(_REST_FACTOR * (self._clock.monotonic() - now), self._every_seconds)
        self._checkpointed_at[name], self._rests[name] = now, max(rest, _SOONEST_SECONDS)

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or self._requests.is_changed) and not any(
            miner.is_changed or len(miner.schedule) for miner in self._miners.values()
        )

    def _slowest_positions(self) -> Positions:
        slowest: Positions = {}
        for stored in self._stored_positions.values():
            for place, position in stored.items():
                slowest[place] = min(position, slowest.get(place, position))
        return slowest
