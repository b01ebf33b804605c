"""An answer as the tables that people read, before a terminal or a notebook lays them out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tidemine.measures import MEASURES
from tidemine.model.columns import Columns
from tidemine.model.result_data import ResultData
from tidemine.model.suggestion_data import SuggestionData
from tidemine.output.describe import (
    ITEMS_SHOWN,
    item_names,
    spell_items,
    spell_number,
    spell_share,
    value_name,
)

_Numbers = dict[str, Callable[[dict[str, Any]], str]]
"""Each column's heading, and what spells its cell in a row."""


class Listing(NamedTuple):
    """A table whose first column is a rank, whose second is text, and whose others are numbers."""

    names: list[str]
    rows: list[list[str]]
    """One without a rank goes on from the one above."""
    hidden: int


def listings(answer: ResultData | SuggestionData, rows: int, utility: str = "utility") -> list[Listing]:
    """The first `rows` of each table that has any, or all for 0."""
    if isinstance(answer, SuggestionData):
        tables = [_suggestions(answer, rows)]
    elif answer.before is not None:
        tables = [_movers(name, part, rows, utility) for name, part in movers(answer).items()]
    else:
        tables = [_patterns(answer, rows, utility), _rules(answer, rows)]
    return [table for table in tables if table.rows]


def movers(result: ResultData) -> dict[str, ResultData]:
    """A comparison's significant risers and fallers, the largest change first."""
    changes, significant = (np.asarray(result.extra.get(name, ())) for name in ("change", "significant"))
    rising, falling = (np.flatnonzero(np.logical_and(significant, changes * sign > 0)) for sign in (1, -1))
    return {"riser": result.select(rising), "faller": result.select(falling[::-1])}


def _patterns(result: ResultData, rows: int, utility: str) -> Listing:
    first, lines = _first(rows, result.columns()), []
    numbers: _Numbers = {
        value_name(result.algorithm, utility): lambda row: spell_number(row["value"]),
        "count": lambda row: f"{row['count']:,}",
    }
    if "affinity" in result.extra:
        numbers = _without_repeats(numbers, result) | {"affinity": lambda row: f"{row['affinity']:,.1f}"}
    for rank, row in enumerate(first, 1):
        cells = [spell(row) for spell in numbers.values()]
        if "shares" in row:
            leading, *others = _shares(row, result)
            lines += [[str(rank), *leading, *cells], *(["", *one, *[""] * len(cells)] for one in others)]
        else:
            lines.append([str(rank), spell_items(row["items"], result.labels, row.get("quantities")), *cells])
    names = ["#", "pattern", *(["share"] if "shares" in result.extra else []), *numbers]
    return Listing(names, lines, len(result) - len(first))


def _without_repeats(numbers: _Numbers, result: ResultData) -> _Numbers:
    """Without probabilities or decay, an expected support would only repeat the count."""
    repeats = MEASURES[result.algorithm].multiplies and (result.values == result.counts).all()
    return dict(list(numbers.items())[1:]) if repeats else numbers


def _shares(row: dict[str, Any], result: ResultData) -> list[list[str]]:
    """A line for each item, the largest share first."""
    names = item_names(row["items"], result.labels, row.get("quantities"))
    pairs = sorted(zip(names, row["shares"], strict=True), key=lambda pair: -pair[1])
    if len(pairs) > ITEMS_SHOWN + 1:
        rest = pairs[ITEMS_SHOWN:]
        pairs[ITEMS_SHOWN:] = [(f"{len(rest):,} more", sum(share for _, share in rest))]
    return [[("+ " if place else "") + name, f"{share:.0%}"] for place, (name, share) in enumerate(pairs)]


def _rules(result: ResultData, rows: int) -> Listing:
    shown = [
        [
            str(rank),
            " → ".join(spell_items(row[side], result.labels) for side in ("antecedent", "consequent")),
            spell_number(row["value"]),
            f"{row['confidence']:.1%}",
            f"{row['lift']:,.2f}",
        ]
        for rank, row in enumerate(_first(rows, result.rules.columns() if result.rules else {}), 1)
    ]
    names = ["#", "rule", value_name(result.algorithm), "confidence", "lift"]
    return Listing(names, shown, len(result.rules or ()) - len(shown))


def _movers(name: str, result: ResultData, rows: int, utility: str) -> Listing:
    assert result.before is not None
    # A reading that is barely possible adds to the count, so with probabilities the value says more.
    by_value = MEASURES[result.algorithm].multiplies and result.total > 0 and result.before.total > 0
    field = "value" if by_value else "count"
    now, before = (side.total if by_value else side.transactions for side in (result, result.before))
    numbers: _Numbers = {
        value_name(result.algorithm, utility): lambda row: spell_number(row["value"]),
        "change": lambda row: "+" * (row["change"] > 0) + spell_number(row["change"]),
        "count": lambda row: f"{row['count']:,}",
        "baskets": lambda row: spell_share(row[field] / now),
        "before": lambda row: spell_share(row[f"before_{field}"] / before),
    }
    numbers = _without_repeats(numbers, result)
    shown = [
        [str(rank), spell_items(row["items"], result.labels, row.get("quantities"))]
        + [spell(row) for spell in numbers.values()]
        for rank, row in enumerate(_first(rows, result.columns()), 1)
    ]
    return Listing(["#", name, *numbers], shown, len(result) - len(shown))


def _suggestions(answer: SuggestionData, rows: int) -> Listing:
    shown, lines = answer.rows[: rows or None], []
    gain = spell_share if MEASURES[answer.algorithm].multiplies else "{:,.2f}".format
    for rank, row in enumerate(shown, 1):
        numbers = [spell_share(row.chance), spell_share(row.usual_chance), gain(row.gain)]
        lines.append([str(rank), spell_items([row.item], answer.labels), *numbers])
        if row.because and len(answer.basket) > 1:
            lines.append(["", "  because of " + spell_items(row.because, answer.labels), "", "", ""])
    return Listing(["#", "offer", "chance", "usual", "gain"], lines, len(answer) - len(shown))


def _first(rows: int, columns: Columns) -> list[dict[str, Any]]:
    cells = [column[: rows or None].tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
