"""PAMI's text forms: SPMF's, but with tabs between the items, so that a name may hold blanks."""

import re
from dataclasses import replace

from tidemine.errors import option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.source import Source
from tidemine.files.spmf import read_spmf
from tidemine.model.transactions import Transactions

_BLANK_IN_A_NAME = re.compile(rb" (?<=[^\s:] ) *+(?=[^\s:][^:\n]*:)")
_STAND_IN = "\x7f"


def read_pami(source: Source, options: ReadOptions, report: Report, threads: int | None) -> Transactions:
    """Utilities and probabilities are written alike, but only utilities must have a total."""
    data = _BLANK_IN_A_NAME.sub(lambda blanks: _STAND_IN.encode() * len(blanks[0]), source.data)
    has_totals = any(line.count(":") == 2 for line in source.head() if not line.startswith(("#", "%", "@")))
    found = read_spmf(
        Source(source.name, data if has_totals else data.replace(b":", b":0:")), "utilities", threads
    )
    found = replace(found, items=[item.replace(_STAND_IN, " ") for item in found.items])
    values = found.amounts
    assert values is not None
    are_shares = values.min() >= 0 and values.max() <= 1
    if has_totals and (options.format == "spmf" or not are_shares or not (values % 1).any()):
        return found
    if not are_shares:
        raise source.error(
            None, "its numbers have no total, as probabilities do, but are not all from 0 to 1"
        )
    advice = "; " + option("format", "spmf") + " reads them as utilities" if has_totals else ""
    report(f"{source.name}: its numbers are all from 0 to 1, and are read as probabilities" + advice)
    return replace(found, amounts=None, probabilities=values)
