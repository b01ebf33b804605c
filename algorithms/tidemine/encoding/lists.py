"""The lists of tokens that a result's records are made of."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.encoding.records import TokenList
from tidemine.result import Result, Rules
from tidemine.windows.rows import without_unused

_DENSE_RANGES = 1 << 12
_CODES_FOR_A_NAME = 200
"""Renumbering this many codes costs about as much as spelling one name."""


def item_list(result: Result, tokens: Sequence[bytes]) -> TokenList:
    return TokenList(tokens, result.codes, result.offsets[:-1], result.offsets[1:])


def rule_sides(rules: Rules, tokens: Sequence[bytes]) -> list[TokenList]:
    return [
        TokenList(tokens, rules.codes, rules.offsets[side:-1:2], rules.offsets[side + 1 :: 2])
        for side in (0, 1)
    ]


def range_list(result: Result, quantities: Ints, spell: Callable[[int, int], str]) -> TokenList:
    """Each item's range of quantities, as `spell` writes it."""
    lows, widths = quantities[:, 0].astype(np.int64), quantities[:, 1] - quantities[:, 0]
    stride = int(widths.max(initial=0)) + 1
    codes = lows * stride + widths
    if (most := int(codes.max(initial=0))) < min(len(codes), _DENSE_RANGES):
        distinct = np.arange(most + 1)
    else:
        distinct, codes = np.unique(codes, return_inverse=True)
    tokens = [spell(key // stride, key // stride + key % stride).encode() for key in distinct.tolist()]
    return item_list(result, tokens)._replace(codes=codes.astype(np.int32))


def used_items(result: Result) -> Result:
    """The same patterns without the names that none holds, if those would be most of the work."""
    if len(result.items) <= max(len(result.codes) // _CODES_FOR_A_NAME, 64):
        return result
    items, codes = without_unused(result.items, result.codes)
    return replace(result, items=items, codes=codes)
