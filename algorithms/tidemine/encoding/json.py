"""A result in JSON, as `--json` prints it and the pattern topics carry it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import orjson

from tidemine.common.arrays import Array, Codes, Ints, offsets_of
from tidemine.common.instants import iso_time
from tidemine.encoding.lists import item_list, range_list, rule_sides, used_items
from tidemine.encoding.records import Records, chunks_of
from tidemine.result import Result, Rules


def header_fields(result: Result) -> dict[str, Any]:
    """All that a result says beside its patterns and rules."""
    return {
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


def _pattern_records(result: Result) -> Records:
    result = used_items(result)
    lists, texts = [item_list(result, list(map(orjson.dumps, result.items)))], [b'{"items":[']
    if result.quantities is not None:
        lists.append(range_list(result, result.quantities, "[{},{}]".format))
        texts.append(b'],"quantities":[')
    return Records(lists, [result.values, result.counts], [*texts, b'],"value":', b',"count":', b"},"], b",")


def _rule_records(rules: Rules) -> Records:
    texts = [b'{"antecedent":[', b'],"consequent":[', b'],"value":', b',"confidence":', b',"lift":', b"},"]
    sides = rule_sides(rules, list(map(orjson.dumps, rules.items)))
    return Records(sides, [rules.values, rules.confidences, rules.lifts], texts, b",")


def _lists_of(result: Result) -> dict[str, Records]:
    rules = {} if result.rules is None else {"rules": _rule_records(result.rules)}
    return {"patterns": _pattern_records(result), **rules}


def _array(records: Records, threads: int | None = None) -> Iterator[Any]:
    yield b"["
    for index, chunk in enumerate(chunks_of(records, threads)):
        yield from (b",", chunk.text[:-1].data) if index else (chunk.text[:-1].data,)
    yield b"]"


def json_patterns(result: Result) -> bytes:
    """The patterns as one JSON array."""
    return b"".join(_array(_pattern_records(result)))


def json_chunks(
    result: Result, header: Mapping[str, Any] | None = None, threads: int | None = None
) -> Iterator[Any]:
    """The whole result as one line, in pieces of bytes. `header` adds fields before the result's own."""
    fields = {**(header or {}), **header_fields(result)}
    if result.labels:
        held = (result.items[code] for code in np.flatnonzero(np.bincount(result.codes)).tolist())
        fields["labels"] = {item: result.labels[item] for item in held if item in result.labels}
    yield orjson.dumps(fields)[:-1]
    for name, records in _lists_of(result).items():
        yield f',"{name}":'.encode()
        yield from _array(records, threads)
    yield b"}\n"


def json_lists(result: Result, max_bytes: int) -> list[dict[str, bytes]]:
    """The patterns and rules as JSON arrays, dealt into parts that hold at most `max_bytes` of them.

    There is always a part, and every part has every list. A record larger than that has a part to itself.
    """
    lists = _lists_of(result)
    parts: list[dict[str, list[Any]]] = [{name: [] for name in lists}]
    room = empty = max_bytes - 2 * len(lists)
    for name, records in lists.items():
        for text, ends in chunks_of(records, threads=1):
            start = 0
            while start < len(text):
                first, last = np.searchsorted(ends, (start, start + room), "right")
                if last <= first and room < empty:
                    parts.append({name: [] for name in lists})
                    room = empty
                    continue
                end = int(ends[max(last - 1, first)])
                parts[-1][name].append(text[start : end - 1].data)
                start, room = end, room - (end - start)
    return [{name: b"[%b]" % b",".join(pieces) for name, pieces in part.items()} for part in parts]


def from_json(message: Mapping[str, Any]) -> Result:
    """The result that a decoded line or message holds."""
    patterns, rules = message["patterns"], message.get("rules")
    baskets = [pattern["items"] for pattern in patterns]
    sides = [rule[side] for rule in rules or () for side in ("antecedent", "consequent")]
    items = sorted(set(chain(*baskets, *sides)))
    offsets, codes = _coded(baskets, items)
    ranges = [pair for pattern in patterns for pair in pattern.get("quantities") or ()]
    times = {name: message.get(name) for name in ("start_time", "end_time")}
    numbers = [_column(rules or [], name) for name in ("value", "confidence", "lift")]
    plain = ("key", "transactions", "total", "threshold", "cut_by", "first_batch", "last_batch", "labels")
    return Result(
        message["algorithm"],
        items,
        offsets,
        codes,
        _column(patterns, "value"),
        _column(patterns, "count", np.int64),
        quantities=np.array(ranges, np.int64).reshape(-1, 2) if message["algorithm"] == "ihuqi" else None,
        rules=None if rules is None else Rules(items, *_coded(sides, items), *numbers),
        **{name: message[name] for name in plain if name in message},
        **{name: datetime.fromisoformat(time).timestamp() for name, time in times.items() if time},  # type: ignore[arg-type]
    )


def _column(records: list[Any], name: str, kind: type = np.float64) -> Array:
    return np.array([record[name] for record in records], kind)


def _coded(rows: list[list[str]], items: list[str]) -> tuple[Ints, Codes]:
    codes = {item: code for code, item in enumerate(items)}
    offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    return offsets, np.fromiter(map(codes.__getitem__, chain.from_iterable(rows)), np.int32, offsets[-1])
