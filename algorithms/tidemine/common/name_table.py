"""Gives codes to the names in some bytes, from inside a kernel, with no Python object for each."""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bytes, Codes, Ints
from tidemine.common.compiled import step

LONG = np.uint64(1 << 63)
"""Set in the key of a name of eight bytes or more, which is a hash."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SPACE = ord(" ")


class Names(NamedTuple):
    """A hash table of the names met so far. A name under eight bytes is its own key."""

    slots: Codes
    """One more than a name's code; 0 where free."""
    keys: Array
    text: Bytes
    """The names in order of code, each followed by a space."""
    starts: Ints
    used: Ints


def no_names(room: int, size: int) -> Names:
    """A table for `room` names, a power of two, that take `size` bytes with their spaces."""
    slots, keys, text = np.zeros(4 * room, np.int32), np.empty(room, np.uint64), np.empty(size, np.uint8)
    return Names(slots, keys, text, np.zeros(room + 1, np.int64), np.zeros(1, np.int64))


@step
def first_bytes(word: np.uint64, length: int) -> np.uint64:
    return word & ((np.uint64(1) << np.uint64(8 * length)) - np.uint64(1))


@step
def mixed(key: np.uint64, word: np.uint64) -> np.uint64:
    """The hash of a long name, with one more word."""
    key = (key ^ word) * _MIXER
    return key ^ (key >> np.uint64(29))


@step
def _is_same(text: Bytes, start: int, end: int, names: Names, code: int) -> bool:
    other = names.starts[code]
    same = names.starts[code + 1] - other - 1 == end - start
    offset = 0
    while same and start + offset < end:
        same = text[start + offset] == names.text[other + offset]
        offset += 1
    return bool(same)


@step
def code_of(text: Bytes, start: int, end: int, key: np.uint64, names: Names) -> int:
    """The name's code, which is new if the name is; -1 if there is no room for it."""
    mask = np.uint64(len(names.slots) - 1)
    slot = (((key ^ (key >> np.uint64(31))) * _MIXER) >> np.uint64(33)) & mask
    while names.slots[slot]:
        code = np.uint32(names.slots[slot] - 1)
        if names.keys[code] == key and (key < LONG or _is_same(text, start, end, names, int(code))):
            return int(code)
        slot = (slot + np.uint64(1)) & mask
    new = int(names.used[0])
    if new == len(names.keys):
        return -1
    names.used[0] = names.slots[slot] = new + 1
    names.keys[new] = key
    first = names.starts[new]
    for offset in range(end - start):
        names.text[first + offset] = text[start + offset]
    names.text[first + end - start] = _SPACE
    names.starts[new + 1] = first + end - start + 1
    return new
