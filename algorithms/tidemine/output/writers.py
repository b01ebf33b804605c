"""Results and suggestions written to a file, in the form that its extension names."""

from collections.abc import Mapping
from contextlib import ExitStack
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Self

import orjson

from tidemine.common.instants import iso_time
from tidemine.errors import SettingError
from tidemine.model.columns import Columns
from tidemine.model.result_data import ResultData
from tidemine.model.suggestion_data import SuggestionData
from tidemine.output import spmf
from tidemine.output.csv import csv_records
from tidemine.output.json import json_chunks
from tidemine.output.records import Records, chunks_of
from tidemine.output.tags import TRAILING_TAGS

Answer = ResultData | SuggestionData
TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet", ".jsonl", ".ndjson", ".json")
SUFFIXES = (*TABLE_SUFFIXES, ".txt")


def write(answer: Answer, path: str | PathLike[str], *, threads: int | None = None) -> None:
    """Write an answer as CSV, Excel, Parquet, JSON Lines or, for `.txt`, SPMF text."""
    with ResultWriter(path, threads=threads) as writer:
        writer.add(answer)


def to_bytes(answer: Answer, suffix: str) -> bytes:
    """What `write` would put in a file that ends in `suffix`. In CSV, that leaves out any rules."""
    with _MemoryWriter(f"answer{suffix}", threads=1) as writer:
        writer.add(answer)
    return writer.contents.getvalue()


def check_destination(path: Path, suffixes: tuple[str, ...]) -> None:
    """Find a bad path before the search, not after it."""
    if path.suffix.lower() not in suffixes:
        raise SettingError(f"cannot tell what to write to {path}: end its name in {', '.join(suffixes)}")
    if not path.parent.is_dir():
        raise SettingError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise SettingError(f"cannot write {path}: it is a folder")


class ResultWriter:
    """Writes answers one after another. Nothing is opened before the first, so a failed run spoils no file.

    Rules stay with their result in JSON, and go to a second sheet in Excel or else to `NAME.rules.EXT`.
    With `tagged`, each row says which key, batch and span of time its result is for.
    """

    def __init__(
        self, path: str | PathLike[str], *, tagged: bool = False, threads: int | None = None
    ) -> None:
        self._path, self._tagged, self._threads = Path(path).expanduser(), tagged, threads
        self._suffix = self._path.suffix.lower()
        check_destination(self._path, SUFFIXES)
        self._files: dict[Path, BinaryIO] = {}
        self._writers: dict[Path, Any] = {}
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @property
    def paths(self) -> list[Path]:
        """The files written so far."""
        return list(self._files)

    def add(self, answer: Answer, header: Mapping[str, Any] | None = None) -> None:
        """`header` holds further fields for JSON."""
        tags = _tags(answer) if self._tagged else {}
        add_table = {".csv": self._add_csv, ".xlsx": self._add_sheet, ".parquet": self._add_parquet}
        if self._suffix in add_table:
            for name, columns in _tables(answer).items():
                add_table[self._suffix](name, columns, tags)
        elif self._suffix == ".txt":
            tags = {name: tag for name, tag in tags.items() if tag is not None or name not in TRAILING_TAGS}
            self._add_spmf(answer, b"# %b\n" % orjson.dumps(tags, default=int) if tags else b"")
        else:
            self._file(self._path).writelines(json_chunks(answer, header, self._threads))
            self._file(self._path).flush()

    def _open(self, path: Path) -> BinaryIO:
        return self._closing.enter_context(path.open("wb"))

    def _file(self, path: Path) -> BinaryIO:
        if path not in self._files:
            self._files[path] = self._open(path)
        return self._files[path]

    def _path_of(self, table: str) -> Path:
        return self._path.with_suffix(f".rules{self._path.suffix}") if table == "rules" else self._path

    def _add_text(self, table: str, title: bytes, records: Records) -> None:
        file = self._file(self._path_of(table))
        file.write(title)
        file.writelines(chunk.text.data for chunk in chunks_of(records, self._threads))
        file.flush()

    def _add_spmf(self, answer: Answer, title: bytes) -> None:
        if isinstance(answer, SuggestionData):
            raise SettingError(f"SPMF text cannot hold suggestions: write {', '.join(TABLE_SUFFIXES)}")
        self._add_text("patterns", title, spmf.pattern_records(answer))
        if answer.rules is not None:
            self._add_text("rules", title, spmf.rule_records(answer.rules))

    def _add_csv(self, table: str, columns: Columns, tags: Mapping[str, Any]) -> None:
        names, records = csv_records(columns, tags)
        is_begun = self._path_of(table) in self._files
        self._add_text(table, b"" if is_begun else ",".join(names).encode() + b"\n", records)

    def _add_sheet(self, table: str, columns: Columns, tags: Mapping[str, Any]) -> None:
        from tidemine.output.xlsx import Workbook

        if self._path not in self._writers:
            self._writers[self._path] = Workbook(self._file(self._path))
            self._closing.callback(self._writers[self._path].close)
        self._writers[self._path].add(table, columns, tags)

    def _add_parquet(self, table: str, columns: Columns, tags: Mapping[str, Any]) -> None:
        from pyarrow import parquet

        from tidemine.output.arrow import arrow_table

        path, rows = self._path_of(table), arrow_table(columns, tags)
        if path not in self._writers:
            # Without Arrow's schema, readers see lists of plain text where we wrote codes.
            self._writers[path] = self._closing.enter_context(
                parquet.ParquetWriter(
                    self._file(path), rows.schema, store_schema=False, write_statistics=False
                )
            )
        self._writers[path].write_table(rows)


class _MemoryWriter(ResultWriter):
    """Keeps the first file's bytes, and writes nothing to disk."""

    contents: BytesIO

    def _open(self, path: Path) -> BinaryIO:
        if path == self._path:
            self.contents = BytesIO()
        return self.contents if path == self._path else BytesIO()


def _tables(answer: Answer) -> dict[str, Columns]:
    if isinstance(answer, SuggestionData):
        return {"suggestions": answer.columns(labelled=True)}
    rules = {} if answer.rules is None else {"rules": answer.rules.columns(labelled=True)}
    return {"patterns": answer.columns(labelled=True), **rules}


def _tags(answer: Answer) -> dict[str, Any]:
    if isinstance(answer, SuggestionData):
        return {"key": answer.key}
    times = {"start_time": iso_time(answer.start_time), "end_time": iso_time(answer.end_time)}
    return {"key": answer.key, "batch": answer.last_batch, **times}
