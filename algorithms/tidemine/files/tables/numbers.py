"""Numbers as people and spreadsheets write them: 1.234,50  £3  (2.00)  80%."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from math import nan
from typing import Any

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.errors import option
from tidemine.files.tables.table import CellError, Column
from tidemine.limits import MAX_NUMBER

MISSING = frozenset(["", "na", "n/a", "#n/a", "null", "none", "nan", "-", "\\n"])
_DECORATED = re.compile(r"(\()?([-+]?)([\d.,]+)([eE][-+]?\d+)?(-?)(%?)(?(1)\))")
_NOISE = re.compile(r"[\s'’$¢£¤¥₠-⃀]|^(?:USD|EUR|GBP|CHF)|(?:USD|EUR|GBP|CHF)$")  # noqa: RUF001
_FORMS = {
    "point": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?"),
    "comma": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?"),
}
_TO_PLAIN = {"point": str.maketrans("", "", ","), "comma": str.maketrans(",", ".", ".")}


def decimal_mark(columns: Iterable[Column], delimiter: str) -> str | None:
    """The mark that the file's first telling number has: 2,5 and 2.5 tell, 1,250 does not."""
    has_commas = False
    for column in columns:
        for cell in column.cells if isinstance(column.cells, list) else ():
            if type(cell) is str and ("." in cell or "," in cell) and (parts := _parts(cell)):
                fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(parts[3])]
                if len(fitting) == 1:
                    return fitting[0]
                has_commas |= "," in cell
    # Semicolons part the cells where commas mark decimals, so 1.250 is in doubt there.
    return None if has_commas or delimiter == ";" else "point"


def to_numbers(
    column: Column, mark: str | None, least: float = -MAX_NUMBER, most: float = MAX_NUMBER
) -> Floats:
    """Each row's number; NaN where its cell is empty."""
    values = _cell_values(column, mark)
    for code in np.flatnonzero((values < least) | (values > most))[:1].tolist():
        raise CellError(column, code, f"but must be from {least:g} to {most:g}")
    return values[column.codes]


def _cell_values(column: Column, mark: str | None) -> Floats:
    cells = column.cells
    if not isinstance(cells, list):
        if cells.dtype.kind == "M":
            raise CellError(column, 0, "which is a time and not a number")
        return cells.astype(np.float64)
    with suppress(ValueError, TypeError):  # Most columns hold nothing but plain numbers.
        if mark == "point":
            return np.fromiter(map(float, cells), np.float64, len(cells))
        if mark == "comma" and "." not in "".join(cells):
            return np.array([float(cell.replace(",", ".") or nan) for cell in cells])
    values = np.empty(len(cells))
    for code, cell in enumerate(cells):
        try:
            values[code] = _number(cell, mark)
        except ValueError as error:
            raise CellError(column, code, error.args[0]) from None
    return values


def _parts(text: str) -> re.Match[str] | None:
    return _DECORATED.fullmatch(_NOISE.sub("", unicodedata.normalize("NFKC", text).replace("\u2212", "-")))


def _number(cell: Any, mark: str | None) -> float:
    if isinstance(cell, int | float | Decimal):
        return float(cell)
    if cell is None or (text := str(cell).strip()).lower() in MISSING:
        return nan
    if not (parts := _parts(text)) or not parts[3].strip(".,"):
        raise ValueError("which is not a number")
    bracket, sign, digits, exponent, trailing, percent = parts.groups("")
    if mark is None and not digits.isdigit() and all(form.fullmatch(digits) for form in _FORMS.values()):
        raise ValueError(
            "which may have decimals or thousands: use "
            + option("decimal", "point")
            + " or "
            + option("decimal", "comma")
        )
    mark = mark or "point"
    if not _FORMS[mark].fullmatch(digits):
        raise ValueError(
            f"which is not a number with a decimal {mark}, as the others are (see " + option("decimal") + ")"
        )
    value = float(digits.translate(_TO_PLAIN[mark]) + (exponent or ("e-2" if percent else "")))
    return -value if bracket or trailing or sign == "-" else value
