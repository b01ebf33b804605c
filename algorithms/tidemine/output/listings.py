"""An answer as the tables that people read, before a terminal or a notebook lays them out."""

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
    names = ["pattern", value_name(result.algorithm, utility), "count"]
    has_affinity = "affinity" in result.extra
    # In a bundle without prices or probabilities, the value would only repeat the count.
    skip = int(
        has_affinity and MEASURES[result.algorithm].multiplies and (result.values == result.counts).all()
    )
    for rank, row in enumerate(first, 1):
        numbers = [spell_number(row["value"]), f"{row['count']:,}"][skip:]
        numbers += [f"{row['affinity']:,.1f}"] if has_affinity else []
        if "shares" in row:
            leading, *others = _shares(row, result)
            lines += [[str(rank), *leading, *numbers], *(["", *one, *[""] * len(numbers)] for one in others)]
        else:
            lines.append(
                [str(rank), spell_items(row["items"], result.labels, row.get("quantities")), *numbers]
            )
    names[1 : 1 + skip] = ["share"] if "shares" in result.extra else []
    return Listing(["#", *names, *(["affinity"] if has_affinity else [])], lines, len(result) - len(first))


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
    shown = [
        [
            str(rank),
            spell_items(row["items"], result.labels, row.get("quantities")),
            spell_number(row["value"]),
            "+" * (row["change"] > 0) + spell_number(row["change"]),
            f"{row['count']:,}",
            spell_share(row["count"] / result.transactions),
            spell_share(row["before_count"] / result.before.transactions),
        ]
        for rank, row in enumerate(_first(rows, result.columns()), 1)
    ]
    names = ["#", name, value_name(result.algorithm, utility), "change", "count", "baskets", "before"]
    return Listing(names, shown, len(result) - len(shown))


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
