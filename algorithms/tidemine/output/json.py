"""A result in JSON, as `--json` prints it and the pattern topics carry it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from tidemine.common.instants import iso_time
from tidemine.model.columns import Columns
from tidemine.model.result_data import ResultData
from tidemine.model.suggestion_data import SuggestionData
from tidemine.output.records import Records, TokenList, by_kind, chunks_of

_OF_A_SIDE = ("transactions", "total", "first_batch", "last_batch", "start_time", "end_time")


def header_fields(result: ResultData) -> dict[str, Any]:
    """All that a result says beside its patterns and rules."""
    before = {} if result.before is None else header_fields(result.before)
    side = {name: before[name] for name in _OF_A_SIDE if name in before}
    fields = {
        "algorithm": result.algorithm,
        "key": result.key,
        "transactions": int(result.transactions),
        "total": float(result.total),
        "threshold": None if result.threshold is None else float(result.threshold),
        "complete": result.complete,
        "cut_by": result.cut_by,
        "first_batch": None if result.first_batch is None else int(result.first_batch),
        "last_batch": None if result.last_batch is None else int(result.last_batch),
        "start_time": iso_time(result.start_time),
        "end_time": iso_time(result.end_time),
    }
    if result.rules is not None and result.rules.remark:
        fields["remark"] = str(result.rules.remark)
    return fields | {"before": side} if side else fields


def suggestion_fields(answer: SuggestionData) -> dict[str, Any]:
    named = [*answer.basket, *(row.item for row in answer.rows)]
    return {
        "algorithm": answer.algorithm,
        "key": answer.key,
        "transactions": answer.transactions,
        "level": answer.level,
        "by": answer.by,
        "basket": list(answer.basket),
        "unknown": list(answer.unknown),
        "labels": {item: answer.labels[item] for item in named if item in answer.labels},
        "suggestions": [row._asdict() | {"because": list(row.because)} for row in answer.rows],
    }


def _records(columns: Columns, after: bytes = b",") -> Records:
    """An object for each row, with a separator after it."""
    lists, numbers = by_kind(columns)
    texts, before = [], b"{"
    for name in [*lists, *numbers]:
        texts.append(before + orjson.dumps(name) + (b":[" if name in lists else b":"))
        before = b"]," if name in lists else b","
    tokens = [TokenList.of(column, orjson.dumps) for column in lists.values()]
    return Records(tokens, list(numbers.values()), [*texts, b"}" + after], b",")


def _lists_of(result: ResultData) -> dict[str, Records]:
    rules = {} if result.rules is None else {"rules": _records(result.rules.columns())}
    return {"patterns": _records(result.columns()), **rules}


def _array(records: Records, threads: int | None = None) -> Iterator[Any]:
    yield b"["
    for index, chunk in enumerate(chunks_of(records, threads)):
        yield from (b",", chunk.text[:-1].data) if index else (chunk.text[:-1].data,)
    yield b"]"


def json_patterns(result: ResultData) -> bytes:
    """The patterns as one JSON array."""
    return b"".join(_array(_records(result.columns())))


def json_chunks(
    result: ResultData | SuggestionData, header: Mapping[str, Any] | None = None, threads: int | None = None
) -> Iterator[Any]:
    """The whole result as one line, in pieces of bytes. `header` adds fields before the result's own."""
    if isinstance(result, SuggestionData):
        yield orjson.dumps({**(header or {}), **suggestion_fields(result)}) + b"\n"
        return
    fields = {**(header or {}), **header_fields(result)}
    if result.labels:
        held = (result.items[code] for code in np.flatnonzero(np.bincount(result.codes)).tolist())
        fields["labels"] = {item: result.labels[item] for item in held if item in result.labels}
    yield orjson.dumps(fields)[:-1]
    for name, records in _lists_of(result).items():
        yield f',"{name}":'.encode()
        yield from _array(records, threads)
    yield b"}\n"


def json_lines(columns: Columns) -> bytes:
    """An object for each row, on a line of its own."""
    return b"".join(chunk.text.data for chunk in chunks_of(_records(columns, b"\n"), threads=1))
