"""A result in SPMF's text form: a pattern or a rule on each line."""

import numpy as np

from tidemine.common.arrays import Array, Floats
from tidemine.encoding.lists import item_list, range_list, rule_sides, used_items
from tidemine.encoding.records import Records, TokenList
from tidemine.result import Result, Rules

_TAGS = {"shau": b" #AUTIL: ", "uds-fim": b" #SUP: "}


def pattern_records(result: Result) -> Records:
    result = used_items(result)
    names = _names(result.items)
    texts = [b"", _TAGS.get(result.algorithm, b" #UTIL: "), b"\n"]
    if result.quantities is None:
        return Records([item_list(result, names)], [_whole_if_all_are(result.values)], texts, b" ")
    # An item and its range are two tokens with nothing between them, so the range brings the space.
    ranges = range_list(
        result, result.quantities, lambda low, high: f",{low},{high}) " if high > low else f",{low}) "
    )
    codes = np.column_stack([result.codes, ranges.codes + len(names)]).ravel()
    pairs = TokenList(
        [*(b"(" + name for name in names), *ranges.tokens], codes, 2 * ranges.starts, 2 * ranges.ends
    )
    return Records([pairs], [_whole_if_all_are(result.values)], [b"", b"#UTIL: ", b"\n"], b"")


def rule_records(rules: Rules) -> Records:
    numbers = [_whole_if_all_are(rules.values), rules.confidences, rules.lifts]
    texts = [b"", b" ==> ", b" #SUP: ", b" #CONF: ", b" #LIFT: ", b"\n"]
    return Records(rule_sides(rules, _names(rules.items)), numbers, texts, b" ")


def _names(items: list[str]) -> list[bytes]:
    """The form has no quoting, so blanks in a name become underscores."""
    return [("_".join(item.split()) or "_").encode() for item in items]


def _whole_if_all_are(values: Floats) -> Array:
    if len(values) and values[0].is_integer() and values[-1].is_integer():
        whole = values.astype(np.int64)
        if np.array_equal(whole, values):
            return whole
    return values
