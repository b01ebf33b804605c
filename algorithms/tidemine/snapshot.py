"""A window at one moment, as users hold it."""

from collections.abc import Callable
from dataclasses import fields
from typing import Self

from tidemine.common.threads import thread_count
from tidemine.errors import SettingError
from tidemine.queries.incremental import incremental_miner_of
from tidemine.queries.run import run_query
from tidemine.queries.scratch import control_for
from tidemine.result import Result
from tidemine.search.control import Signal
from tidemine.settings import Query
from tidemine.windows.data import WindowData

_FIELDS = [one.name for one in fields(WindowData)]


class Snapshot(WindowData):
    """It never changes, so any thread can mine it while the stream goes on."""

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
        if threads is not None and threads < 1:
            raise SettingError(f"threads must be at least 1, not {threads}")
        query = query or self.settings.query
        control = control_for(query, thread_count(threads), stop, progress)
        return run_query(self, query, control, incremental_miner_of(self) if incremental else None)
