"""Telling a file's form from what it holds, and handing it to that form's reader.

Each reader is imported when it is needed, so that a file of one form does not wait for another's libraries.
"""

import re
from functools import partial
from os import PathLike

from tidemine.errors import SettingError, option
from tidemine.files.names import report_twins, with_composed_names
from tidemine.files.options import EVENT_OPTIONS, ReadOptions, Report
from tidemine.files.sizes import check_lines
from tidemine.files.source import Source, load
from tidemine.model.transactions import Transactions

_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d++)?"
_UTILITIES = re.compile(rf"[^:,;\t|]*+:\s*+{_NUMBER}\s*+:[-+\d.eE\s:]*")
_PROBABILITIES = re.compile(rf"(?:[^\s(]++\({_NUMBER}\)\s*+)++")
_QUANTITIES = re.compile(rf"(?:[^\s,]++,{_NUMBER}(?:\s++|$))++")
_TABBED = re.compile(rf"([^:]++):(?:\s*+{_NUMBER}\s*+:)?\s*+((?:{_NUMBER}\s*+)++)")
_JSON = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+["}]')
_COMMENTS = re.compile(rb"(?:\s*+[#%@][^\n]*+)*+\s*+")
_SAVE = "Save it as a line table, with a row for each item of each transaction"
# Forms that are not read, each known by a line near the top. Taken for baskets, they would give nonsense.
_OTHER_FORMS = {
    rb"(?i)@relation\s": f"an ARFF file, as Weka writes them. {_SAVE}, or as a one-hot CSV",
    rb"(?:(?:[cd]|discrete|continuous|string|basket)\t)++(?:[cd]|discrete|continuous|string|basket)\s*$": (
        f"Orange's table, with a row of column types. {_SAVE}"
    ),
    rb"(?:\([^(),\n]++, ?[-\d.]++\)[ \t,;]*+)++\s*$": f"bracketed pairs of item and number. {_SAVE}",
    rb"[^\n]* -1 -2\s*$": "SPMF's sequences, which tidemine does not mine",
    rb"%PDF-": f"a PDF document. {_SAVE}",
}


def read_transactions(
    path: str | PathLike[str], options: ReadOptions, report: Report, threads: int | None
) -> Transactions:
    return finished(_read(load(path, options.encoding), options, report, threads), options, report)


def finished(transactions: Transactions, options: ReadOptions, report: Report) -> Transactions:
    """The last steps for every form: limits, names, and the span or key that was asked for."""
    if not transactions.are_events:
        for name in EVENT_OPTIONS:
            if getattr(options, name):
                raise SettingError(
                    option(name) + f" applies only to files of events, which {transactions.source} is not"
                )
    whole = with_composed_names(check_lines(transactions))
    report_twins(whole, report)
    if not len(whole):
        report(f"{whole.source} holds no transactions")
    if not len(whole) or (options.since, options.until, options.key) == (None, None, None):
        return whole

    from tidemine.files.selection import select, span_of

    kept = select(whole, options.since, options.until, options.key, options.timezone)
    covered = "" if len(kept) else f"; the file runs {span_of(whole)}"
    report(f"{whole.source}: kept {len(kept):,} of {len(whole):,} transactions{covered}")
    return kept


def _read(source: Source, options: ReadOptions, report: Report, threads: int | None) -> Transactions:
    form = _form_of(source, options)
    if form == "events":
        from tidemine.files.event_files import read_events

        return read_events(source, options, report)
    if form == "pami":
        from tidemine.files.pami import read_pami

        return read_pami(source, options, report, threads)
    if form != "cells":
        return _scan(source, form, threads)

    from tidemine.files.tables.layouts import to_transactions
    from tidemine.files.tables.opening import table_of

    table = table_of(source, options, report)
    scan = partial(_scan, source, "items", threads) if table.delimiter == " " else None
    return to_transactions(table, options, report, scan)


def _scan(source: Source, form: str, threads: int | None) -> Transactions:
    from tidemine.files.spmf import read_spmf

    return read_spmf(source, form, threads)


def _form_of(source: Source, options: ReadOptions) -> str:
    """events; pami; one of SPMF's forms (utilities, probabilities, quantities, items); or cells."""
    stated = options.format
    if source.is_parquet or source.is_workbook or stated == "table":
        return "cells"
    if stated == "events" or (stated is None and _holds_events(source)):
        return "events"
    _check_not_other_form(source)
    if stated == "baskets" or (stated is None and (options.names_columns or options.header is not None)):
        return "cells"
    head = source.head(comments.end() if (comments := _COMMENTS.match(source.data)) else 0)
    lines = [line for line in map(str.strip, head) if line and line[0] not in "#%@"]
    if form := _spmf_form(lines, is_stated=stated == "spmf", is_named_table=source.is_named_table):
        return form
    return "items" if stated == "spmf" else "cells"


def _check_not_other_form(source: Source) -> None:
    lines = [line.strip().encode() for line in source.head()]
    # Comments can put ARFF's first line far down.
    lines = [
        *[line for line in lines if line][:3],
        *re.findall(rb"(?im)^@relation\s", source.data[: 1 << 16]),
    ]
    for pattern, form in _OTHER_FORMS.items():
        if any(re.match(pattern, line) for line in lines):
            raise source.error(None, f"this looks like {form}")


def _holds_events(source: Source) -> bool:
    return source.suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(source.data) is not None


def _spmf_form(lines: list[str], *, is_stated: bool, is_named_table: bool) -> str | None:
    """The form of the first line, or of most lines. The reader then names any line that breaks it.

    `is_stated`: the user said that it is SPMF. Otherwise one line is not enough in a file named like a table.
    """

    def fits(form: re.Pattern[str]) -> bool:
        if lines and (is_stated or not is_named_table) and form.fullmatch(lines[0]):
            return True
        return 2 * sum(form.fullmatch(line) is not None for line in lines) > len(lines)

    held = "".join(lines)
    if ":" in held and "\t" in held and all(map(_has_number_for_each_item, lines)):
        return "pami"
    if ":" in held and fits(_UTILITIES):
        return "utilities"
    if "(" in held and fits(_PROBABILITIES):
        return "probabilities"
    # "1,2" alone may as well be a basket of two items.
    if "," in held and fits(_QUANTITIES) and (is_stated or any(map(_has_pairs, lines))):
        return "quantities"
    return None


def _has_number_for_each_item(line: str) -> bool:
    parts = _TABBED.fullmatch(line)
    return parts is not None and len(parts[1].strip().split("\t")) == len(parts[2].split())


def _has_pairs(line: str) -> bool:
    return len(line.split()) > 1 and _QUANTITIES.fullmatch(line) is not None
