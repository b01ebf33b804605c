"""Columns from Arrow, which parses delimited text and Parquet, and which frames convert to."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from tidemine.common.arrays import Ints, offsets_of
from tidemine.errors import InputError
from tidemine.files.bad_rows import BadRows
from tidemine.files.options import ReadOptions
from tidemine.files.sizes import check_expansion
from tidemine.files.source import HEAD_LINES, Source, reading
from tidemine.files.tables.table import Column, Header, Table

ArrowInvalid = pa.ArrowInvalid
FAULTS = (pa.ArrowException, OSError, UnicodeError)
_TEXT = pa.dictionary(pa.int32(), pa.string())


def _stream(data: memoryview) -> Any:
    """A copy that Arrow owns. Its threads may let go of it late, and one that then needed Python as the
    interpreter exits would abort the process."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return pa.BufferReader(copy)


def read_csv(
    body: memoryview, names: list[str], delimiter: str, positions: list[int], skips_misfits: bool
) -> list[Column]:
    from pyarrow import csv

    wanted = list(map(str, positions))
    parsed = csv.read_csv(
        _stream(body),
        csv.ReadOptions(
            column_names=list(map(str, range(len(names)))), block_size=1 << 22, use_threads=not skips_misfits
        ),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=(lambda row: "skip") if skips_misfits else None,
        ),
        csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, _TEXT)),
    )
    return [column_of(names[at], parsed[str(at)]) for at in positions]


def parquet_table(source: Source, options: ReadOptions) -> Table:
    from pyarrow import parquet

    with reading(source.name, *FAULTS, ValueError):
        file = parquet.ParquetFile(_stream(memoryview(source.data)))
        names, count = file.schema_arrow.names, file.metadata.num_rows
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        # A run of like values is stored once, but each takes 8 bytes when it is read.
        size = sum(max(group.total_byte_size, 8 * group.num_rows) for group in groups)
    check_expansion(source.name, len(source.data), size, "save it as CSV")

    def load(positions: Sequence[int], rows: int) -> list[Column]:
        with reading(source.name, *FAULTS):
            wanted = [names[at] for at in positions]
            table = file.read(wanted).slice(0, rows)
            return [column_of(name, table[name]) for name in wanted]

    return schema_table(
        source.name, names, count, load, options, [names.index(n) for n in index if n in names]
    )


def schema_table(
    source: str,
    names: list[str],
    count: int,
    load: Callable[[Sequence[int], int], list[Column]],
    options: ReadOptions,
    index: Sequence[int],
) -> Table:
    """A table with named columns. `load` gives the columns at some positions, up to a number of rows."""

    def as_rows(rows: int) -> list[list[str]]:
        # A list is shown as "[]", which is enough to tell the table's layout by.
        columns = load(range(len(names)), rows)
        cells = [c.texts().by_row().tolist() if c.offsets is None else ["[]"] * rows for c in columns]
        return [names, *map(list, zip(*cells, strict=True))]

    return Table(
        source,
        Header(0, names),
        lambda: as_rows(min(count, HEAD_LINES)),
        lambda positions: (load(positions, count), np.arange(count) + 1),
        lambda: (as_rows(count), np.arange(count + 1)),
        BadRows(options.skip_bad_rows),
        has_schema=True,
        index=index,
    )


@lru_cache(1)
def _each_row(count: int) -> Ints:
    """Shared, since a pivot may have thousands of columns of numbers."""
    return np.arange(count)


def column_of(name: str, values: Any) -> Column:
    """A column from an Arrow array, whole or in chunks."""
    kind = values.type
    if pa.types.is_nested(kind):
        return _list_column(name, values)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = values.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        return Column(name, moments, _each_row(len(values)))
    if pa.types.is_float64(kind) or (pa.types.is_integer(kind) and not values.null_count):
        return Column(name, values.to_numpy(zero_copy_only=False), _each_row(len(values)))
    if pa.types.is_boolean(kind) and not values.null_count:
        return Column(name, [False, True], values.to_numpy(zero_copy_only=False).view(np.uint8))
    # A narrow float's shortest digits are what was written; a wider double's are not.
    if pa.types.is_floating(kind) or pa.types.is_null(kind) or pa.types.is_binary(kind):
        values = values.cast(pa.string())
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    cells = values.dictionary.to_pylist()
    if not values.null_count:
        return Column(name, cells, np.from_dlpack(values.indices) if len(values) else np.zeros(0, np.int32))
    return Column(name, [*cells, ""], values.indices.cast(pa.int32()).fill_null(len(cells)).to_numpy())


def _list_column(name: str, values: Any) -> Column:
    kind = values.type
    if not hasattr(kind, "value_type") or pa.types.is_nested(kind.value_type):
        raise InputError(
            f"column {name!r} holds {kind}, but a cell may hold only a value or a list of values. "
            "Save nested orders as events in JSON Lines"
        )
    lists = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    offsets = offsets_of(lists.value_lengths().fill_null(0).to_numpy())
    return column_of(name, lists.flatten())._replace(offsets=offsets)
