"""Requests for patterns: their form, and the query that each one asks of its miner."""

import difflib
from collections.abc import Mapping
from dataclasses import Field as Setting
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from tidemine.errors import InputError, SettingError
from tidemine.events import strip_registry_header
from tidemine.limits import MAX_TEXT, SEARCH_MEGABYTES
from tidemine.settings import QUERY_SETTINGS, SELECTORS, Query, Settings

MAX_REQUEST_BYTES = 65_536
_BUDGETS = ("max_patterns", "max_seconds", "max_megabytes")
_SCHEMA_WORDS = {"above": "exclusiveMinimum", "least": "minimum", "most": "maximum"}
_Text = Annotated[str, Field(max_length=MAX_TEXT)]
_Name = _Text | Annotated[int, Field(gt=-(2**63), lt=2**63)]


class Request(NamedTuple):
    id: str | None
    miner: str
    key: str | None
    query: Query


class BadRequest(InputError):
    """It gets an error for an answer, or a dead letter if `miner` is None."""

    def __init__(
        self,
        reason: str,
        message: str,
        miner: str | None = None,
        request_id: str | None = None,
        key: str | None = None,
    ) -> None:
        super().__init__(message)
        self.reason, self.miner, self.request_id, self.key = reason, miner, request_id, key


class _Address(BaseModel):
    """Whom to answer. This much is read first, so that a request with other faults is still answered."""

    model_config = ConfigDict(strict=True)
    miner: _Text
    id: Any = None
    key: Any = None


def _field(setting: Setting[Any]) -> tuple[Any, Any]:
    """`Query` checks the ranges, with better messages. They are repeated here for the JSON Schema."""
    rules = setting.metadata
    limits = {word: rules[rule] for rule, word in _SCHEMA_WORDS.items() if rule in rules}
    limits |= {"enum": [*rules["choices"], None]} if "choices" in rules else {}
    kind = list[_Name] if rules["kind"] is tuple else rules["kind"]
    return kind | None, Field(None, description=rules["help"], json_schema_extra=limits)


_FIELDS: dict[str, Any] = {
    "id": (_Name | None, Field(None, description="Comes back as the answer's `request_id`.")),
    "miner": (_Text, Field(description="The miner to ask.")),
    "key": (_Name | None, Field(None, description="Whose window to mine, for a miner with `per_key`.")),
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
    request_id, key = _text(address.id), _text(address.key)
    settings = miners[address.miner]
    try:
        stated = RequestMessage.model_validate_json(body).model_dump(include=set(QUERY_SETTINGS))
        if key is not None and not settings.per_key:
            raise SettingError(f"{address.miner} has one window for all keys: leave key out")
        return Request(request_id, address.miner, key, _query(settings, stated))
    except (ValidationError, SettingError) as error:
        message = _explained(error) if isinstance(error, ValidationError) else str(error)
        raise BadRequest("schema", message, address.miner, request_id, key) from None


def no_such_miner(name: str, miners: Mapping[str, object]) -> str:
    return f"there is no miner {name!r}; the miners are {', '.join(miners)}"


def _text(stated: object) -> str | None:
    return str(stated)[:MAX_TEXT] if type(stated) in (str, int) else None


def _query(settings: Settings, stated: dict[str, Any]) -> Query:
    for budget in _BUDGETS:
        most, asked = getattr(settings.query, budget), stated[budget]
        most = SEARCH_MEGABYTES if most is None else most  # Only max_megabytes can be unset.
        if most and asked is not None and (asked == 0 or asked > most):
            raise SettingError(f"a request can only lower {budget}, which is {most:g} for this miner")
    if settings.measure.raises_threshold and any(stated[selector] is not None for selector in SELECTORS):
        stated["raise_threshold"] = False
    return settings.ask(**stated)


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return f"a request must be a JSON object: {first['msg']}"
    name = str(first["loc"][0])[:MAX_TEXT]
    if first["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(name, _FIELDS, n=1)
        return f"a request cannot set {name!r}" + (f"; did you mean {nearest[0]}?" if nearest else "")
    if first["type"] == "missing":
        return f"a request needs {name}"
    return f"{name}: {first['msg'].replace('Input should be', 'must be')}"
