"""Small files that would fill the memory, and transactions past the limit on lines."""

import gzip
import io
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tidemine import InputError
from tidemine.files import sizes
from tidemine.frames import from_frame
from tidemine.limits import MAX_LINES


def table(items):
    return "id,item\n0,a\n" + "".join(f"1,{item}\n" for item in items)


@pytest.mark.parametrize(
    ("write", "line"),
    [
        (table, 3),
        (lambda items: "1\n" + " ".join(items), 2),
        (lambda items: "1:1:1\n" + " ".join(items) + ":0:" + " ".join(items), 2),
        (lambda items: "a\na,b\nb,c,a\na," + ",".join(items[1:]), 4),
    ],
    ids=["table", "baskets", "spmf", "commas"],
)
def test_every_form_has_the_events_limit_on_lines(read_text, write, line):
    items = list(map(str, range(MAX_LINES + 1)))
    assert np.diff(read_text(write(items[1:]), "in.txt").offsets).max() == MAX_LINES
    with pytest.raises(InputError, match=f"in.txt, line {line}: .* 10,001 lines.* 10,000"):
        read_text(write(items), "in.txt")


def test_a_frame_has_the_limit_on_lines():
    with pytest.raises(InputError, match="10,001 lines"):
        from_frame(pd.DataFrame({"id": 1, "item": range(MAX_LINES + 1)}))


def zipped(name, content):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return saved.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda text: gzip.compress(text[: len(text) // 4]) * 4,
        lambda text: zipped("xl/sharedStrings.xml", text),
        lambda text: pd.DataFrame({"id": np.zeros(len(text) // 4, int), "item": 1}).to_parquet(),
    ],
    ids=["gzip", "gzip members", "workbook", "parquet"],
)
def test_a_file_that_unpacks_past_the_limit_is_refused(read_text, monkeypatch, pack):
    monkeypatch.setattr(sizes, "FREELY_UNPACKED_BYTES", 2_000_000)
    with pytest.raises(InputError, match=r"in\.bin: .* more than 2 MB and 100 times its own size"):
        read_text(pack(b"1\n" * 2_000_000), "in.bin")


def test_ordinary_compression_has_no_limit(read_text, monkeypatch):
    monkeypatch.setattr(sizes, "FREELY_UNPACKED_BYTES", 10)
    assert len(read_text(gzip.compress("".join(f"7 {n}\n" for n in range(999)).encode()), "in.gz")) == 999


def with_cell(place, **properties):
    book = openpyxl.Workbook()
    for row in (["id", "item"], [1, "a"]):
        book.active.append(row)
    for name, value in properties.items():
        setattr(book.active[place], name, value)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


ODS = (
    '<table:table><table:table-row table:number-rows-repeated="1048575"><table:table-cell/></table:table-row>'
    '<table:table-row><table:table-cell table:number-columns-repeated="77"/>'
    '<table:table-cell office:value-type="float" office:value="1"/></table:table-row></table:table>'
)
XLSB = b"\x81\x01\x00\x94\x01\x10" + struct.pack("<4I", 0, 1_048_575, 0, 77)


@pytest.mark.parametrize(
    "content",
    [with_cell("BZ1048576", value="x"), zipped("content.xml", ODS), zipped("xl/worksheets/sheet1.bin", XLSB)],
    ids=["xlsx", "ods", "xlsb"],
)
def test_a_stray_cell_far_away_is_refused(read_text, content):
    with pytest.raises(InputError, match=r"in\.xlsx: .* row 1,048,576 and column 78.* 5,000,000"):
        read_text(content, "in.xlsx")


def test_a_far_cell_that_is_only_formatted_does_no_harm(read_text):
    assert len(read_text(with_cell("BZ1048576", number_format="0.00"), "in.xlsx")) == 1
