"""A result in SPMF's text form: a pattern or a rule on each line. The form has no place for other columns."""

import numpy as np

from tidemine.common.arrays import Array, Floats
from tidemine.measures import MEASURES
from tidemine.model.columns import ListColumn
from tidemine.model.result_data import ResultData, RuleData
from tidemine.output.records import Records, TokenList, by_kind


def pattern_records(result: ResultData) -> Records:
    lists, _ = by_kind(result.columns())
    tag, values = f"#{MEASURES[result.algorithm].spmf_tag}: ".encode(), [_whole_if_all_are(result.values)]
    if "quantities" not in lists:
        return Records([TokenList.of(lists["items"], _name)], values, [b"", b" " + tag, b"\n"], b" ")
    # An item and its range are two tokens with nothing between them, so the range brings the space.
    names, ranges = lists["items"].mapped(lambda item: b"(" + _name(item)), lists["quantities"].mapped(_range)
    codes = np.column_stack([names.codes, ranges.codes + len(names.values)]).ravel()
    pairs = ListColumn(2 * names.offsets, codes, names.values + ranges.values)
    return Records([TokenList.of(pairs, bytes)], values, [b"", tag, b"\n"], b"")


def rule_records(rules: RuleData) -> Records:
    sides = [TokenList.of(side, _name) for side in by_kind(rules.columns())[0].values()]
    numbers = [_whole_if_all_are(rules.values), rules.confidences, rules.lifts]
    return Records(sides, numbers, [b"", b" ==> ", b" #SUP: ", b" #CONF: ", b" #LIFT: ", b"\n"], b" ")


def _name(item: str) -> bytes:
    """The form has no quoting, so blanks in a name become underscores."""
    return ("_".join(item.split()) or "_").encode()


def _range(ends: tuple[int, int]) -> bytes:
    return b",%d,%d) " % ends if ends[1] > ends[0] else b",%d) " % ends[0]


def _whole_if_all_are(values: Floats) -> Array:
    if len(values) and values[0].is_integer() and values[-1].is_integer():
        whole = values.astype(np.int64)
        if np.array_equal(whole, values):
            return whole
    return values
