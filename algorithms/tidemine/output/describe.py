"""Numbers, patterns and windows in words, for the terminal, the notebook and plots."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from tidemine.measures import MEASURES
from tidemine.model.result_data import ResultData
from tidemine.model.suggestion_data import SuggestionData

ITEMS_SHOWN = 12


def value_name(algorithm: str, utility: str = "utility") -> str:
    """`utility` is the word for it, such as profit, where that is known."""
    return MEASURES[algorithm].value_name.replace("utility", utility)


def spell_number(value: float) -> str:
    return f"{value:,.2f}" if abs(value) >= 1 or value == 0 else f"{value:.3g}"


def spell_share(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.00995 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def item_names(
    items: Iterable[str], labels: Mapping[str, str], quantities: Iterable[tuple[int, int]] | None = None
) -> list[str]:
    names = [f"{labels[item]} ({item})" if labels.get(item, item) != item else item for item in items]
    ranges = [f"{low}-{high}" if high > low else str(low) for low, high in quantities or ()]
    return list(map("{} \u00d7{}".format, names, ranges)) if ranges else names


def spell_items(
    items: Iterable[str], labels: Mapping[str, str], quantities: Iterable[tuple[int, int]] | None = None
) -> str:
    names = item_names(items, labels, quantities)
    if len(names) > ITEMS_SHOWN + 1:
        names[ITEMS_SHOWN:] = [f"{len(names) - ITEMS_SHOWN:,} more"]
    return " + ".join(names)


def headings(answer: ResultData | SuggestionData) -> list[str]:
    """A line on what was asked of which window, and for a comparison one more on each side."""
    key = [] if answer.key is None else [f"key {answer.key}"]
    if isinstance(answer, SuggestionData):
        basket = spell_items(answer.basket, answer.labels) or "an empty basket"
        return [", ".join([f"With {basket}", *key, f"from {counted(answer.transactions, 'transaction')}"])]
    cut = [f"cut by {answer.cut_by}"] if answer.cut_by else []
    if answer.before is not None:
        title = ", ".join([f"{answer.algorithm}: {counted(len(answer), 'pattern')} compared", *cut])
        others = ["the other keys"] if key and answer.before.key is None else key
        return [
            title,
            "now:    " + ", ".join([*key, *_window_facts(answer)]),
            "before: " + ", ".join([*others, *_window_facts(answer.before)]),
        ]
    size, *facts = _window_facts(answer)
    threshold = [] if answer.threshold is None else [f"threshold {spell_number(answer.threshold)}"]
    facts = [*key, f"{counted(len(answer), 'pattern')} in {size}", *facts, *threshold, *cut]
    return [f"{answer.algorithm}: {', '.join(facts)}"]


def _window_facts(result: ResultData) -> list[str]:
    facts = [counted(result.transactions, "transaction")]
    if result.start_time is not None and result.end_time is not None:
        times = (datetime.fromtimestamp(time, UTC) for time in (result.start_time, result.end_time))
        facts.append("{:%Y-%m-%d %H:%M} to {:%Y-%m-%d %H:%M}".format(*times))
    return [*facts, f"total {spell_number(result.total)}"]


def skipped(late: int, duplicates: int) -> list[str]:
    """Remarks on the transactions that a miner left out."""
    remarks = {
        f"Skipped {late:,} of the transactions: they came after their batch had left the window.": late,
        f"Skipped {duplicates:,} of the events: they repeat an earlier one's id and content.": duplicates,
    }
    return [remark for remark, count in remarks.items() if count]
