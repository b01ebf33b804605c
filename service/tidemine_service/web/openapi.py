"""The OpenAPI description of the /v1 paths. Results are described by the models of Kafka's messages."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import models_json_schema

from tidemine_service.messages.models import ResultMessage, SuggestionsMessage
from tidemine_service.web.api import URLS
from tidemine_service.web.parameters import PARAMETERS
from tidemine_service.web.responses import FILE_TYPES, JSON


class _Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Span(_Model):
    transactions: int
    first_batch: int | None
    last_batch: int | None
    start_time: str | None
    """The earliest time of a transaction, in ISO 8601."""
    end_time: str | None
    """The latest."""


class Miner(_Model):
    name: str
    algorithm: str
    per_key: bool
    multiplies: bool
    """A value is an expected number of transactions. Otherwise it is money."""
    averages: bool
    """A value is divided by the number of items."""
    settings: dict[str, Any]
    """Its window and its own query, without the price table and the catalogue."""
    levels: list[str]
    """The catalogue's columns that `level` takes."""
    span: Span
    """Over all its keys."""
    complete: bool
    """False if `span` lacks windows that are being restored, or whose instance does not answer."""


class Miners(_Model):
    miners: list[Miner]


class _Page(_Model):
    total: int
    """How many match, on all pages."""
    next_offset: int | None
    """The `offset` of the next page, if there is one."""


class Keys(_Page):
    keys: list[str | None]
    """Null stands for the events that had no key."""
    complete: bool
    """False if it lacks keys that are being restored, or whose instance does not answer."""


class Item(_Model):
    item: str
    label: str | None
    count: int
    """How many transactions hold it."""


class Items(_Page, Span):
    items: list[Item]


class Error(_Model):
    error: str
    """The cause, for people."""


_ANSWERS: dict[str, tuple[type[BaseModel], str]] = {
    "miners": (Miners, "The miners, with their settings and spans."),
    "patterns": (ResultMessage, "A result, whole. Settings that are left out are the miner's own."),
    "compare": (ResultMessage, "Risers and fallers: by `recent_batches`, by `since`, or one `key`."),
    "suggest": (SuggestionsMessage, "What to offer with a basket."),
    "keys": (Keys, "The keys that have a window."),
    "items": (Items, "The window's items, found by code or label, the most bought first."),
}
_ONLY_ON_KAFKA = {"id", "trigger", "request_id", "missed_events", "part", "parts", "entered", "left"}
_ERRORS = {
    400: "A bad parameter.",
    401: "The token is missing or wrong.",
    403: "The service is off loopback and has no token.",
    404: "There is no such miner or key.",
    409: "The windows cannot give this, as when it needs keys that are on several instances.",
    429: "Too many searches are running. Try again.",
    500: "The search failed.",
    503: "The window is being restored, or its instance does not answer. Try again.",
}


def _content(model: type[BaseModel]) -> dict[str, Any]:
    return {JSON: {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}


def _operation(path: str) -> dict[str, Any]:
    model, summary = _ANSWERS[path]
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "query", "description": one.help, "schema": one.adapter.json_schema()}
        | {"required": name == "item"}
        for name, one in PARAMETERS[path].items()
    ]
    if path != "miners":
        parameters.insert(0, {"name": "miner", "in": "path", "required": True, "schema": {"type": "string"}})
    files: dict[str, Any] = {kind: {} for kind in FILE_TYPES.values() if "format" in PARAMETERS[path]}
    responses = {"200": {"description": summary, "content": _content(model) | files}}
    responses |= {
        str(code): {"description": text, "content": _content(Error)} for code, text in _ERRORS.items()
    }
    return {"operationId": path, "summary": summary, "parameters": parameters, "responses": responses}


def description() -> dict[str, Any]:
    models: list[type[BaseModel]] = [Error, *(model for model, _ in _ANSWERS.values())]
    _, found = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    for model in (ResultMessage, SuggestionsMessage):
        schema = found["$defs"][model.__name__]
        schema["properties"] = {n: one for n, one in schema["properties"].items() if n not in _ONLY_ON_KAFKA}
        schema["required"] = [name for name in schema["required"] if name not in _ONLY_ON_KAFKA]
    return {
        "openapi": "3.1.0",
        "info": {"title": "tidemine", "version": version("tidemine")},
        "paths": {url: {"get": _operation(path)} for path, url in URLS.items()},
        "security": [{"token": []}, {}],
        "components": {
            "schemas": found["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
