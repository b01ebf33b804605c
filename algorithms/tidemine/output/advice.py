"""What to tell people under an answer: why it is empty or misleading, and what to try."""

import numpy as np

from tidemine.errors import Message, option
from tidemine.model.result_data import ResultData
from tidemine.model.suggestion_data import SuggestionData
from tidemine.output.describe import counted, spell_items
from tidemine.output.listings import movers

_FEW_TRANSACTIONS = 2000
_LOW_COUNT = 10
_TOP = 20
_COARSER = Message.of("a {} with a {} such as category", option("catalogue"), option("level"))


def advice(answer: ResultData | SuggestionData) -> list[str]:
    if isinstance(answer, SuggestionData):
        return _on_suggestions(answer)
    if answer.before is not None:
        return _on_comparison(answer)
    if not len(answer):
        return [_on_nothing(answer)] if answer.transactions and answer.complete else []
    remarks = []
    if answer.rules is not None and not len(answer.rules):
        remarks.append(answer.rules.remark or "No rule reaches " + option("min_confidence") + ".")
    if rests_on_single_transactions(answer):
        remarks.append(
            "The top patterns come from a single transaction. For ones that recur, try "
            + option("min_count", 5)
            + "."
        )
    elif "shares" in answer.extra and answer.transactions >= _FEW_TRANSACTIONS:
        rare = (np.flatnonzero(answer.counts[:_TOP] < _LOW_COUNT) + 1).tolist()
        if rare:
            remarks.append(
                f"Fewer than {_LOW_COUNT} transactions are behind row {', '.join(map(str, rare))}. "
                "For bundles that recur, try " + option("min_count", 2 * _LOW_COUNT) + "."
            )
    return remarks


def rests_on_single_transactions(result: ResultData) -> bool:
    """Whether the top patterns are mostly those of one basket, in a window too large to expect that."""
    top = result.counts[:10]
    return result.transactions >= 20 and len(top) > 1 and 2 * int((top == 1).sum()) >= len(top)


def filling_item(result: ResultData) -> str | None:
    """A sentence on the item that is in most of the top patterns, if there is one."""
    rows = min(len(result), _TOP)
    if rows < _TOP // 2 or result.transactions < 100:
        return None
    holders = np.bincount(result.codes[: result.offsets[rows]])
    if 2 * holders.max() <= rows:
        return None
    item = spell_items([result.items[holders.argmax()]], result.labels)
    return f"{item} is in {holders.max()} of the top {rows} patterns."


def _on_nothing(result: ResultData) -> str:
    if "affinity" not in result.extra:
        return "No pattern qualifies. Try a lower threshold, fewer filters, or " + option("top_k") + "."
    transactions = counted(result.transactions, "transaction")
    if result.transactions < _FEW_TRANSACTIONS:
        return (
            f"Too little data: in {transactions}, no items meet more often than chance would explain. "
            "Try a longer span (a few thousand transactions), or " + _COARSER + "."
        )
    return Message.of(
        "No pattern of {} is far enough beyond chance. Try a lower {} (1.2 suits baskets of two or three "
        "items), fewer filters, more data, or {}.",
        transactions,
        option("min_affinity"),
        _COARSER,
    )


def _on_comparison(result: ResultData) -> list[str]:
    moved = sum(map(len, movers(result).values()))
    if not moved:
        return [
            "Nothing rose or fell by more than chance would explain. Try longer sides, or " + _COARSER + "."
        ]
    return [
        "change allows for the totals. baskets and before are the shares of transactions that hold it.",
        f"{counted(len(result) - moved, 'other row')} moved no more than chance would explain.",
    ]


def _on_suggestions(answer: SuggestionData) -> list[str]:
    remarks: list[str] = []
    if answer.unknown:
        remarks.append(f"Passed over what the window does not hold: {spell_items(answer.unknown, {})}.")
    if not answer.rows and answer.by == "gain":
        remarks.append(
            Message.of(
                "Nothing is linked to this basket beyond chance. Try {} for the likeliest items, a lower {}, "
                "or more data.",
                option("by", "chance"),
                option("min_affinity"),
            )
        )
    elif not answer.rows:
        remarks.append("The window has no transaction with another item to offer.")
    return remarks
