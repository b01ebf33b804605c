"""How this package asks Numba to compile a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from tidemine.common.kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first call, keep the machine code on disk, and run without the interpreter lock."""
    return _cached(function, nogil=True)


def brief_kernel(function: _Function) -> _Function:
    """As `kernel`, but it keeps the lock: winning that back from a busy thread takes up to 5 ms."""
    return _cached(function, nogil=False)


def _cached(function: _Function, nogil: bool) -> _Function:
    compiled = numba.njit(nogil=nogil, error_model="numpy")(function)
    if numba.extending.is_jitted(compiled):  # It is not with NUMBA_DISABLE_JIT.
        compiled._cache = KernelCache(compiled)
    return cast(_Function, compiled)


def step(function: _Function) -> _Function:
    """A part of a kernel that allocates nothing, so it can skip the reference counts on its arrays."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(_Function, numba.njit(error_model="numpy", **options)(function))
