"""A window at one moment, as users hold it."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Self

from tidemine.common.threads import thread_count
from tidemine.errors import SettingError, option
from tidemine.queries.compare import compare
from tidemine.queries.incremental import incremental_miner_of
from tidemine.queries.run import run_query
from tidemine.queries.scratch import control_for
from tidemine.queries.sides import checked_sides, key_and_others, recent_and_rest, span_and_before
from tidemine.queries.suggesting import suggest
from tidemine.result import Result
from tidemine.search.control import Control, Signal
from tidemine.settings import Query
from tidemine.suggestions import Suggestions
from tidemine.windows.data import WindowData

_FIELDS = [one.name for one in fields(WindowData)]


class Snapshot(WindowData):
    """A window at one moment. It never changes, so any thread can mine it while the stream goes on."""

    @classmethod
    def of(cls, window: WindowData) -> Self:
        return cls(*[getattr(window, name) for name in _FIELDS])

    def mine(
        self,
        query: Query | None = None,
        *,
        threads: int | None = None,
        stop: Signal | None = None,
        progress: Callable[[float], None] | None = None,
        incremental: bool = True,
    ) -> Result:
        """Answer a query, by default the miner's own.

        `stop` ends the search as `max_seconds` would, and `progress` is told the fraction that is done.
        `incremental=False` searches from scratch, whatever earlier searches of the window have learnt.
        """
        query = query or self.settings.query
        control = _control(query, threads, stop, progress)
        if query.recent_batches:
            return compare(recent_and_rest(self, query.recent_batches), query, control)
        return run_query(self, query, control, incremental_miner_of(self) if incremental else None)

    def compare(
        self,
        query: Query | None = None,
        *,
        before: "Snapshot | None" = None,
        others: "Iterable[Snapshot] | None" = None,
        since: float | None = None,
        until: float | None = None,
        threads: int | None = None,
        stop: Signal | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Result:
        """The risers and fallers of this window against one other side.

        That is the window `before`, the windows of the `others` keys together, or as long a span before
        `since` (in Unix seconds, as `until` is). With none of them, it is the query's `recent_batches`.
        """
        query = query or self.settings.query
        if since is not None:
            sides = span_and_before(self, since, until)
        elif before is not None:
            if before.settings.algorithm != self.settings.algorithm:
                raise SettingError("the two sides of a comparison need the same " + option("algorithm"))
            sides = checked_sides(self, before)
        elif others is not None:
            sides = key_and_others(self, others)
        elif query.recent_batches:
            sides = recent_and_rest(self, query.recent_batches)
        else:
            ways = option("recent_batches") + ", " + option("since") + ", " + option("key")
            raise SettingError("say what to compare, with " + ways + " or a second source")
        return compare(sides, query, _control(query, threads, stop, progress))

    def suggest(
        self,
        items: Iterable[str] | str,
        top_k: int = 10,
        by: str = "gain",
        *,
        level: str | None = None,
        min_affinity: float | None = None,
    ) -> Suggestions:
        """What to offer with a basket: by "gain", linked items that add most; by "chance", the likeliest.

        `level` and `min_affinity` are by default the miner's own, and without one items are linked at 2.
        """
        return suggest(self, items, top_k, by, level, min_affinity)


def _control(
    query: Query, threads: int | None, stop: Signal | None, progress: Callable[[float], None] | None
) -> Control:
    if threads is not None and threads < 1:
        raise SettingError(f"threads must be at least 1, not {threads}")
    return control_for(query, thread_count(threads), stop, progress)
