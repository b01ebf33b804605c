"""Typed views of plain addresses.

The search keeps its frames in blocks that NumPy allocates and Python keeps alive. A frame names its
parts by address, so threads share frames without copying, and a new block moves nothing.
"""

from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic

from tidemine.common.arrays import Array
from tidemine.common.compiled import step

ALIGNMENT = 64


def address_of(array: Array) -> int:
    return array.ctypes.data


def aligned(block: Array) -> int:
    """The first address in the block that starts a cache line."""
    return (address_of(block) + ALIGNMENT - 1) & -ALIGNMENT


def view_as(dtype: Any) -> Any:
    """A compiled function that takes an address and gives values of `dtype` to index."""
    pointer = types.CPointer(from_dtype(np.dtype(dtype)))

    def typed(_: Any, address: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer))

        return pointer(types.int64), build

    return intrinsic(typed)


def record_at(dtype: Any) -> Any:
    """A compiled function that takes an address and an index and gives that record, to read or change."""
    record = from_dtype(dtype)

    def typed(_: Any, address: Any, index: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            start, position = arguments
            offset = builder.mul(position, position.type(dtype.itemsize))
            return builder.inttoptr(builder.add(start, offset), context.get_value_type(record))

        return record(types.int64, types.int64), build

    return intrinsic(typed)


ints = view_as(np.int32)
longs = view_as(np.int64)
reals = view_as(np.float64)


@step
def take(frame: Any, size: int) -> int:
    """The address of `size` bytes from the frame's free space."""
    address: int = frame.free
    frame.free = address + ((size + ALIGNMENT - 1) & -ALIGNMENT)
    return address
