"""The event clock of one miner, shared by all the partitions that an instance holds.

It stands at the latest time of the slowest partition that has a backlog, or of all partitions when
none has, and runs on with the wall clock while the input is drained and quiet.
"""

import math
import time
from collections.abc import Mapping, Sequence

from tidemine_service.pipeline.feed import Feed
from tidemine_service.pipeline.shard_miner import ShardMiner

QUIET_SECONDS = 1.0
"""A partition looks drained between two of its producer's sends, so that is believed only after this."""
_WITNESS_SECONDS = 3.0


class Clock:
    def __init__(self) -> None:
        self._noted, self._noted_at = -math.inf, -math.inf

    def move(
        self, shares: Sequence[ShardMiner], ends: Mapping[int, int], *, at_once: bool, may_run_on: bool
    ) -> None:
        """`ends` are the partitions' end offsets. `at_once` takes them at their word, as a request needs."""
        feeds = [(share, feed) for share in shares for feed in share.feeds.values()]
        behind = [feed for _, feed in feeds if feed.position < ends.get(feed.partition, math.inf)]
        has_backlog = bool(behind)
        for share, feed in feeds:
            if not feed.held or feed in behind:
                continue
            if at_once or time.monotonic() - feed.heard_at >= _WITNESS_SECONDS:
                _settle(share, feed, max(other.latest for _, other in feeds), has_backlog)
            else:
                behind.append(feed)

        reached = [max(feed.latest, share.clock) for share, feed in feeds]
        clock = min((feed.latest for feed in behind), default=max(reached, default=-math.inf))
        if not at_once:
            clock = min(clock, max(min(reached, default=clock), self._confirmed(clock)))
        if may_run_on and not behind:
            clock = max(clock, _run_on(shares))
        for share in shares:
            share.advance(clock)

    def _confirmed(self, clock: float) -> float:
        """Where the clock could have gone a moment ago."""
        if time.monotonic() - self._noted_at < QUIET_SECONDS:
            return -math.inf
        confirmed, self._noted, self._noted_at = self._noted, clock, time.monotonic()
        return confirmed


def _run_on(shares: Sequence[ShardMiner]) -> float:
    heard = [share.quiet for share in shares if share.quiet is not None]
    seconds = time.time() - max((quiet.since for quiet in heard), default=math.inf)
    return max(quiet.clock for quiet in heard) + seconds if seconds >= QUIET_SECONDS else -math.inf


def _settle(share: ShardMiner, feed: Feed, latest: float, has_backlog: bool) -> None:
    """Decide on the events that a drained partition holds in doubt."""
    margin = share.config.future_margin

    def last_word(moment: float) -> bool | None:
        is_present = abs(moment - time.time()) <= margin
        if moment <= latest + margin or (is_present and feed.refused_present_after == feed.latest):
            return True
        if has_backlog:
            return None
        if is_present:
            feed.refused_present_after = feed.latest
        return False

    assert feed.held is not None
    share.admit(feed, feed.held.only(feed.held.transactions[:0]), last_word)
