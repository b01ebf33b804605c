"""Typed views of plain addresses.

The search keeps its frames in arenas that NumPy allocates and Python keeps alive, and cuts blocks from
them. A frame names its blocks by address, so threads read each other's frames without copying, and a
new arena moves nothing. With NUMBA_BOUNDSCHECK=1, `checked` holds each access to its block.
"""

from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic

from tidemine.common.arrays import Array
from tidemine.common.compiled import step
from tidemine.search import checked
from tidemine.search.checked import IS_CHECKED

ALIGNMENT = 64
BLOCK_OVERHEAD = ALIGNMENT + IS_CHECKED * checked.OVERHEAD
"""The most that a block takes from an arena beyond its size."""


def as_block(array: Array) -> tuple[Array, int]:
    """The array to keep and use from now on, and its address for the kernels."""
    return checked.as_block(array) if IS_CHECKED else (array, array.ctypes.data)


def view_as(dtype: Any) -> Any:
    """A compiled function that takes an address and gives values of `dtype` to index."""
    if IS_CHECKED:
        return checked.view_as(from_dtype(np.dtype(dtype)))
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
            address, index = arguments
            start = element_address(context, builder, address, index, dtype.itemsize, dtype.itemsize)
            return builder.inttoptr(start, context.get_value_type(record))

        return record(types.int64, types.int64), build

    return intrinsic(typed)


def element_address(context: Any, builder: Any, address: Any, index: Any, stride: int, size: int) -> Any:
    """Emit the address of the `size` bytes at `address + index * stride`."""
    offset = builder.mul(index, index.type(stride))
    if IS_CHECKED:
        return checked.emit_check(context, builder, address, offset, size)
    return builder.add(address, offset)


ints = view_as(np.int32)
longs = view_as(np.int64)
reals = view_as(np.float64)


@step
def scratch(frame: Any, size: int) -> int:
    """A block of `size` bytes that lasts until the next `take` or `scratch`."""
    if IS_CHECKED:
        return checked.new_block(frame.free, size, frame.limit)
    return int(frame.free)


@step
def take(frame: Any, size: int) -> int:
    """A block of `size` bytes that lasts as long as the frame."""
    address = scratch(frame, size)
    frame.free += ((size + ALIGNMENT - 1) & -ALIGNMENT) + (BLOCK_OVERHEAD - ALIGNMENT)
    return address
