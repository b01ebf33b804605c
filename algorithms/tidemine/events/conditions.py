"""`where` and `void_when`: fields, each with the values that it may have. All the fields must match.

Values are compared as text, so that `7` matches `"7"`, as it does for items.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tidemine.errors import SettingError, option
from tidemine.events.paths import is_path, value_at

Conditions = dict[str, Any]


def checked_conditions(name: str, stated: Any) -> Conditions:
    """With a whole path for each field, and a tuple of its values."""
    if not isinstance(stated, Mapping):
        raise SettingError(option(name) + ' must give fields and values, as in { type = "purchase" }')
    conditions = {}
    for path, given in _flattened(stated):
        values = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
        if not is_path(path) or not values or any(_text(value) is None for value in values):
            raise SettingError(option(name) + f" needs a value, or a list of values, for the field {path!r}")
        conditions[path] = values
    return conditions


def _flattened(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted key, as in `order.state = "paid"`, as nested tables."""
    for name, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from ((f"{name}.{path}", inner) for path, inner in _flattened(value))
        else:
            yield name, value


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value).removesuffix(".0") if isinstance(value, int | float) else None


def matching(documents: list[Any], conditions: Conditions) -> list[bool]:
    matches = [True] * len(documents)
    for path, values in conditions.items():
        wanted = set(map(_text, values))
        matches = [m and _text(value_at(d, path)) in wanted for m, d in zip(matches, documents, strict=True)]
    return matches
