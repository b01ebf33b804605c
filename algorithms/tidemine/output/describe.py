"""A result in words, for the terminal, the notebook and plots."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tidemine.measures import MEASURES
from tidemine.model.columns import Columns
from tidemine.model.result_data import ResultData

_ITEMS_SHOWN = 12


class Listing(NamedTuple):
    """A table whose first column is text and whose others are numbers."""

    names: list[str]
    rows: list[list[str]]
    hidden: int


def value_name(algorithm: str) -> str:
    return MEASURES[algorithm].value_name


def spell_number(value: float) -> str:
    return f"{value:,.2f}" if abs(value) >= 1 or value == 0 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spell_items(items: Iterable[str], labels: Mapping[str, str], ranges: Iterable[str] | None = None) -> str:
    names = [f"{labels[item]} ({item})" if labels.get(item, item) != item else item for item in items]
    if ranges is not None:
        names = list(map("{} \u00d7{}".format, names, ranges))
    if len(names) > _ITEMS_SHOWN + 1:
        names[_ITEMS_SHOWN:] = [f"{len(names) - _ITEMS_SHOWN:,} more"]
    return " + ".join(names)


def spell_pattern(
    items: Iterable[str], quantities: Iterable[tuple[int, int]] | None, labels: Mapping[str, str]
) -> str:
    ranges = [f"{low}-{high}" if high > low else str(low) for low, high in quantities or ()]
    return spell_items(items, labels, ranges or None)


def summary(result: ResultData) -> str:
    """One line on what was mined."""
    facts = [f"{counted(len(result), 'pattern')} in {counted(result.transactions, 'transaction')}"]
    if result.key is not None:
        facts.insert(0, f"key {result.key}")
    if result.start_time is not None and result.end_time is not None:
        times = (datetime.fromtimestamp(time, UTC) for time in (result.start_time, result.end_time))
        facts.append("{:%Y-%m-%d %H:%M} to {:%Y-%m-%d %H:%M}".format(*times))
    facts.append(f"total {spell_number(result.total)}")
    if result.threshold is not None:
        facts.append(f"threshold {spell_number(result.threshold)}")
    if result.cut_by:
        facts.append(f"cut by {result.cut_by}")
    return f"{result.algorithm}: {', '.join(facts)}"


def pattern_listing(result: ResultData, rows: int) -> Listing:
    shown = [
        [
            spell_pattern(row["items"], row.get("quantities"), result.labels),
            spell_number(row["value"]),
            f"{row['count']:,}",
        ]
        for row in _first(rows, result.columns())
    ]
    return Listing(["pattern", value_name(result.algorithm), "count"], shown, len(result) - len(shown))


def rule_listing(result: ResultData, rows: int) -> Listing:
    shown = [
        [
            " → ".join(spell_items(row[side], result.labels) for side in ("antecedent", "consequent")),
            spell_number(row["value"]),
            f"{row['confidence']:.1%}",
            f"{row['lift']:,.2f}",
        ]
        for row in _first(rows, result.rules.columns() if result.rules else {})
    ]
    names = ["rule", value_name(result.algorithm), "confidence", "lift"]
    return Listing(names, shown, len(result.rules or ()) - len(shown))


def _first(rows: int, columns: Columns) -> list[dict[str, Any]]:
    """So many rows, or all for 0."""
    cells = [column[: rows or None].tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def rests_on_single_transactions(result: ResultData) -> bool:
    """Whether the top patterns are mostly those of one basket, in a window where that is no news."""
    top = result.counts[:10]
    return result.transactions >= 20 and len(top) > 1 and 2 * int((top == 1).sum()) >= len(top)


def skipped(late: int, duplicates: int) -> list[str]:
    """Remarks on the transactions that a miner left out."""
    remarks = {
        f"Skipped {late:,} of the transactions: they came after their batch had left the window.": late,
        f"Skipped {duplicates:,} of the events: they repeat an earlier one's id and content.": duplicates,
    }
    return [remark for remark, count in remarks.items() if count]
