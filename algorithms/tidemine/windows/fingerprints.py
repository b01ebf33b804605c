"""Three 64-bit hashes of each event that has an id, which are the same in any process.

- The fingerprint covers the key, the id, the event's own time and its lines in any order.
- The id hash covers the key and the id.
- The handle covers what an event shares with its revisions, under the rule for ids that its lowest bits name.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.model.transactions import ADD, ID_RULES, SEPARATE, VOID, Transactions

_NONE = np.empty(0)
_NO_ACTIONS = np.empty(0, np.int8)
_NO_TEXT = -1
TIMED, UNIQUE, REPEAT = 1, 2, 3
RULE_BITS = 3
_Hashes = tuple[Ints, Ints, Ints]
_KNOWN: WeakKeyDictionary[Transactions, _Hashes] = WeakKeyDictionary()
"""All of a service's miners are offered the same transactions, which are hashed once."""


def rule_of(transactions: Transactions) -> int:
    return 1 + ID_RULES.index(transactions.id_rule)


def hashes_of(transactions: Transactions, with_costs: bool) -> _Hashes | tuple[None, None, None]:
    """Fingerprints, id hashes and handles, each 0 for an event without an id. A void's fingerprint is 0."""
    if not transactions.are_events or transactions.ids is None:
        return None, None, None
    if with_costs and transactions.costs is not None:
        return _hashed(transactions, transactions.ids, transactions.costs)
    if transactions not in _KNOWN:
        _KNOWN[transactions] = _hashed(transactions, transactions.ids, _NONE)
    return _KNOWN[transactions]


def _hashed(transactions: Transactions, ids: Array, costs: Floats) -> _Hashes:
    stated = transactions.quantities, transactions.prices, transactions.amounts, transactions.probabilities
    quantities, prices, amounts, probabilities = (_NONE if column is None else column for column in stated)
    return _hash_events(
        _hashes(ids.tolist()),
        _hashes([] if transactions.keys is None else transactions.keys.tolist()),
        _NONE if transactions.times is None else transactions.times,
        transactions.offsets,
        _hashes(transactions.items)[transactions.codes],
        (quantities, prices, amounts, probabilities),
        costs,
        _NO_ACTIONS if transactions.actions is None else transactions.actions,
        rule_of(transactions),
    )


def _hashes(texts: list[Any]) -> Ints:
    try:
        joined, lengths = "".join(texts), np.fromiter(map(len, texts), np.int64, len(texts))
    except TypeError:  # Some are None.
        joined = "".join(filter(None, texts))
        lengths = np.array([_NO_TEXT if text is None else len(text) for text in texts], np.int64)
    return _hash_texts(np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.int32), lengths)


@step
def _mixed(state: int, word: int) -> int:
    bits = np.uint64(state ^ word) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits ^ (bits >> np.uint64(31))))


@step
def _bits(column: Floats, index: int, default: float) -> int:
    """The same for a number however it came about: stated or left out, 0 or -0, any NaN."""
    number = column[index] if len(column) else default
    return -1 if np.isnan(number) else int(np.float64(number + 0.0).view(np.int64))


@kernel
def _hash_texts(characters: Codes, lengths: Ints) -> Ints:
    hashes, start = np.zeros(len(lengths), np.int64), 0
    for index, length in enumerate(lengths):
        if length != _NO_TEXT:
            state = _mixed(0, length)
            for character in characters[start : start + length]:
                state = _mixed(state, character)
            hashes[index], start = state | 1, start + length
    return hashes


@kernel
def _hash_events(
    ids: Ints,
    keys: Ints,
    times: Floats,
    offsets: Ints,
    items: Ints,
    numbers: tuple[Array, ...],
    costs: Floats,
    actions: Array,
    rule: int,
) -> tuple[Ints, Ints, Ints]:
    fingerprints, id_hashes, handles = (
        np.zeros(len(ids), np.int64),
        np.zeros(len(ids), np.int64),
        np.zeros(len(ids), np.int64),
    )
    for row in range(len(ids)):
        if ids[row]:
            content = 0
            for line in range(offsets[row], offsets[row + 1]):
                state = items[line]
                for index, default in enumerate((1.0, np.nan, np.nan, 1.0)):
                    state = _mixed(state, _bits(numbers[index], line, default))
                if len(costs) and not np.isnan(costs[line]):
                    state = _mixed(state, _bits(costs, line, np.nan))
                content += state
            id_hash = _mixed(_mixed(0, ids[row]), keys[row] if len(keys) else 0)
            timed = _mixed(id_hash, _bits(times, row, np.nan))
            handle = fingerprint = _mixed(timed, content) or 1
            action = actions[row] if len(actions) else ADD
            if action != SEPARATE and rule == UNIQUE:
                handle = _mixed(id_hash, rule)
            elif action != SEPARATE and rule == TIMED and len(times) and not np.isnan(times[row]):
                handle = timed
            id_hashes[row], handles[row] = id_hash or 1, handle & ~RULE_BITS | rule
            fingerprints[row] = 0 if action == VOID else fingerprint
    return fingerprints, id_hashes, handles
