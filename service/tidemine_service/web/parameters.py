"""The parameters of each path. Reading a query string and describing it in OpenAPI both go by this."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from tidemine.errors import SettingError
from tidemine.settings import QUERY_SETTINGS
from tidemine_service.messages.tasks import Ranking, Text

_TYPES: dict[type, Any] = {tuple: list[Text], float: FiniteFloat, str: Text}


class Parameter(NamedTuple):
    adapter: TypeAdapter[Any]
    help: str
    is_list: bool = False


def _parameter(kind: Any, text: str) -> Parameter:
    return Parameter(TypeAdapter(_TYPES.get(kind, kind)), text, kind is tuple)


_QUERY = {
    name: _parameter(one.metadata["kind"], one.metadata["help"]) for name, one in QUERY_SETTINGS.items()
}
_KEY = {"key": _parameter(str, "Whose window, for a miner with `per_key`.")}
_FORMAT = {"format": _parameter(Literal["json", "csv", "xlsx"], "`csv` and `xlsx` give a file.")}
_PLAIN = {"plain": _parameter(bool, "Start from the default query, not the miner's own. Its budgets stay.")}
_PAGING = {
    "q": _parameter(str, "Keep those that hold each of these words, in any letter case."),
    "offset": _parameter(Annotated[int, Field(ge=0, le=10**9)], "How many to skip."),
    "limit": _parameter(Annotated[int, Field(ge=1, le=1000)], "How many to give; 100 by default."),
}

PARAMETERS: Mapping[str, Mapping[str, Parameter]] = {
    "miners": {},
    "patterns": _KEY | _QUERY | _PLAIN | _FORMAT,
    "compare": {
        "key": _parameter(str, "Whose window. With no other side named, it is set against all other keys."),
        "since": _parameter(str, "Set the span from this time against as long a span before it."),
        "until": _parameter(str, "Where that span ends."),
        **_QUERY,
        **_PLAIN,
        **_FORMAT,
    },
    "suggest": {
        "item": _parameter(tuple, "An item of the basket. Repeat it for each."),
        "by": _parameter(Ranking, "Linked items that add most (`gain`, the default), or the likeliest."),
        "top_k": _parameter(int, "How many to give; 10 by default."),
        **{name: _QUERY[name] for name in ("level", "min_affinity")},
        **_KEY,
        **_FORMAT,
    },
    "keys": _PAGING,
    "items": _PAGING | _KEY | {"level": _QUERY["level"]},
}


def parsed(path: str, pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The stated parameters, as their types. The request's own checks judge their ranges."""
    known, texts = PARAMETERS[path], dict[str, list[str]]()
    for name, text in pairs:
        texts.setdefault(name, []).append(text)
    stated = {}
    for name, given in texts.items():
        if name not in known:
            nearest = difflib.get_close_matches(name[:100], known, n=1)
            hint = (
                f"did you mean {nearest[0]}?" if nearest else f"this path takes {', '.join(known) or 'none'}"
            )
            raise SettingError(f"unknown parameter {name!r:.100}; {hint}")
        if len(given) > 1 and not known[name].is_list:
            raise SettingError(f"{name} is given {len(given)} times: keep one")
        try:
            stated[name] = known[name].adapter.validate_python(given if known[name].is_list else given[0])
        except ValidationError as error:
            cause = error.errors()[0]["msg"].replace("Input should be", "must be")
            raise SettingError(f"{name}: {cause}") from None
    return stated
