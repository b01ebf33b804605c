"""The /v1 paths: limits on them, errors as statuses, and windows that other instances hold."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tidemine.errors import SettingError, TidemineError
from tidemine_service.messages.requests import BadRequest, no_such_miner
from tidemine_service.queries.runner import BusyError, SearchError
from tidemine_service.web import listings
from tidemine_service.web.answers import Answers, NotHeld, Stated
from tidemine_service.web.parameters import PARAMETERS, parsed
from tidemine_service.web.peers import FORWARDED, NOT_HELD, answers_of_peers, bodies_of_peers
from tidemine_service.web.responses import as_json, error
from tidemine_service.web.source import Source

URLS = {path: "/v1/miners" if path == "miners" else f"/v1/miners/{{miner}}/{path}" for path in PARAMETERS}
_Value = TypeVar("_Value")
# Suggestions are counted apart, so that a checkout is not refused because of a dashboard.
_MOST_AT_ONCE = {"suggestions": 256, "requests": 16}
_FORWARDING_THREADS = 16
_UNREACHED = (
    "no instance that answers holds this window. It may be being restored; otherwise check that the "
    "instances reach each other, at http.peer_address"
)


class Api:
    def __init__(self, source: Source) -> None:
        self._source, self._answers = source, Answers(source)
        # Threads of their own, or two instances could each wait for the other with none left to answer.
        self._forwarding = ThreadPoolExecutor(_FORWARDING_THREADS, "forward")
        self._under_way = Counter[str]()

    def routes(self) -> list[Route]:
        return [Route(url, partial(self._serve, path), name=path) for path, url in URLS.items()]

    async def _serve(self, path: str, request: Request) -> Response:
        kind = "suggestions" if path == "suggest" else "requests"
        self._under_way[kind] += 1
        try:
            if self._under_way[kind] > _MOST_AT_ONCE[kind]:
                raise BusyError(f"{_MOST_AT_ONCE[kind]} {kind} are already being answered")
            response = await self._answer(path, request)
        except HTTPException as fault:
            response = error(fault.status_code, fault.detail)
        except (TidemineError, SearchError, BusyError) as fault:
            response = error(_status_of(fault), str(fault))
        finally:
            self._under_way[kind] -= 1
        if FORWARDED in request.headers:
            response.headers[FORWARDED] = self._source.name
        self._source.monitor.metrics.http_requests.labels(path, response.status_code).inc()
        return response

    async def _answer(self, path: str, request: Request) -> Response:
        if path != "miners" and (miner := request.path_params["miner"]) not in self._source.miners:
            raise HTTPException(404, no_such_miner(miner, self._source.miners))
        stated = parsed(path, request.query_params.multi_items())
        if path == "miners":
            return await self._miners(request)
        if path == "keys":
            return await self._keys(request, miner, stated)
        try:
            response: Response = await getattr(self._answers, path)(miner, stated)
        except NotHeld as missing:
            if FORWARDED in request.headers:
                return as_json({"partitions": missing.partitions}, NOT_HELD)
            return await self._forward(partial(self._from_holder, request, miner, missing))
        return response

    def _from_holder(self, request: Request, miner: str, missing: NotHeld) -> Response:
        """A key is unknown only when the holders of all partitions have said so."""
        read, of = missing.partitions
        for answer in answers_of_peers(self._source, request) if read < of else ():
            if answer.status_code == NOT_HELD:
                read += orjson.loads(answer.body)["partitions"][0]
            elif answer.status_code != 503:
                return answer
        if read < of:
            return error(503, _UNREACHED)
        listed = f"/v1/miners/{miner}/keys lists them"
        if missing.key is None:
            return error(400, f"{miner} has a window for each key: give key. {listed}")
        return error(404, f"{miner} has no window for the key {missing.key!r} now; {listed}")

    async def _keys(self, request: Request, miner: str, stated: Stated) -> Response:
        parts = [await self._answers.keys(miner)]
        if FORWARDED in request.headers:
            return as_json(parts[0])
        if not _is_complete(parts):
            parts += await self._forward(partial(bodies_of_peers, self._source, request))
        if not any(part["partitions"][0] for part in parts):
            return error(503, _UNREACHED)
        page = await self._forward(lambda: listings.keys_page((k for p in parts for k in p["keys"]), stated))
        return as_json(page | {"complete": _is_complete(parts)})

    async def _miners(self, request: Request) -> Response:
        instances = [await self._answers.miners()]
        if FORWARDED in request.headers:
            return as_json(instances[0])
        if not all(_is_complete([part]) for part in instances[0].values()):
            instances += await self._forward(partial(bodies_of_peers, self._source, request))
        miners = []
        for name, settings in self._source.miners.items():
            parts = [instance[name] for instance in instances if name in instance]
            span = listings.joined_spans([span for part in parts for span in part["spans"]])
            levels = list(dict.fromkeys(level for part in parts for level in part["levels"]))
            held = {"levels": levels, "span": span, "complete": _is_complete(parts)}
            miners.append(listings.miner_fields(name, settings) | held)
        return as_json({"miners": miners})

    async def _forward(self, work: Callable[[], _Value]) -> _Value:
        return await asyncio.wrap_future(self._forwarding.submit(work))

    def close(self) -> None:
        self._answers.close()
        self._forwarding.shutdown(wait=False, cancel_futures=True)


def _is_complete(parts: list[Any]) -> bool:
    """Whether these instances read all of the input's partitions between them."""
    return bool(sum(part["partitions"][0] for part in parts) >= parts[0]["partitions"][1])


def _status_of(fault: Exception) -> int:
    if isinstance(fault, SearchError):
        return 400 if fault.is_bad_request else 500
    if isinstance(fault, BusyError):
        return 429
    return 400 if isinstance(fault, SettingError | BadRequest) else 409
