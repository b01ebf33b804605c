"""A kernel's stamp: a hash of everything that goes into its machine code.

Numba's own cache watches only the kernel's file, so it misses a change in an inlined function or an
imported constant. The stamp follows the names that the loaded code uses, and ignores paths and times.
"""

import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

_LIBRARIES = ("numpy", "numba", "llvmlite")
"""Their versions stand for their code."""


def stamp(*roots: Any) -> str:
    """Hash functions, constants and Numba types, with all that they refer to."""
    parts = _describe(roots, {})
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _describe(value: Any, seen: dict[Any, int]) -> Iterator[str]:
    if isinstance(value, tuple | list):
        yield f"{getattr(value, '_fields', '')}{len(value)}"
        for member in value:
            yield from _describe(member, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{value.tobytes().hex()}"
    elif isinstance(value, frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, types.BaseTuple):
        yield from _describe((getattr(value, "instance_class", None), value.types), seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()}{value.co_names}{value.co_varnames}"
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, FunctionType):
        yield from _describe_function(value, seen)
    elif isinstance(value, Dispatcher):
        yield repr(sorted(value.targetoptions.items()))
        yield from _describe_function(value.py_func, seen)
    elif isinstance(value, _Intrinsic):
        # The types and operators that an intrinsic relies on are registered beside it, not named by it.
        yield from _describe((Path(inspect.getfile(value._defn)), value._defn), seen)
    elif isinstance(value, Path):
        if value not in seen:
            seen[value] = len(seen)
            yield value.read_text("utf-8")
    elif isinstance(value, type | ModuleType):
        yield f"{getattr(value, '__module__', '')}.{value.__name__}{getattr(value, '_fields', '')}"
    else:
        text = repr(value)
        yield type(value).__name__ if " at 0x" in text else text


def _describe_function(function: FunctionType, seen: dict[Any, int]) -> Iterator[str]:
    if function in seen or function.__module__.partition(".")[0] in _LIBRARIES:
        yield f"{function.__name__}{seen.get(function)}"
        return
    seen[function] = len(seen)
    yield function.__module__  # Loading the machine code imports it.
    names = list(_names(function.__code__))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in [value for value in used if isinstance(value, ModuleType)]:
        if module.__name__.partition(".")[0] not in _LIBRARIES:
            used += [vars(module)[name] for name in names if name in vars(module)]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe((function.__code__, function.__defaults__, used, cells), seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
