"""Grids from Arrow, which parses delimited text and Parquet."""

from typing import Any

import numpy as np
import pyarrow as pa

from tidemine.arrays import Ints
from tidemine.errors import InputError
from tidemine.files.grid import Column, Grid
from tidemine.files.header import Header
from tidemine.files.source import Source, reading

_TEXT = pa.dictionary(pa.int32(), pa.string())
_FAULTS = (pa.ArrowException, OSError)


def text_grid(source: Source, header: Header) -> Grid:
    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        with reading(source.name, *_FAULTS):
            table, places = _parse(source, header, positions)
        return [column_of(header.names[at], table[str(at)]) for at in positions], places

    return Grid(source.name, header.names, load, header.delimiter)


def _parse(source: Source, header: Header, positions: list[int]) -> tuple[Any, Ints]:
    from pyarrow import csv

    start = 0
    for _ in range(header.row + 1):
        start = source.data.find(b"\n", start) + 1 or len(source.data)
    body = pa.py_buffer(source.data).slice(start) if start < len(source.data) else pa.py_buffer(b"\n")
    first_line = header.row + 2
    misfits: list[Any] = []

    def parse(width: int, threads: bool) -> Any:
        misfits.clear()
        wanted = list(map(str, positions + list(range(len(header.names), width))))
        return csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(
                column_names=list(map(str, range(width))), use_threads=threads, block_size=1 << 22
            ),
            csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=None if threads else note,
            ),
            csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, _TEXT)),
        )

    def note(row: Any) -> str:
        if row.text.strip(header.delimiter + ' \t"\x1a'):
            line = first_line + row.number - 1
            misfits.append(
                source.error(
                    line,
                    f"this row has {row.actual_columns} cells, but the header has {len(header.names)}: "
                    f"{row.text[:80]!r}",
                )
            )
            return "error"
        blanks.append(row.number - 1)
        return "skip"

    blanks: list[int] = []
    try:
        table = parse(len(header.names), threads=True)
    except pa.ArrowInvalid:
        # Only a single thread knows the number of the row at fault.
        try:
            table = parse(len(header.names), threads=False)
        except pa.ArrowInvalid:
            if misfits:
                raise misfits[0] from None
            raise
    return table, np.delete(np.arange(len(table) + len(blanks)), blanks) + first_line


def parquet_grid(source: Source) -> Grid:
    from pyarrow import parquet

    with reading(source.name, *_FAULTS):
        file = parquet.ParquetFile(pa.BufferReader(source.data))
        names = file.schema_arrow.names

    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        with reading(source.name, *_FAULTS):
            table = file.read([names[at] for at in positions])
            return [column_of(names[at], table[names[at]]) for at in positions], np.arange(len(table)) + 1

    return Grid(source.name, names, load)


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
    if pa.types.is_null(kind):
        values = values.cast(pa.string())
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    cells = values.dictionary.to_pylist()
    if not values.null_count:
        return Column(name, cells, np.from_dlpack(values.indices) if len(values) else np.zeros(0, np.int32))
    return Column(name, [*cells, ""], values.indices.cast(pa.int32()).fill_null(len(cells)).to_numpy())
