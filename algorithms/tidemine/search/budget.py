"""Counts the memory that a search holds, and stops it before it passes `max_megabytes`."""

import math
import threading
import weakref
from typing import Any

import numpy as np

from tidemine.common.arrays import Array
from tidemine.limits import SEARCH_MEGABYTES

_MEGABYTE = 1 << 20
_BYTES_FOR_A_PATTERN = 512


class OutOfTime(Exception):
    """Ends a search from inside a long step."""


class OutOfMemory(Exception):
    """Ends a search before it takes more memory than it may."""


class MemoryBudget:
    """The memory that one search may hold. A stated budget is strict.

    The default grows with the input, and with the number of patterns held. So a large window or result
    is no reason for a cut, but a few very long transactions can be.
    """

    def __init__(self, max_megabytes: float | None, input_bytes: int = 0) -> None:
        self._is_default = max_megabytes is None
        if max_megabytes is None:
            self._limit: float = SEARCH_MEGABYTES * _MEGABYTE + input_bytes
        else:
            self._limit = max_megabytes * _MEGABYTE or math.inf
        self._arrays: list[weakref.ref[Array]] = []
        self._reserved = self._ever_counted = 0
        self._lock = threading.Lock()

    def buffer_sizes(self, patterns: int, codes: int) -> tuple[int, int]:
        """At most these. Ordering a full buffer copies it before that is counted, so it must be small."""
        return int(min(patterns, self._limit / 4096)), int(min(codes, self._limit / 128))

    def empty(self, size: int, dtype: Any) -> Array:
        """A new array, which counts for as long as anything refers to it."""
        self.check(size * np.dtype(dtype).itemsize)
        array = np.empty(size, dtype)
        self.count(array)
        return array

    def count(self, *arrays: Array) -> None:
        with self._lock:
            self._arrays += map(weakref.ref, arrays)
            self._ever_counted += sum([array.nbytes for array in arrays])

    def reserve(self, size: int, patterns: int) -> None:
        """Set aside `size` bytes for the `patterns` that are held, in place of the last such amount."""
        self._reserved = size - self._is_default * _BYTES_FOR_A_PATTERN * patterns
        self.check(0)

    def check(self, more: int) -> None:
        if self._ever_counted + self._reserved + more <= self._limit:
            return
        with self._lock:
            living = [array for reference in self._arrays if (array := reference()) is not None]
            self._arrays = list(map(weakref.ref, living))
        if sum(array.nbytes for array in living) + self._reserved + more > self._limit:
            raise OutOfMemory
