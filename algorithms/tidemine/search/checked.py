"""The checked mode, which NUMBA_BOUNDSCHECK=1 turns on: an access outside its block raises IndexError.

A block then has a header in front of it, with its size. The top 16 bits of an address, which no
processor uses, say where that header is, so they survive any offset within the block. An address with
none of them set is not checked: that of a block over 4 MB, or one taken straight from an array.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tidemine.common.arrays import Array
from tidemine.common.compiled import kernel, step

IS_CHECKED = bool(config.BOUNDSCHECK)
_HEADER = 64
OVERHEAD = 2 * _HEADER
_TAG_SHIFT = 48
_TAG_RANGE = _HEADER << 16
"""A tag is a header's address modulo this, in units of `_HEADER`."""
_WORD = ir.IntType(64)


def as_block(array: Array) -> tuple[Array, int]:
    """A copy of the array with a header in front, and its tagged address."""
    arena = np.empty(array.nbytes + OVERHEAD + _HEADER, np.uint8)
    start = arena.ctypes.data
    address = _new_block(start + -start % _HEADER, array.nbytes, start + len(arena))
    copy = np.ndarray(array.shape, array.dtype, arena, address % (1 << _TAG_SHIFT) - start)
    copy[...] = array
    return copy, address


@step
def new_block(header: int, size: int, limit: int) -> int:
    """Write a header at the free address, and give the tagged address of the `size` bytes after it."""
    if header + OVERHEAD + size > limit or size < 0:
        raise IndexError("the search took more from an arena than it had asked for")
    if header % _TAG_RANGE == 0:
        header += _HEADER
    _write(header, header)  # Tells a header from other bytes.
    _write(header + 8, size)
    tag = header % _TAG_RANGE // _HEADER if size < _TAG_RANGE - OVERHEAD else 0
    return tag << _TAG_SHIFT | header + _HEADER


@kernel
def _new_block(header: int, size: int, limit: int) -> int:
    return new_block(header, size, limit)


@intrinsic  # type: ignore[untyped-decorator]
def _write(_: Any, address: Any, word: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], _WORD.as_pointer()))

    return types.void(types.int64, types.int64), build


def emit_check(context: Any, builder: Any, address: Any, offset: Any, size: int) -> Any:
    """Emit the check of the `size` bytes at `address + offset`. Gives their plain address."""
    tag = builder.lshr(address, _WORD(_TAG_SHIFT))
    plain = builder.and_(address, _WORD((1 << _TAG_SHIFT) - 1))
    start = builder.add(plain, offset)
    with builder.if_then(builder.icmp_unsigned("!=", tag, _WORD(0))):
        distance = builder.and_(builder.sub(plain, builder.mul(tag, _WORD(_HEADER))), _WORD(_TAG_RANGE - 1))
        header = builder.sub(plain, distance)
        own_address, length = (
            builder.load(builder.inttoptr(builder.add(header, _WORD(at)), _WORD.as_pointer()), typ=_WORD)
            for at in (0, 8)
        )
        inside = builder.sub(start, builder.add(header, _WORD(_HEADER)))
        outside = builder.or_(
            builder.icmp_signed("<", inside, _WORD(0)),
            builder.icmp_signed(">", builder.add(inside, _WORD(size)), length),
        )
        with cgutils.if_unlikely(
            builder, builder.or_(outside, builder.icmp_signed("!=", own_address, header))
        ):
            context.call_conv.return_user_exc(builder, IndexError, ("the search reached outside a block",))
    return start


class View(types.Type):  # type: ignore[misc]
    """A tagged address that is indexed like a pointer."""

    def __init__(self, element: Any) -> None:
        super().__init__(f"View({element})")
        self.element = element


def view_as(element: Any) -> Any:
    view = View(element)
    return intrinsic(lambda _, address: (view(types.int64), lambda context, builder, _, values: values[0]))


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    view, index = signature.args[:2]
    size = view.element.bitwidth // 8
    offset = builder.mul(context.cast(builder, arguments[1], index, types.int64), _WORD(size))
    start = emit_check(context, builder, arguments[0], offset, size)
    return builder.inttoptr(start, context.get_value_type(view.element).as_pointer())


def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = context.get_value_type(signature.return_type)
    return builder.load(_element(context, builder, signature, arguments), typ=kind)


def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].element)
    builder.store(value, _element(context, builder, signature, arguments))


if IS_CHECKED:
    register_model(View)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD))
    type_callable(operator.getitem)(
        lambda _: lambda view, index: view.element if isinstance(view, View) else None
    )
    type_callable(operator.setitem)(
        lambda _: lambda view, index, value: types.none if isinstance(view, View) else None
    )
    lower_builtin(operator.getitem, View, types.Integer)(_get)
    lower_builtin(operator.setitem, View, types.Integer, types.Any)(_set)
