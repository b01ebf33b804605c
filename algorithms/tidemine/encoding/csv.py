"""A result as CSV that a spreadsheet opens without running anything."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tidemine.encoding.lists import item_list, range_list, rule_sides, used_items
from tidemine.encoding.records import Records, TokenList
from tidemine.result import Result, Rules

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def pattern_records(result: Result, tags: Mapping[str, Any]) -> tuple[list[str], Records]:
    """The column names and the rows. `tags` are columns with one value throughout."""
    result = used_items(result)
    lists = {"items": _guarded(item_list(result, []), result.items)}
    if result.labels:
        lists["labels"] = _guarded(
            item_list(result, []), [result.labels.get(item, item) for item in result.items]
        )
    if result.quantities is not None:
        lists["quantities"] = range_list(result, result.quantities, spell_range)
    return _records(tags, lists, {"value": result.values, "count": result.counts})


def rule_records(rules: Rules, tags: Mapping[str, Any]) -> tuple[list[str], Records]:
    antecedent, consequent = (_guarded(side, rules.items) for side in rule_sides(rules, []))
    numbers = {"value": rules.values, "confidence": rules.confidences, "lift": rules.lifts}
    return _records(tags, {"antecedent": antecedent, "consequent": consequent}, numbers)


def spell_range(low: int, high: int) -> str:
    """With dots, since a spreadsheet reads 1-2 as a date."""
    return f"{low}..{high}" if high > low else str(low)


def _records(
    tags: Mapping[str, Any], lists: dict[str, TokenList], numbers: dict[str, Any]
) -> tuple[list[str], Records]:
    cells = [
        b'"%b",' % _quoted(_inert(tag)) if isinstance(tag, str) else b"," if tag is None else b"%d," % tag
        for tag in tags.values()
    ]
    texts = [b"".join(cells) + b'"', *[b'","'] * (len(lists) - 1), b'",', *[b","] * (len(numbers) - 1), b"\n"]
    return [*tags, *lists, *numbers], Records(list(lists.values()), list(numbers.values()), texts, b" | ")


def _inert(text: str) -> str:
    return "'" + text if text[:1] in "\t\r\n" or text.lstrip().startswith(_FORMULA_STARTS) else text


def _quoted(text: str) -> bytes:
    return text.replace('"', '""').encode()


def _guarded(part: TokenList, names: list[str]) -> TokenList:
    """The list with these names as tokens, and an apostrophe where a cell would start as a formula."""
    inert = list(map(_inert, names))
    if inert == names:
        return part._replace(tokens=list(map(_quoted, names)))
    codes = np.array(part.codes)
    codes[part.starts] += len(names)
    return part._replace(tokens=list(map(_quoted, names + inert)), codes=codes)
