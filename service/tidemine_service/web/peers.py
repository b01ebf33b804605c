"""Asks the other instances for windows that this one does not hold.

The answer is passed on rather than redirected to, so that clients behind one load balancer, and the page,
need not reach the instances themselves.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

import orjson
from starlette.requests import Request
from starlette.responses import Response

from tidemine_service.web.source import Source

FORWARDED = "tidemine-forwarded"
"""A request with this header is never forwarded again. Its value is the service's name."""
NOT_HELD = 421
_CONNECT_SECONDS = 2
_ANSWER_SECONDS = 120
_ASKING_HEADERS = ("host", "authorization")
_ANSWER_HEADERS = ("content-type", "content-disposition", "retry-after")


def answers_of_peers(source: Source, request: Request) -> Iterator[Response]:
    """Each other instance's answer to the same request. Those that cannot be reached are passed over."""
    target = (request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode("latin-1")
    headers = {name: request.headers[name] for name in _ASKING_HEADERS if name in request.headers}
    for address in source.peers():
        connection = HTTPConnection(address, timeout=_CONNECT_SECONDS)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("GET", target, headers=headers | {FORWARDED: source.name})
            connection.sock.settimeout(_ANSWER_SECONDS)
            answer = connection.getresponse()
            # Anything else at that address, such as another service, must not answer for this one.
            if answer.getheader(FORWARDED) == source.name:
                passed = {name: value for name in _ANSWER_HEADERS if (value := answer.getheader(name))}
                yield Response(answer.read(), answer.status, passed)


def bodies_of_peers(source: Source, request: Request) -> list[Any]:
    answers = answers_of_peers(source, request)
    return [orjson.loads(answer.body) for answer in answers if answer.status_code == 200]
