"""Tables from Arrow, which parses delimited text and Parquet."""

import io
from contextlib import suppress
from csv import Error as CsvError
from csv import reader as csv_reader
from typing import Any

import numpy as np
import pyarrow as pa

from tidemine.common.arrays import Ints
from tidemine.errors import InputError
from tidemine.files.sizes import check_expansion
from tidemine.files.source import Source, reading
from tidemine.files.tables.header import Header
from tidemine.files.tables.table import Column, Table

_TEXT = pa.dictionary(pa.int32(), pa.string())
_FAULTS = (pa.ArrowException, OSError, UnicodeError)


def text_table(source: Source, header: Header) -> Table:
    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        with reading(source.name, *_FAULTS):
            parsed, places = _parse(source, header, positions)
        return [column_of(header.names[at], parsed[str(at)]) for at in positions], places

    return Table(source.name, header.names, load, header.delimiter)


def _parse(source: Source, header: Header, positions: list[int]) -> tuple[Any, Ints]:
    """The table, and each row's line."""
    start = 0
    for _ in range(header.row + 1):
        start = source.data.find(b"\n", start) + 1 or len(source.data)
    body = memoryview(source.data)[start:] or memoryview(b"\n")
    lines = np.count_nonzero(np.frombuffer(body, np.uint8)[:-1] == ord("\n")) + 1
    with suppress(pa.ArrowInvalid):
        table = _read_csv(body, header, positions, None)
        if len(table) == lines:
            return table, np.arange(lines) + header.row + 2
    places = _checked_rows(source, header, body)
    return _read_csv(body, header, positions, lambda blank_row: "skip"), places


def _stream(data: memoryview) -> Any:
    """A copy that Arrow owns. Its threads may let go of it late, and one that then needed Python as the
    interpreter exits would abort the process."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return pa.BufferReader(copy)


def _read_csv(body: memoryview, header: Header, positions: list[int], on_misfit: Any) -> Any:
    from pyarrow import csv

    names, wanted = list(map(str, range(len(header.names)))), list(map(str, positions))
    return csv.read_csv(
        _stream(body),
        csv.ReadOptions(column_names=names, block_size=1 << 22, use_threads=on_misfit is None),
        csv.ParseOptions(
            delimiter=header.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_misfit,
        ),
        csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, _TEXT)),
    )


def _checked_rows(source: Source, header: Header, body: memoryview) -> Ints:
    """Each row's line, where rows and lines differ. Arrow would let an open quote swallow rows unseen."""
    reader = csv_reader(io.StringIO(str(body, "utf-8"), newline=""), delimiter=header.delimiter, strict=True)
    places, line = [], header.row + 2
    try:
        for row in reader:
            if len(row) in (0, len(header.names)):
                places.append(line)
            elif "".join(row).strip(" \t\x1a"):
                text = header.delimiter.join(row)[:80]
                raise source.error(
                    line, f"the header has {len(header.names)} cells, this row {len(row)}: {text!r}"
                )
            line = header.row + 2 + reader.line_num
    except CsvError:
        raise source.error(line, "a quote opens a cell here, and is not closed at that cell's end") from None
    return np.array(places, np.int64)


def parquet_table(source: Source) -> Table:
    from pyarrow import parquet

    with reading(source.name, *_FAULTS):
        file = parquet.ParquetFile(_stream(memoryview(source.data)))
        names = file.schema_arrow.names
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        # A run of like values is stored once, but each takes 8 bytes when it is read.
        size = sum(max(group.total_byte_size, 8 * group.num_rows) for group in groups)
    check_expansion(source.name, len(source.data), size, "save it as CSV")

    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        with reading(source.name, *_FAULTS):
            table = file.read([names[at] for at in positions])
            return [column_of(names[at], table[names[at]]) for at in positions], np.arange(len(table)) + 1

    return Table(source.name, names, load)


def column_of(name: str, values: Any) -> Column:
    """A column from an Arrow array, whole or in chunks."""
    kind = values.type
    if pa.types.is_nested(kind):
        raise InputError(f"column {name!r} holds {kind}, but a line table has one value in each cell")
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = values.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        return Column(name, moments, np.arange(len(values)))
    if pa.types.is_float64(kind) or (pa.types.is_integer(kind) and not values.null_count):
        return Column(name, values.to_numpy(zero_copy_only=False), np.arange(len(values)))
    if pa.types.is_floating(kind):
        values = values.cast(
            pa.string()
        )  # Its shortest digits are what was written; a wider double's are not.
    if pa.types.is_null(kind) or pa.types.is_binary(kind):
        values = values.cast(pa.string())
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    cells = values.dictionary.to_pylist()
    if not values.null_count:
        return Column(name, cells, np.from_dlpack(values.indices) if len(values) else np.zeros(0, np.int32))
    return Column(name, [*cells, ""], values.indices.cast(pa.int32()).fill_null(len(cells)).to_numpy())
