"""Results written to a file, in the form that its extension names."""

from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Self

import orjson

from tidemine.errors import SettingError
from tidemine.model.columns import Columns
from tidemine.model.result_data import ResultData
from tidemine.output import spmf
from tidemine.output.csv import csv_records
from tidemine.output.json import json_chunks
from tidemine.output.records import Records, chunks_of

SUFFIXES = (".csv", ".parquet", ".jsonl", ".ndjson", ".json", ".txt")


def write(result: ResultData, path: str | PathLike[str], *, threads: int | None = None) -> None:
    """Write a result as CSV, Parquet, JSON Lines or, for `.txt`, SPMF text."""
    with ResultWriter(path, threads=threads) as writer:
        writer.add(result)


def check_destination(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuse a path before the search, not after it."""
    if path.suffix.lower() not in suffixes:
        raise SettingError(f"cannot tell what to write to {path}: end its name in {', '.join(suffixes)}")
    if not path.parent.is_dir():
        raise SettingError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise SettingError(f"cannot write {path}: it is a folder")


class ResultWriter:
    """Writes results one after another. Nothing is opened before the first, so a failed run spoils no file.

    Outside JSON, rules go to a second file, `NAME.rules.EXT`, and with `tagged` each row says which
    key and batch its result is for.
    """

    def __init__(
        self, path: str | PathLike[str], *, tagged: bool = False, threads: int | None = None
    ) -> None:
        self._path, self._tagged, self._threads = Path(path).expanduser(), tagged, threads
        self._suffix = self._path.suffix.lower()
        check_destination(self._path, SUFFIXES)
        self._rules_path = self._path.with_suffix(f".rules{self._path.suffix}")
        self._open: dict[Path, Any] = {}
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @property
    def paths(self) -> list[Path]:
        """The files written so far."""
        return list(self._open)

    def add(self, result: ResultData, header: Mapping[str, Any] | None = None) -> None:
        tags = {"key": result.key, "batch": result.last_batch} if self._tagged else {}
        if self._suffix in (".csv", ".parquet"):
            add_table = self._add_csv if self._suffix == ".csv" else self._add_parquet
            add_table(self._path, result.columns(labelled=True), tags)
            if result.rules is not None:
                add_table(self._rules_path, result.rules.columns(), tags)
        elif self._suffix == ".txt":
            title = b"# %b\n" % orjson.dumps(tags, default=int) if tags else b""
            self._add_text(self._path, title, spmf.pattern_records(result))
            if result.rules is not None:
                self._add_text(self._rules_path, title, spmf.rule_records(result.rules))
        else:
            self._file(self._path).writelines(json_chunks(result, header, self._threads))
            self._file(self._path).flush()

    def _file(self, path: Path) -> BinaryIO:
        if path not in self._open:
            self._open[path] = self._closing.enter_context(path.open("wb"))
        return self._open[path]  # type: ignore[no-any-return]

    def _add_text(self, path: Path, title: bytes, records: Records) -> None:
        file = self._file(path)
        file.write(title)
        file.writelines(chunk.text.data for chunk in chunks_of(records, self._threads))
        file.flush()

    def _add_csv(self, path: Path, columns: Columns, tags: Mapping[str, Any]) -> None:
        names, records = csv_records(columns, tags)
        self._add_text(path, b"" if path in self._open else ",".join(names).encode() + b"\n", records)

    def _add_parquet(self, path: Path, columns: Columns, tags: Mapping[str, Any]) -> None:
        from pyarrow import parquet

        from tidemine.output.arrow import arrow_table

        table = arrow_table(columns, tags)
        if path not in self._open:
            # Without Arrow's schema, readers see lists of plain text where we wrote codes.
            self._open[path] = self._closing.enter_context(
                parquet.ParquetWriter(path, table.schema, store_schema=False, write_statistics=False)
            )
        self._open[path].write_table(table)
