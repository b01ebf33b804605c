"""Keeps the kernels' machine code on disk, in files named by their stamp and their processor.

A name is never reused for other code, so installs can share a folder, and reading one needs no right to
write to it. This uses Numba's private API, which is why pyproject.toml caps its version.
"""

import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from tidemine.common.stamps import stamp

_FILE_FORMAT = 2
_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"


def portable_processors(features: str | None = None) -> list[str]:
    """LLVM's names for the processor families whose code runs here, fastest first."""
    present = set((features or llvmlite.binding.get_host_cpu_features().flatten()).split(","))
    return ["x86-64-v3"] * all(f"+{name}" in present for name in _X86_64_V3.split()) + ["generic"]


def _loaded(context: Any, symbols: list[str], library: Any, *rest: Any) -> Any:
    """Parsing the bitcode is most of the time to load a kernel, and only compiling a caller needs it."""
    name, kind, (machine_code, bitcode) = library
    context.codegen()._engine._defined_symbols.update(symbols)
    no_bitcode = llvmlite.binding.parse_assembly("").as_bitcode()
    compiled = CompileResult._rebuild(context, (name, kind, (machine_code, no_bitcode)), *rest)
    compiled.library._get_module_for_linking = cache(lambda: llvmlite.binding.parse_bitcode(bitcode))
    return compiled


class KernelCache(NullCache):  # type: ignore[misc]
    """The cache of one kernel. Numba calls it for each new signature."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._function: Callable[..., Any] = dispatcher.py_func

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load the code for this very processor, or else for its family, as an image holds it."""
        rtsys.initialize(context)  # Numba's own cache imports all that it can compile, which is slow.
        triple, _, features = own = context.codegen().magic_tuple()
        targets = [own]
        if config.CPU_NAME is None:
            targets += [(triple, family, "") for family in portable_processors(features)]
        for name in self._file_names(signature, targets):
            for folder in self._folders():
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    return _loaded(context, *pickle.loads((folder / name).read_bytes()))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write to the first folder that allows it. With none, each process compiles for itself."""
        if compiled.library.has_dynamic_globals:  # The code holds addresses of this process.
            return
        (name,) = self._file_names(signature, [compiled.codegen.magic_tuple()])
        module = compiled.library._get_module_for_linking()
        symbols = [
            one.name for one in (*module.functions, *module.global_variables) if not one.is_declaration
        ]
        content = serialize.dumps((symbols, *compiled._reduce()))
        for folder in self._folders():
            partial = folder / f"{name}.{uuid.uuid4().hex}"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(content)
                partial.replace(folder / name)
                return
            except OSError:
                with suppress(OSError):
                    partial.unlink()

    def _file_names(self, signature: Any, targets: list[tuple[str, str, str]]) -> list[str]:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
        code = stamp(self._dispatcher, signature, versions, config.BOUNDSCHECK, _FILE_FORMAT)
        kernel = f"{self._function.__module__}.{self._function.__name__}"
        return [f"{kernel}-{stamp(code, target)}.nbc" for target in targets]

    def _folders(self) -> list[Path]:
        if config.CACHE_DIR:
            return [Path(config.CACHE_DIR)]
        beside = Path(self._function.__code__.co_filename).parent / "__pycache__"
        return [beside, Path(user_cache_dir("numba", False))]
