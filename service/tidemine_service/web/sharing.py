"""Lets requests share costly looks at the windows, so that a flood cannot keep ingest from its lock."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from typing import Any, TypeVar

_Value = TypeVar("_Value")
_REST = 10
_LONGEST_SECONDS = 0.25


class Sharing:
    """A value is kept for ten times as long as it took to make, up to a quarter of a second.

    A cheap one is thus always fresh. For use on the event loop.
    """

    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._made: dict[Hashable, asyncio.Future[Any]] = {}

    async def get(self, name: Hashable, make: Callable[[], _Value]) -> _Value:
        if name not in self._made:
            loop = asyncio.get_running_loop()
            started = loop.time()

            def expire(_: object) -> None:
                loop.call_later(min(_REST * (loop.time() - started), _LONGEST_SECONDS), self._made.pop, name)

            self._made[name] = loop.run_in_executor(self._threads, make)
            self._made[name].add_done_callback(expire)
        value: _Value = await asyncio.shield(self._made[name])
        return value
