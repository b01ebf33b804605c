"""A client that holds every answer against the service's own OpenAPI description, and a shop to ask about."""

import json
import random
import re
from contextlib import closing, contextmanager
from functools import cached_property
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jsonschema

from tests.service.events import LAST_YEAR
from tidemine_service.config.http import HttpConfig
from tidemine_service.web import Source, listen, serve

BUNDLES = [("pasta", "pesto"), ("tea", "scones"), ("gin", "tonic")]
OTHERS = [f"other{number}" for number in range(30)]
CATALOGUE = {item: {"label": item.title(), "aisle": f"{item} aisle"} for pair in BUNDLES for item in pair}
CATALOGUE["pesto"]["label"] = "Green Pesto Sauce"


def shop(count=1200, stores=("north", "south", "west")):
    """Sales with three bundles. Ice sells only in the last tenth, and haggis only in the north."""
    rng = random.Random(1)
    for number in range(count):
        store, items = stores[number % len(stores)], rng.sample(OTHERS, 2)
        if rng.random() < 0.45:
            items[:1] = rng.choices(BUNDLES, (3, 2, 2))[0]
        items += ["ice"] * (number >= 0.9 * count and rng.random() < 0.7)
        items += ["haggis"] * (store == "north" and rng.random() < 0.5)
        lines = [{"item": item, "price": 9 if item == "pasta" else 1.25} for item in items]
        yield {"id": str(number), "key": store, "timestamp": LAST_YEAR + 60 * number, "items": lines}


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any


class Client:
    def __init__(self, url, headers=None):
        self.url, self._headers = url, headers or {}

    def raw(self, target, headers=None, method="GET"):
        with closing(HTTPConnection(self.url.removeprefix("http://"), timeout=120)) as connection:
            connection.request(method, target, headers=self._headers | (headers or {}))
            answer = connection.getresponse()
            is_json, body = answer.headers.get_content_type() == "application/json", answer.read()
            return Reply(answer.status, json.loads(body) if is_json else body, answer.headers)

    @cached_property
    def described(self):
        """With no room for fields that it does not name."""
        described = self.raw("/openapi.json").body
        for schema in described["components"]["schemas"].values():
            schema["additionalProperties"] = False
        return described

    def ask(self, path, **parameters):
        """`path` is what follows /v1/miners."""
        joint = "?" * bool(parameters)
        reply = self.raw(f"/v1/miners{path}{joint}{urlencode(parameters, doseq=True)}")
        template = re.sub(r"^/[^/]+", "/{miner}", path.partition("?")[0])
        responses = self.described["paths"][f"/v1/miners{template}"]["get"]["responses"]
        content = responses[str(reply.status)]["content"][reply.headers.get_content_type()]
        if "schema" in content:
            jsonschema.validate(reply.body, content["schema"] | {"components": self.described["components"]})
        return reply

    def get(self, path, **parameters):
        reply = self.ask(path, **parameters)
        assert reply.status == 200, reply.body
        return reply.body


@contextmanager
def served(monitor, held=None, **settings):
    http = HttpConfig(port=0, **settings)
    with serve(Source(monitor, lambda: held), http, listen(http)) as url:
        yield Client(url)
