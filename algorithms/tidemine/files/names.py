"""The names of items and keys: one Unicode form, near twins, and finding the item that a user means."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tidemine.common.interning import intern
from tidemine.errors import SettingError, option
from tidemine.files.options import Report
from tidemine.model.transactions import Transactions


def composed(name: str) -> str:
    """The form NFC, in which an é that macOS wrote as e and an accent is one character."""
    return unicodedata.normalize("NFC", name)


def with_composed_names(transactions: Transactions) -> Transactions:
    if not unicodedata.is_normalized("NFC", " ".join(transactions.items)):
        items, merged = intern(transactions.items, composed)
        labels = {composed(item): label for item, label in transactions.labels.items()}
        transactions = replace(transactions, items=items, codes=merged[transactions.codes], labels=labels)
    if not unicodedata.is_normalized("NFC", " ".join(_keys(transactions))):
        assert transactions.keys is not None
        keys, codes = intern(transactions.keys, lambda key: key and composed(key))
        transactions = replace(transactions, keys=np.array(keys, object)[codes])
    return transactions


def _keys(transactions: Transactions) -> list[str]:
    keys = [] if transactions.keys is None else transactions.keys.tolist()
    return [key for key in dict.fromkeys(keys) if key is not None]


def _folded(name: str) -> str:
    return "".join(name.casefold().split())


def report_twins(transactions: Transactions, report: Report) -> None:
    """Names that differ only in case or blanks are often one thing, typed two ways."""
    for kind, names in (("items", transactions.items), ("keys", _keys(transactions))):
        # All at once first, since most files have no twins.
        joined = "\0".join(names)
        if joined.replace("\0", "").isdigit() or len(set(_folded(joined).split("\0"))) == len(names):
            continue
        seen: dict[str, str] = {}
        twins = [(first, name) for name in names if (first := seen.setdefault(_folded(name), name)) != name]
        if twins:
            more = f" (and {len(twins) - 1:,} more such pairs)" if len(twins) > 1 else ""
            report(
                f"{transactions.source}: the {kind} {twins[0][0]!r} and {twins[0][1]!r} differ only in "
                f"letter case or blanks, and count as two{more}"
            )


def nearest(wanted: str, known: Sequence[str]) -> str:
    """Advice that lists the names most like the wanted one."""
    folded, target = {_folded(name): name for name in known}, _folded(wanted)
    close = difflib.get_close_matches(target, folded, n=3) + [name for name in folded if target in name]
    if names := [repr(folded[name]) for name in dict.fromkeys(close)][:5]:
        return f"the nearest are {', '.join(names)}"
    return f"there are {', '.join(map(repr, known[:5])) or 'none'}" + (", ..." if len(known) > 5 else "")


def find_items(
    setting: str, names: Iterable[str], items: Collection[str], labels: Mapping[str, str], *, many: bool
) -> list[str]:
    """The items that these names mean. A name is an item, or else a label; `many` lets several share it."""
    found = []
    for name in map(composed, names):
        meant = [name] if name in items else [item for item, label in labels.items() if label == name]
        if not meant:
            advice = nearest(name, [*items, *labels.values()])
            raise SettingError(option(setting) + f": no item has the name or label {name!r}; {advice}")
        if len(meant) > 1 and not many:
            raise SettingError(
                option(setting) + f": {len(meant):,} items have the label {name!r}. "
                f"Name one of {', '.join(meant[:10])}"
            )
        found += meant
    return found
