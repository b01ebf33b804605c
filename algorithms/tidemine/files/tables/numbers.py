"""Numbers as people and spreadsheets write them: 1.234,50  £3  (2.00)  80%."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from math import nan
from typing import Any, TypeVar

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.errors import Message, option
from tidemine.files.tables.table import CellError, Column
from tidemine.limits import MAX_NUMBER

Name = TypeVar("Name")
NUMBER_ROLES = {
    "quantity": "quantities",
    "price": "prices",
    "amount": "amounts",
    "cost": "costs",
    "probability": "probabilities",
}
"""The roles that hold numbers, and their columns in `Transactions`."""
MISSING = frozenset(["", "na", "n/a", "#n/a", "null", "none", "nan", "-", "\\n"])
TRUE = frozenset(["1", "1.0", "true", "t", "yes", "y", "x"])
FALSE = frozenset(["0", "0.0", "false", "f", "no", "n", "?"]) | MISSING
_FLAGS = ({"1", "0", "1.0", "0.0", "true", "false"}, {"t", "f"}, {"yes", "no"}, {"y", "n"}, {"x"})
_DECORATED = re.compile(r"(\()?([-+]?)([\d.,]+)([eE][-+]?\d+)?(-?)(%?)(?(1)\))")
_NOISE = re.compile(r"[\s'’$¢£¤¥₠-⃀]|^(?:USD|EUR|GBP|CHF)|(?:USD|EUR|GBP|CHF)$")  # noqa: RUF001
_FORMS = {
    "point": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?"),
    "comma": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?"),
}
_TO_PLAIN = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}


class _UnclearMark(Exception):
    """A number's decimal mark is ambiguous, or differs from that of the rest of its column."""


def is_number(text: str) -> bool:
    parts = _parts(text)
    return parts is not None and any(form.fullmatch(parts[3]) for form in _FORMS.values())


def are_flags(cells: Collection[str]) -> bool:
    """Whether the cells say only yes or no, in one pair of words."""
    words = {cell.casefold() for cell in set(cells)} - MISSING - {"?"}
    return any(words <= pair for pair in _FLAGS)


def decimal_marks(
    columns: Mapping[Name, Column], stated: str | None, delimiter: str
) -> dict[Name, str | None]:
    """Each column's own mark, else the stated one, else the other columns'. None where that is unclear."""
    own = {name: _told_mark(column) for name, column in columns.items()}
    told = set(own.values()) - {None}
    if stated or told:
        usual = stated or (told.pop() if len(told) == 1 else None)
    else:
        # Semicolons part the cells where commas mark decimals, so 1.250 is unclear there.
        texts = (cell for column in columns.values() for cell in _texts(column))
        usual = None if delimiter == ";" or any("," in cell for cell in texts) else "point"
    return {name: mark or usual for name, mark in own.items()}


def _texts(column: Column) -> Iterator[str]:
    return (cell for cell in (column.cells if isinstance(column.cells, list) else ()) if type(cell) is str)


def _told_mark(column: Column) -> str | None:
    """The mark of the first number that can have only one: 2,5 and 2.5 tell, 1,250 does not."""
    for cell in _texts(column):
        if ("." in cell or "," in cell) and (parts := _parts(cell)):
            fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(parts[3])]
            if len(fitting) == 1:
                return fitting[0]
    return None


def to_numbers(
    column: Column,
    mark: str | None,
    least: float = -MAX_NUMBER,
    most: float = MAX_NUMBER,
    *,
    by_cell: bool = False,
) -> Floats:
    """The number of each row, or with `by_cell` of each distinct cell; NaN where it is empty."""
    values = _cell_values(column, mark)
    if outside := np.flatnonzero((values < least) | (values > most)).tolist():
        raise CellError(column, outside, f"but must be from {least:g} to {most:g}")
    return values if by_cell else values[column.codes]


def _cell_values(column: Column, mark: str | None) -> Floats:
    cells = column.cells
    if not isinstance(cells, list):
        if cells.dtype.kind == "M":
            raise CellError(column, range(len(cells)), "which is a time and not a number")
        return cells.astype(np.float64)
    with suppress(ValueError, TypeError):  # Most columns hold nothing but plain numbers.
        if mark == "point":
            return np.fromiter(map(float, cells), np.float64, len(cells))
        if mark == "comma" and "." not in "".join(cells):
            return np.array([float(cell.replace(",", ".") or nan) for cell in cells])
    values, faults = np.empty(len(cells)), []
    for code, cell in enumerate(cells):
        try:
            values[code] = _number(cell, mark)
        except _UnclearMark as error:
            raise CellError(column, [code], error.args[0], is_unclear=True) from None
        except ValueError:
            faults.append(code)
    if faults:
        raise CellError(column, faults, "which is not a number")
    return values


def _parts(text: str) -> re.Match[str] | None:
    return _DECORATED.fullmatch(_NOISE.sub("", unicodedata.normalize("NFKC", text).replace("\u2212", "-")))


def _number(cell: Any, mark: str | None) -> float:
    if isinstance(cell, int | float | Decimal):
        return float(cell)
    if cell is None or (text := str(cell).strip()).lower() in MISSING:
        return nan
    if not (parts := _parts(text)) or not parts[3].strip(".,"):
        raise ValueError(text)
    bracket, sign, digits, exponent, trailing, percent = parts.groups("")
    fitting = [name for name, form in _FORMS.items() if form.fullmatch(digits)]
    if not fitting:
        raise ValueError(text)
    if mark is None and len(fitting) > 1 and not digits.isdigit():
        marks = option("decimal", "point"), option("decimal", "comma")
        raise _UnclearMark(Message.of("which may have decimals or thousands: use {} or {}", *marks))
    mark = mark or fitting[0]
    if mark not in fitting:
        raise _UnclearMark(f"but the column's other numbers have a decimal {mark}: write them all one way")
    value = float(digits.translate(_TO_PLAIN[mark]) + (exponent or ("e-2" if percent else "")))
    return -value if bracket or trailing or sign == "-" else value
