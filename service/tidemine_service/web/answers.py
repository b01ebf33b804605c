"""The answers of the /v1 paths, from the windows that this instance holds."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import orjson
from starlette.exceptions import HTTPException
from starlette.responses import Response

from tidemine.errors import SettingError
from tidemine.output.json import json_chunks
from tidemine.output.writers import to_bytes
from tidemine.result import Result
from tidemine.snapshot import Snapshot
from tidemine_service.messages.requests import Request, decode_request
from tidemine_service.messages.tasks import Comparing, Suggesting
from tidemine_service.queries.runner import Answer
from tidemine_service.web import listings
from tidemine_service.web.responses import JSON, as_file, as_json
from tidemine_service.web.sharing import Sharing
from tidemine_service.web.source import Held, Source

Stated = dict[str, Any]
_Value = TypeVar("_Value")
_THREADS = 8
_NEVER = threading.Event()


class NotHeld(Exception):
    """The window is not here. Another instance may have it, if this one reads only some partitions."""

    def __init__(self, key: str | None, partitions: tuple[int, int]) -> None:
        self.key, self.partitions = key, partitions


class Answers:
    """For use on the event loop. Whatever may take long runs on other threads."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._threads = ThreadPoolExecutor(_THREADS, "http")
        self._shared = Sharing(self._threads)

    async def patterns(self, miner: str, stated: Stated) -> Response:
        return await self._search(miner, "patterns", stated)

    async def compare(self, miner: str, stated: Stated) -> Response:
        sides: Stated = {name: stated.pop(name) for name in ("since", "until") if name in stated}
        if "key" in stated and not sides and "recent_batches" not in stated:
            sides["key"] = stated["key"]
        return await self._search(miner, "compare", stated | {"compare": sides or True})

    async def _search(self, miner: str, path: str, stated: Stated) -> Response:
        form, request, held = stated.pop("format", "json"), self._request(miner, stated), self._held()
        window = await self._in_thread(lambda: self._window(held, miner, request.key))
        others = []
        if isinstance(request.task, Comparing) and request.task.needs_other_keys:
            others = [one for one in await self._all_windows(held, miner) if one.key != window.key]
        answer = await asyncio.wrap_future(held.runner.ask(miner, window, request.task, others))
        return await self._in_thread(lambda: _response(answer, miner, path, form))

    async def suggest(self, miner: str, stated: Stated) -> Response:
        """A look-up takes less time than a change of threads, so it is done here."""
        form, basket = stated.pop("format", "json"), stated.pop("item", [])
        if not basket:
            raise SettingError("say what is in the basket, as in item=A&item=B")
        request, held = self._request(miner, stated | {"suggest": basket}), self._held()
        assert isinstance(request.task, Suggesting)
        level = request.task.options.get("level")

        def indexed() -> Snapshot:
            window = self._window(held, miner, request.key)
            first = Suggesting(tuple(basket), {"level": level})
            held.runner.run(miner, "request", window, first, _NEVER)  # Brings the window's index up to date.
            return window

        window = await self._shared.get(("indexed", miner, request.key, level), indexed)
        answer = held.runner.run(miner, "request", window, request.task, _NEVER)
        if form == "json":
            return _response(answer, miner, "suggestions", form)
        return await self._in_thread(lambda: _response(answer, miner, "suggestions", form))

    async def items(self, miner: str, stated: Stated) -> Response:
        held, key = self._held(), self._request(miner, {"key": stated.get("key")}).key
        if key is None and self._source.miners[miner].per_key:
            if not (windows := await self._all_windows(held, miner)):
                raise NotHeld(key, (1, 1))
            window = await self._in_thread(lambda: listings.joined(windows))
        else:
            window = await self._in_thread(lambda: self._window(held, miner, key))
        return as_json(await self._in_thread(lambda: listings.items_page(window, stated)))

    async def keys(self, miner: str) -> dict[str, Any]:
        """This instance's part of the keys."""
        windows, per_key = self._held().windows, self._source.miners[miner].per_key
        return await self._shared.get(
            ("keys", miner),
            lambda: {"keys": windows.keys(miner) if per_key else [], "partitions": windows.partitions(miner)},
        )

    async def miners(self) -> dict[str, Any]:
        """This instance's part of each miner's windows."""
        windows = self._held().windows

        def part(miner: str) -> dict[str, Any]:
            held = windows.snapshots(miner)
            one = held[0] if held else windows.snapshot(miner)
            return {
                "spans": [listings.span_of(listings.joined(held))] if held else [],
                "levels": list(one.catalogue.columns) if one and one.catalogue else [],
                "partitions": windows.partitions(miner),
            }

        return await self._shared.get("miners", lambda: {miner: part(miner) for miner in self._source.miners})

    def _request(self, miner: str, stated: Stated) -> Request:
        """As if it had come through Kafka, so that the same checks and budgets hold."""
        settings = self._source.miners[miner]
        settings = listings.plain(settings) if stated.pop("plain", False) else settings
        try:
            body = orjson.dumps(stated | {"miner": miner})
        except orjson.JSONEncodeError:
            raise SettingError("a whole number has more than 64 bits") from None
        return decode_request(body, {miner: settings})

    def _held(self) -> Held:
        if (held := self._source.held()) is None:
            raise HTTPException(503, "the service has not reached Kafka yet")
        return held

    def _window(self, held: Held, miner: str, key: str | None) -> Snapshot:
        if (window := held.windows.window(miner, key)) is None:
            raise NotHeld(key, held.windows.partitions(miner))
        return window

    async def _all_windows(self, held: Held, miner: str) -> list[Snapshot]:
        windows, (read, of) = await self._shared.get(
            ("all", miner), lambda: (held.windows.snapshots(miner), held.windows.partitions(miner))
        )
        if not read:
            raise NotHeld(None, (read, of))
        if read < of:
            raise HTTPException(
                409, f"this needs all keys of {miner}, which are spread over several instances"
            )
        return windows

    async def _in_thread(self, work: Callable[[], _Value]) -> _Value:
        return await asyncio.wrap_future(self._threads.submit(work))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _response(answer: Answer, miner: str, name: str, form: str) -> Response:
    if form != "json":
        return as_file(to_bytes(answer, f".{form}"), f"{miner}-{name}", form)
    if isinstance(answer, Result):
        return Response(b"".join(json_chunks(answer, {"miner": miner}, threads=1)), media_type=JSON)
    return as_json({"miner": miner, **answer.to_dict()})
