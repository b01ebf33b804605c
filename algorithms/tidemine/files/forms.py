"""Telling a file's form from what it holds, and handing it to that form's reader."""

import re
from os import PathLike

from tidemine.files.names import report_twins, with_composed_names
from tidemine.files.options import ReadOptions, Report
from tidemine.files.sizes import check_lines
from tidemine.files.source import Source, load
from tidemine.model.transactions import Transactions

_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d++)?"
_UTILITIES = re.compile(rf"[^:,;\t|]*+:\s*+{_NUMBER}\s*+:[-+\d.eE\s:]*")
_PROBABILITIES = re.compile(rf"(?:[^\s(]++\({_NUMBER}\)\s*+)++")
_QUANTITIES = re.compile(rf"(?:[^\s,]++,{_NUMBER}(?:\s++|$))++")
_JSON = re.compile(rb'\s*+(?:\[\s*+)?\{\s*+["}]')
_COMMENTS = re.compile(rb"(?:\s*+[#%@][^\n]*+)*+\s*+")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")


def read_transactions(
    path: str | PathLike[str], options: ReadOptions, report: Report, threads: int | None
) -> Transactions:
    source = load(path, options.encoding)
    return finished(_read(source, options, report, threads), options, report)


def finished(transactions: Transactions, options: ReadOptions, report: Report) -> Transactions:
    """The last steps for every form: limits, names, and the span or key that was asked for."""
    whole = with_composed_names(check_lines(transactions))
    report_twins(whole, report)
    if not len(whole):
        report(f"{whole.source} holds no transactions")
    if not len(whole) or (options.since, options.until, options.key) == (None, None, None):
        return whole

    from tidemine.files.selection import select, span_of

    kept = select(whole, options.since, options.until, options.key)
    covered = "" if len(kept) else f"; the file runs {span_of(whole)}"
    report(f"{whole.source}: kept {len(kept):,} of {len(whole):,} transactions{covered}")
    return kept


def _read(source: Source, options: ReadOptions, report: Report, threads: int | None) -> Transactions:
    form = _form_of(source, options)
    if form == "events":
        from tidemine.files.event_files import read_events

        return read_events(source)
    if form == "table":
        from tidemine.files.tables.opening import read_table

        return read_table(source, options, report)
    if form == "baskets":
        from tidemine.files.baskets import read_baskets

        return read_baskets(source, report)
    from tidemine.files.spmf import read_spmf

    return read_spmf(source, form, threads)


def _form_of(source: Source, options: ReadOptions) -> str:
    """events, table, baskets, or one of SPMF's forms: utilities, probabilities, quantities, items."""
    stated = options.format
    if source.is_parquet or source.is_workbook or stated == "table":
        return "table"
    if stated == "events" or (stated is None and _holds_events(source)):
        return "events"
    if stated is None and options.names_columns:
        return "table"
    head = source.head(comments.end() if (comments := _COMMENTS.match(source.data)) else 0)
    lines = [line for line in map(str.strip, head) if line and line[0] not in "#%@"]
    is_table_named = source.suffix in _TABLE_SUFFIXES
    if stated != "baskets" and (form := _spmf_form(lines, sure=stated == "spmf", wary=is_table_named)):
        return form
    if stated == "spmf" or (all(map(_is_numbers, lines)) and (lines or not is_table_named)):
        return "items"
    from tidemine.files.baskets import delimiter_of, looks_like_table

    if stated is None and looks_like_table(source):
        return "table"
    return "baskets" if is_table_named or delimiter_of(lines) else "items"


def _holds_events(source: Source) -> bool:
    return source.suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(source.data) is not None


def _is_numbers(line: str) -> bool:
    return all(map(str.isdigit, line.split()))


def _spmf_form(lines: list[str], *, sure: bool, wary: bool) -> str | None:
    """The form of the first line, or of most lines. The reader then names any line that breaks it."""

    def fits(form: re.Pattern[str]) -> bool:
        if lines and (sure or not wary) and form.fullmatch(lines[0]):
            return True
        return 2 * sum(form.fullmatch(line) is not None for line in lines) > len(lines)

    held = "".join(lines)
    if ":" in held and fits(_UTILITIES):
        return "utilities"
    if "(" in held and fits(_PROBABILITIES):
        return "probabilities"
    # "1,2" alone may as well be a basket of two items.
    if "," in held and fits(_QUANTITIES) and (sure or any(map(_has_pairs, lines))):
        return "quantities"
    return None


def _has_pairs(line: str) -> bool:
    return len(line.split()) > 1 and _QUANTITIES.fullmatch(line) is not None
