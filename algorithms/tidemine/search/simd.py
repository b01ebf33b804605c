"""SIMD: eight doubles as one value, and the bit operations that Numba lacks.

Dense projections have few rows, where a loop that the compiler vectorises spends most of its time
getting in and out. These operations are whole vector instructions on any processor that LLVM knows.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from tidemine.search.memory import element_address

LANES = 8
_REALS = ir.VectorType(ir.DoubleType(), LANES)
_MASKS = ir.VectorType(ir.IntType(64), LANES)
_ZEROS = ir.Constant(_REALS, [0.0] * LANES)


class Vector(types.Type):  # type: ignore[misc]
    """Numba's type for `LANES` doubles."""


_VECTOR = Vector("Vector")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REALS))


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a compiled function of one that takes LLVM's builder and the arguments."""

    def compiled(emit: Callable[..., Any]) -> Any:
        def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return emit(builder, *arguments)

        typers: list[Callable[..., Any]] = [
            lambda _: (signature, build),
            lambda _, a: (signature, build),
            lambda _, a, b: (signature, build),
            lambda _, a, b, c: (signature, build),
            lambda _, a, b, c, d: (signature, build),
        ]
        return intrinsic(typers[len(signature.args)])

    return compiled


def _pointer(builder: Any, address: Any, row: Any, kind: Any) -> Any:
    start = element_address(cpu_target.target_context, builder, address, row, 8, 8 * LANES)
    return builder.inttoptr(start, kind.as_pointer())


def _call(builder: Any, name: str, returns: Any, *arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags)


@_instruction(_VECTOR())
def zeros(builder: Any) -> Any:
    return _ZEROS


@_instruction(_VECTOR(types.int64, types.int64))
def load(builder: Any, address: Any, row: Any) -> Any:
    return builder.load(_pointer(builder, address, row, _REALS), align=8, typ=_REALS)


@_instruction(types.void(types.int64, types.int64, _VECTOR))
def store(builder: Any, address: Any, row: Any, vector: Any) -> None:
    builder.store(vector, _pointer(builder, address, row, _REALS), align=8)


@_instruction(_VECTOR(types.int64, types.int64, types.int64, _VECTOR))
def where_held(builder: Any, masks: Any, row: Any, bits: Any, vector: Any) -> Any:
    """`vector` in the rows whose masks have all of `bits`, and 0 in the others."""
    first = builder.insert_element(ir.Constant(_MASKS, None), bits, ir.IntType(32)(0))
    wanted = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
    held = builder.and_(builder.load(_pointer(builder, masks, row, _MASKS), align=8, typ=_MASKS), wanted)
    return builder.select(builder.icmp_unsigned("==", held, wanted), vector, _ZEROS)


@_instruction(_VECTOR(_VECTOR))
def positive(builder: Any, vector: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", vector, _ZEROS), vector, _ZEROS)


@_instruction(_VECTOR(_VECTOR))
def negative(builder: Any, vector: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", vector, _ZEROS), vector, _ZEROS)


@_instruction(types.float64(_VECTOR))
def total(builder: Any, vector: Any) -> Any:
    name, double = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()
    return _call(builder, name, double, double(-0.0), vector, fastmath=("reassoc",))


@_instruction(_VECTOR(_VECTOR, _VECTOR))
def _either(builder: Any, one: Any, other: Any) -> Any:
    return builder.bitcast(builder.or_(builder.bitcast(one, _MASKS), builder.bitcast(other, _MASKS)), _REALS)


@_instruction(types.int64(_VECTOR))
def any_bits(builder: Any, vector: Any) -> Any:
    """The bits that any lane has set. With `|=`, this treats lanes as words."""
    name = f"llvm.vector.reduce.or.v{LANES}i64"
    return _call(builder, name, ir.IntType(64), builder.bitcast(vector, _MASKS))


@_instruction(types.int64(types.int64))
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.int64(types.int64))
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@_instruction(types.void(types.int64))
def prefetch(builder: Any, address: Any) -> None:
    """Start fetching what a later step will read. Any address is safe."""
    word = ir.IntType(32)
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, word(0), word(3), word(1))


def _define(operation: Any, apply: Any) -> None:
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _VECTOR else None)


_add = _instruction(_VECTOR(_VECTOR, _VECTOR))(lambda builder, a, b: builder.fadd(a, b))
_define(operator.add, _add)
_define(operator.iadd, _add)
_define(operator.mul, _instruction(_VECTOR(_VECTOR, _VECTOR))(lambda builder, a, b: builder.fmul(a, b)))
_define(operator.ior, _either)
_define(operator.or_, _either)
