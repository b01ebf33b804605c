"""What is known of each item: its label, price and cost, and text columns such as a category."""

import math
import unicodedata
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tidemine.errors import SettingError
from tidemine.limits import MAX_NUMBER

Row = Mapping[str, Any]
"""An item's values by column. A column in which it has none is left out."""
_NUMBERS = ("price", "cost")


class Catalogue:
    """A row for each item. It never changes, and is equal only to itself.

    >>> Catalogue({"jam": {"price": 4, "aisle": "spreads"}, "tea": {}}).column("aisle")
    {'jam': 'spreads'}
    """

    def __init__(self, rows: Mapping[Any, Row]) -> None:
        if not isinstance(rows, Mapping):
            raise SettingError(f"catalogue must map each item to its row, not be {rows!r:.80}")
        self.rows: Mapping[str, Row] = {item_name(item): checked_row(item, row) for item, row in rows.items()}
        self._names = tuple(dict.fromkeys(str(name) for row in rows.values() for name in row))
        self._columns: dict[str, Mapping[str, Any]] = {}

    @classmethod
    def of(cls, given: Any) -> "Catalogue":
        return given if isinstance(given, Catalogue) else cls(given)

    @classmethod
    def of_checked(cls, rows: Mapping[str, Row], names: tuple[str, ...]) -> "Catalogue":
        """From rows that `checked_row` gave, and the names of all their columns."""
        catalogue = cls({})
        catalogue.rows, catalogue._names = rows, names
        return catalogue

    def __repr__(self) -> str:
        return f"<Catalogue: {len(self.rows):,} items>"

    @cached_property
    def items(self) -> tuple[str, ...]:
        return tuple(self.rows)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the user's own columns."""
        return tuple(name for name in self._names if name not in ("item", "label", *_NUMBERS))

    @property
    def labels(self) -> Mapping[str, str]:
        return self._values("label")

    @property
    def prices(self) -> Mapping[str, float]:
        return self._values("price")

    @property
    def costs(self) -> Mapping[str, float]:
        return self._values("cost")

    def column(self, name: str) -> Mapping[str, str]:
        """The text of each item that has some in this column."""
        if name not in self.columns and not (name == "label" and self.labels):
            has = f"it has {', '.join(self.columns)}" if self.columns else "add one, such as category"
            raise SettingError(f"the catalogue has no text column {name!r}: {has}")
        return self._values(name)

    def _values(self, name: str) -> Mapping[str, Any]:
        if name not in self._columns:
            self._columns[name] = {item: row[name] for item, row in self.rows.items() if name in row}
        return self._columns[name]


def item_name(item: Any) -> str:
    return unicodedata.normalize("NFC", str(item))


def checked_row(item: Any, row: Any) -> Row:
    """The row with numbers as floats, the rest as text, and without its empty cells."""
    if not isinstance(row, Mapping):
        example = '{"label": "Jam", "price": 4}'
        raise SettingError(f"catalogue: item {item!r} needs a row like {example}, not {row!r:.80}")
    return {
        str(name): _number(item, name, value) if name in _NUMBERS else _text(item, name, value)
        for name, value in row.items()
        if name != "item" and not _is_empty(value)
    }


def _is_empty(value: Any) -> bool:
    return value is None or (
        math.isnan(value) if isinstance(value, float) else isinstance(value, str) and not value
    )


def _number(item: Any, name: str, value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= MAX_NUMBER:
        wanted = f"a number of at most {MAX_NUMBER:g}"
        raise SettingError(f"catalogue: the {name} of item {item!r} must be {wanted}, not {value!r:.80}")
    return number


def _text(item: Any, name: str, value: Any) -> str:
    if isinstance(value, Mapping | list | tuple | set | bytes):
        raise SettingError(f"catalogue: the {name} of item {item!r} must be text, not {value!r:.80}")
    if isinstance(value, bool):
        return str(value).lower()
    return item_name(int(value) if isinstance(value, float) and value.is_integer() else value)
