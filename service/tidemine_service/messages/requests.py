"""Requests for patterns: their form, and the query that each one asks of its miner."""

import difflib
from collections.abc import Mapping
from dataclasses import Field as Setting
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from tidemine.errors import InputError, SettingError
from tidemine.events import strip_registry_header
from tidemine.limits import MAX_TEXT, SEARCH_MEGABYTES
from tidemine.settings import QUERY_SETTINGS, SELECTORS, Query, Settings
from tidemine_service.messages.tasks import (
    CompareField,
    Name,
    Ranking,
    SuggestField,
    Task,
    Text,
    comparing,
    suggesting,
)

MAX_REQUEST_BYTES = 65_536
_BUDGETS = ("max_patterns", "max_seconds", "max_megabytes")
_SCHEMA_WORDS = {"above": "exclusiveMinimum", "least": "minimum", "most": "maximum"}


class Request(NamedTuple):
    id: str | None
    miner: str
    key: str | None
    task: Task
    reply_to: str | None = None


class BadRequest(InputError):
    """It gets an error for an answer, or a dead letter if `miner` is None."""

    def __init__(
        self,
        reason: str,
        message: str,
        miner: str | None = None,
        request_id: str | None = None,
        key: str | None = None,
        reply_to: str | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.miner, self.request_id, self.key = reason, miner, request_id, key
        self.reply_to = reply_to


class _Address(BaseModel):
    """Whom to answer. This much is read first, so that a request with other faults is still answered."""

    model_config = ConfigDict(strict=True)
    miner: Text
    id: Any = None
    key: Any = None
    reply_to: Any = None


def _field(setting: Setting[Any]) -> tuple[Any, Any]:
    """`Query` checks the ranges, with better messages. They are repeated here for the JSON Schema."""
    rules = setting.metadata
    limits = {word: rules[rule] for rule, word in _SCHEMA_WORDS.items() if rule in rules}
    limits |= {"enum": [*rules["choices"], None]} if "choices" in rules else {}
    kind = list[Name] if rules["kind"] is tuple else rules["kind"]
    return kind | None, Field(None, description=rules["help"], json_schema_extra=limits)


_FIELDS: dict[str, Any] = {
    "id": (Name | None, Field(None, description="Comes back as the answer's `request_id`.")),
    "miner": (Text, Field(description="The miner to ask.")),
    "key": (Name | None, Field(None, description="Whose window to mine, for a miner with `per_key`.")),
    "reply_to": (Text | None, Field(None, description="The topic for the answer, under `NAME.`.")),
    "compare": (bool | CompareField | None, Field(None, description="Ask for risers and fallers.")),
    "suggest": (
        list[Name] | SuggestField | None,
        Field(None, description="Ask what to offer with these items."),
    ),
    "by": (Ranking | None, Field(None, description="Rank suggestions by `gain` (the default) or `chance`.")),
} | {name: _field(setting) for name, setting in QUERY_SETTINGS.items()}

RequestMessage: type[BaseModel] = create_model(
    "Request",
    __doc__="Asks a miner for patterns. Settings that it leaves out are the miner's own.",
    __config__=ConfigDict(strict=True, extra="forbid"),
    **_FIELDS,
)


def decode_request(value: bytes | None, miners: Mapping[str, Settings]) -> Request:
    body = strip_registry_header(value or b"")
    if len(body) > MAX_REQUEST_BYTES:
        raise BadRequest("limit", f"the request has {len(body):,} bytes; the limit is {MAX_REQUEST_BYTES:,}")
    try:
        address = _Address.model_validate_json(body)
    except ValidationError as error:
        is_json = error.errors()[0]["type"] != "json_invalid"
        raise BadRequest("schema" if is_json else "not_json", _explained(error)) from None
    if address.miner not in miners:
        raise BadRequest("unknown_miner", no_such_miner(address.miner, miners))
    request_id, key, settings = _text(address.id), _text(address.key), miners[address.miner]
    reply_to = address.reply_to if isinstance(address.reply_to, str) else None
    try:
        message: Any = RequestMessage.model_validate_json(body)
        if isinstance(message.compare, CompareField) and message.compare.key is not None:
            stated_key, key = key, str(message.compare.key)
            if stated_key not in (None, key):
                raise SettingError("key and compare name different keys: keep one")
        if key is not None and not settings.per_key:
            raise SettingError(f"{address.miner} has one window for all keys: leave key out")
        return Request(request_id, address.miner, key, _task(message, settings, key), reply_to)
    except (ValidationError, SettingError) as error:
        text = _explained(error) if isinstance(error, ValidationError) else str(error)
        raise BadRequest("schema", text, address.miner, request_id, key, reply_to) from None


def _task(message: Any, settings: Settings, key: str | None) -> Task:
    stated = message.model_dump(include=set(QUERY_SETTINGS), exclude_none=True)
    compare, basket = message.compare, message.suggest
    if basket is not None:
        if compare:
            raise SettingError("compare and suggest cannot be used together: keep one")
        basket = SuggestField(items=basket) if isinstance(basket, list) else basket
        settings.ask(**stated)
        return suggesting(basket, message.by, stated)
    if message.by is not None:
        raise SettingError("by applies only to suggest: leave it out")
    sides = compare if isinstance(compare, CompareField) else CompareField()
    stated |= sides.model_dump(include={"recent_batches"}, exclude_none=True)
    if "recent_batches" in stated and (sides.since is not None or compare is False):
        raise SettingError("recent_batches and compare say different things: keep one")
    query = _query(settings, stated)
    if compare is None:
        return query
    if "recent_batches" not in stated and (compare is False or sides.model_fields_set):
        query = replace(query, recent_batches=None)  # The miner's own gives way to the side that is named.
    return comparing(sides, query, key is not None) if compare else query


def no_such_miner(name: str, miners: Mapping[str, object]) -> str:
    return f"there is no miner {name!r}; the miners are {', '.join(miners)}"


def _text(stated: object) -> str | None:
    return str(stated)[:MAX_TEXT] if type(stated) in (str, int) else None


def _query(settings: Settings, stated: dict[str, Any]) -> Query:
    for budget in _BUDGETS:
        most, asked = getattr(settings.query, budget), stated.get(budget)
        most = SEARCH_MEGABYTES if most is None else most  # Only max_megabytes can be unset.
        if most and asked is not None and (asked == 0 or asked > most):
            raise SettingError(f"a request can only lower {budget}, which is {most:g} for this miner")
    if settings.measure.raises_threshold and any(selector in stated for selector in SELECTORS):
        stated["raise_threshold"] = False
    return settings.ask(**stated)


def _explained(error: ValidationError) -> str:
    # Of a union's faults, the deepest is that of the form that was meant.
    faults = error.errors()
    first = max(
        (one for one in faults if one["loc"][:1] == faults[0]["loc"][:1]), key=lambda one: len(one["loc"])
    )
    if not first["loc"]:
        return f"a request must be a JSON object: {first['msg']}"
    name = str(first["loc"][0])[:MAX_TEXT]
    if len(first["loc"]) > 2 and isinstance(inner := first["loc"][2], str):
        name = f"{name}.{inner[:MAX_TEXT]}"
    if first["type"] == "extra_forbidden":
        inner_names = [f"compare.{n}" for n in CompareField.model_fields] + [
            f"suggest.{n}" for n in SuggestField.model_fields
        ]
        nearest = difflib.get_close_matches(name, [*_FIELDS, *inner_names], n=1)
        return f"a request cannot set {name!r}" + (f"; did you mean {nearest[0]}?" if nearest else "")
    if first["type"] == "missing":
        return f"a request needs {name}"
    return f"{name}: {first['msg'].replace('Input should be', 'must be')}"
