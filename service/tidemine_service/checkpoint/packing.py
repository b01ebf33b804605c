"""A document of arrays: the length of a JSON header, the header, then each array's bytes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from tidemine.common.arrays import Array, Ints, offsets_of

_WHOLE_TYPES = ("|i1", "<i2", "<i4", "<i8")


def _narrowed(array: Array) -> Array:
    if array.dtype.kind == "f":
        return np.ascontiguousarray(array, "<f8")
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    fitting = (name for name in _WHOLE_TYPES if np.iinfo(name).min <= low and high <= np.iinfo(name).max)
    return np.ascontiguousarray(array, next(fitting))


def pack(fields: Mapping[str, Any], arrays: Mapping[str, Array | None]) -> bytes:
    stored = {name: _narrowed(array.ravel()) for name, array in arrays.items() if array is not None}
    layout = [(name, array.dtype.str, len(array)) for name, array in stored.items()]
    header = orjson.dumps({**fields, "arrays": layout})
    return b"".join([len(header).to_bytes(4, "little"), header, *(array.data for array in stored.values())])


def require(condition: Any) -> None:
    if not condition:
        raise ValueError


class Packed:
    """A document that `pack` made. Kernels trust their arrays, so each is checked as it is taken out."""

    def __init__(self, document: bytes) -> None:
        start = 4 + int.from_bytes(document[:4], "little")
        self.fields = orjson.loads(document[4:start])
        self._arrays: dict[str, Array] = {}
        for name, kind, length in self.fields["arrays"]:
            require(kind in (*_WHOLE_TYPES, "<f8") and length >= 0)
            self._arrays[name] = np.frombuffer(document, kind, length, start)
            start += self._arrays[name].nbytes
        require(start == len(document))

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def array(self, name: str, kind: Any, length: int | None = None, within: Any = None) -> Array:
        """A copy of one array. `within` is the least and the greatest value that it may hold."""
        array = self._arrays[name]
        require((array.dtype.kind == "f") == (kind is np.float64) and length in (None, len(array)))
        if within is not None and len(array):
            require(within[0] <= array.min().item() and array.max().item() <= within[1])
        return array.astype(kind)

    def optional(self, name: str, kind: Any, length: int, within: Any = None) -> Array | None:
        return self.array(name, kind, length, within) if name in self else None

    def ragged(self) -> tuple[list[str], Ints, Array]:
        """The item names, and the offsets and codes of rows of items."""
        items = self.fields["items"]
        require(isinstance(items, list) and set(map(type, items)) <= {str} and len(set(items)) == len(items))
        codes = self.array("codes", np.int32, within=(0, len(items) - 1))
        offsets = offsets_of(self.array("lengths", np.int64, within=(0, len(codes))))
        require(offsets[-1] == len(codes))
        return items, offsets, codes
