"""Compiles the kernels that read text, or loads them from the cache."""

from tidemine.files.source import Source
from tidemine.files.spmf import read_spmf


def warm_up_reading() -> None:
    read_spmf(Source("", b"a:1:1\n"), "utilities", threads=1)
