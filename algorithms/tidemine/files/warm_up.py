"""Compiles the kernels that read and write text, or loads them from the cache."""

from tidemine.encoding import from_json, json_patterns
from tidemine.files.source import Source
from tidemine.files.spmf import read_spmf


def warm_up_writing() -> None:
    json_patterns(from_json({"algorithm": "hui", "patterns": [{"items": ["a"], "value": 1, "count": 1}]}))


def warm_up_reading() -> None:
    read_spmf(Source("", b"a:1:1\n"), "utilities", threads=1)
