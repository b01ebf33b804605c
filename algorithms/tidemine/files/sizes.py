"""Limits that keep a small file from filling the memory. Each is checked before the memory is taken."""

import gzip
import io
import re
import struct
import zipfile
from collections.abc import Iterator

import numpy as np

from tidemine.errors import InputError
from tidemine.limits import FREELY_UNPACKED_BYTES, MAX_EXPANSION, MAX_LINES, MAX_SPARSE_CELLS
from tidemine.model.transactions import Transactions

_WIDE_CELL = re.compile(rb' r="([A-Z]{2,3})\d+"[^>]*+(?<!/)>')
_ROW_OF_CELL = re.compile(rb' r="[A-Z]*(\d{1,9})"')
_ODS_REPEATS = re.compile(rb'number-(rows|columns)-repeated="(\d{1,18})"')


def check_lines(transactions: Transactions) -> Transactions:
    """The limit that events have. A longer transaction is most often a wrong column taken for the id."""
    lengths = np.diff(transactions.offsets)
    for position in np.flatnonzero(lengths > MAX_LINES)[:1].tolist():
        raise InputError(
            f"{transactions.place(position)}: this transaction has {lengths[position]:,} lines, "
            f"and the limit is {MAX_LINES:,}"
        )
    return transactions


def check_expansion(name: str, packed: int, unpacked: int, advice: str) -> None:
    if unpacked > max(FREELY_UNPACKED_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{name}: it unpacks to more than {FREELY_UNPACKED_BYTES // 10**6} MB and {MAX_EXPANSION} times "
            f"its own size, which is the limit. If that is meant, {advice}"
        )


def gunzip(name: str, data: bytes) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    with gzip.GzipFile(fileobj=packed) as stream:
        while unpacked.write(stream.read(1 << 20)):
            check_expansion(name, packed.tell(), unpacked.tell(), "unzip it first")
    return unpacked.getvalue()


def check_workbook(name: str, data: bytes) -> None:
    """Calamine holds every cell up to a sheet's last row and column, so one stray cell can cost gigabytes."""
    if not data.startswith(b"PK"):  # The old xls form has too few cells for that.
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_expansion(name, len(data), sum(part.file_size for part in parts), "save it as CSV")
        for part in parts:
            for rows, columns in _extents(archive, part.filename):
                # A filled cell takes many bytes, so a sheet with more cells than bytes is mostly empty.
                if rows * columns > max(MAX_SPARSE_CELLS, part.file_size):
                    raise InputError(
                        f"{name}: a sheet reaches row {rows:,}"
                        + (f" and column {columns:,}" if columns > 26 else "")
                        + f", and is mostly empty; the limit for that is {MAX_SPARSE_CELLS:,} cells. "
                        "Delete the stray cells outside the table (Ctrl+End finds the last)"
                    )


def _extents(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[int, int]]:
    """The rows and columns that the filled cells span, for each sheet in this part of a workbook."""
    if part == "content.xml":
        yield from map(_ods_extent, archive.read(part).split(b"</table:table>"))
    elif "worksheets/" in part and part.endswith(".xml"):
        yield _xlsx_extent(archive.read(part))
    elif "worksheets/" in part and part.endswith(".bin"):
        with archive.open(part) as sheet:
            dimensions = sheet.read(1024).partition(b"\x94\x01\x10")[2]  # The record BrtWsDim.
        _, last_row, _, last_column = struct.unpack_from("<4I", dimensions.ljust(16, b"\0"))
        yield last_row + 1, last_column + 1


def _xlsx_extent(xml: bytes) -> tuple[int, int]:
    """Cells that are only formatted close themselves, and do not count. Columns A to Z always do."""
    last_cell_end = xml.rfind(b"c>", 0, max(xml.rfind(b"sheetData>"), 0))
    last_cell = _ROW_OF_CELL.match(xml, xml.rfind(b' r="', 0, max(last_cell_end, 0)))
    letters = max(set(_WIDE_CELL.findall(xml)), key=lambda name: (len(name), name), default=b"Z")
    columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
    return int(last_cell[1]) if last_cell else 0, columns


def _ods_extent(xml: bytes) -> tuple[int, int]:
    """OpenDocument writes a run of like rows or cells once, with a count."""
    rows = last_row = columns = 0
    for row in xml.split(b"<table:table-row")[1:]:
        filled = row.rpartition(b"office:value-type")[0]
        rows += next((int(count) for kind, count in _ODS_REPEATS.findall(row) if kind == b"rows"), 1)
        if filled:
            repeats = sum(int(count) - 1 for kind, count in _ODS_REPEATS.findall(filled) if kind != b"rows")
            last_row, columns = rows, max(columns, filled.count(b"<table:table-cell") + repeats)
    return last_row, columns
