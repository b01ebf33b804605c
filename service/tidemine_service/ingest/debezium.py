"""Turns Debezium's change events into rows that add, revise or void, so that windows follow the table.

Each change sets a row to a state. Changes that come again after Debezium's own restart therefore end
where they ended the first time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tidemine.common.arrays import Array, Ints
from tidemine.common.slices import Slices
from tidemine.errors import Rejection
from tidemine.events.bounds import past_limits
from tidemine.events.decode import decode_messages
from tidemine.events.paths import value_at
from tidemine.events.schema import Shape
from tidemine.events.selecting import actions_of
from tidemine.model.transactions import ADD, REVISE, VOID
from tidemine_service.ingest.connect_types import payload_of, variable_decimal
from tidemine_service.ingest.events import RejectedError
from tidemine_service.ingest.keys import json_document

_FULL_IDENTITY = "run ALTER TABLE ... REPLICA IDENTITY FULL (for MySQL, set binlog_row_image = FULL)"
_UNAVAILABLE = b"__debezium_unavailable_value"
_PLACEHOLDERS: tuple[Any, ...] = (None, "", 0, {}, "00000000-0000-0000-0000-000000000000")
"""What Debezium puts in the columns of a `before` that the database did not give it."""

Row = dict[str, Any]


class Rows(NamedTuple):
    """The table rows that some change events give, as JSON, each with its action."""

    places: Ints
    """The position of each one's message. An update that changes a row's id or key gives two rows."""
    values: list[bytes]
    actions: Array
    rejections: list[Rejection]


class _Change(NamedTuple):
    place: int
    op: str
    before: Row | None
    after: Row | None
    key: Row | None


class Debezium:
    def __init__(self, shape: Shape) -> None:
        """`shape` is that of a row: a whole event, or a line."""
        mapping = self._mapping = shape.mapping
        self._shape, self._is_line = shape, shape.form == "line"
        self._identity = [mapping.path(name) for name in ("id", "key") if name == "id" or mapping.key]
        self._content = mapping.path("item" if self._is_line else "items")
        paths = [*mapping.all_paths, *mapping.where, *mapping.void_when]
        self._json_columns = {
            path.partition(".")[0] for path in paths if "." in path or path == mapping.path("items")
        }

    def rows(self, values: Sequence[bytes | None], keys: list[Any]) -> Rows:
        """`keys` are the messages' keys, as JSON or already decoded."""
        rejections = past_limits(Slices.without_nulls(values))
        changes, rows = [], list[tuple[int, bytes, int]]()
        for place, value in enumerate(values):
            if value is None or place in rejections:  # A tombstone follows a delete, and adds nothing to it.
                continue
            try:
                changes.append(self._change(place, payload_of(value), keys[place]))
            except (ValueError, msgspec.DecodeError):
                rows.append((place, value, ADD))  # To be rejected as any event would be.
        old_actions = actions_of([change.before for change in changes], self._mapping).tolist()
        new_actions = actions_of([change.after for change in changes], self._mapping).tolist()
        unusable = self._unusable_before(changes)
        for change, old, new in zip(changes, old_actions, new_actions, strict=True):
            try:
                steps = self._steps(change, old == ADD and change.place not in unusable, new)
                rows += [(change.place, self._encoded(row, change.key, change.op), act) for row, act in steps]
            except RejectedError as error:
                rejections[change.place] = Rejection(change.place, *error.args)
        rows.sort(key=lambda row: row[0])
        places, actions = (
            np.array([row[0] for row in rows], np.int64),
            np.array([row[2] for row in rows], np.int8),
        )
        return Rows(places, [row[1] for row in rows], actions, list(rejections.values()))

    def advice(self, row: bytes) -> str:
        """Which setting to change, for a row that was rejected."""
        if _UNAVAILABLE in row:
            return f"; the database left out a large column that had not changed: {_FULL_IDENTITY}"
        document = json_document(row)
        numbers = [
            value_at(document, self._mapping.path(name)) for name in ("price", "amount", "cost", "quantity")
        ]
        if any(isinstance(number, str) and number[:1] not in "-0123456789" for number in numbers):
            return '; if that is a decimal in Base64, set the connector\'s decimal.handling.mode to "string"'
        return ""

    def _change(self, place: int, payload: Any, key: Any) -> _Change:
        if type(payload) is not dict:
            raise ValueError("no object")
        if "op" not in payload:  # A plain event, as `send` writes it.
            return _Change(place, "plain", None, payload, None)
        if isinstance(key, bytes):
            try:
                key = payload_of(key)
            except (ValueError, RecursionError, msgspec.DecodeError):
                key = None
        before, after = self._row(payload.get("before")), self._row(payload.get("after"))
        return _Change(place, str(payload["op"]), before, after, key if type(key) is dict else None)

    def _row(self, image: Any) -> Row | None:
        if type(image) is not dict:
            return None
        for column, value in image.items():
            if type(value) is dict:
                image[column] = variable_decimal(value)
            elif column in self._json_columns and type(value) is str:
                image[column] = value if (inner := json_document(value.encode())) is None else inner
        return image

    def _unusable_before(self, changes: list[_Change]) -> set[int]:
        """The updates of rows that were rejected, such as an order that was inserted without its lines."""
        updates = [change for change in changes if change.op == "u" and change.before]
        bodies = [msgspec.json.encode(change.before) for change in updates]
        rejections = decode_messages(bodies, [self._shape], np.full(len(bodies), ADD, np.int8)).rejections
        return {updates[rejection.position].place for rejection in rejections}

    def _steps(self, change: _Change, was_counted: bool, action: int) -> list[tuple[Row, int]]:
        """`action` is what `where` and `void_when` make of the row after the change."""
        _, op, before, after, key = change
        if op == "m":  # A message that an application wrote to the log.
            return []
        if op == "t":
            raise RejectedError(
                "schema", "the table was truncated, which is not applied: `tidemine reset` empties a miner"
            )
        if op == "d" and (before or key):
            return self._deleted(before or {}, key or {}, was_counted)
        if op not in ("plain", "c", "r", "u") or after is None:
            raise RejectedError("schema", f"Debezium's envelope has op {op!r:.20} and no row to go with it")
        if op != "u":
            may_void = op == "plain" or (op == "r" and not self._is_line)
            return [(after, action)] if action == ADD or (action == VOID and may_void) else []
        if before is None:
            self._check_identity("update", [path for path in self._identity if key and path not in key])
            if action != ADD:
                return [(after, VOID)]
            return [(after, ADD if self._mapping.where or self._mapping.void_when else REVISE)]
        stays = all(value_at(before, path) == value_at(after, path) for path in self._identity)
        if was_counted and stays and action == ADD:
            return [(after, REVISE)]
        return [*([(before, VOID)] if was_counted else []), *([(after, ADD)] if action == ADD else [])]

    def _deleted(self, before: Row, key: Row, was_counted: bool) -> list[tuple[Row, int]]:
        if self._content not in key and value_at(before, self._content) not in _PLACEHOLDERS:
            return [(before, VOID)] if was_counted else []
        real = {column: value for column, value in before.items() if value not in _PLACEHOLDERS} | key
        self._check_identity("delete", [path for path in self._identity if value_at(real, path) is None])
        return [(real, VOID)]

    def _check_identity(self, kind: str, unknown: list[str]) -> None:
        if unknown:
            raise RejectedError(
                "schema",
                f"the {kind} has no before image, so its earlier {unknown[0]} is unknown: {_FULL_IDENTITY}",
            )

    def _encoded(self, row: Row, key: Row | None, op: str) -> bytes:
        path = self._mapping.path("line_id")
        if self._is_line and op != "plain" and value_at(row, path) is None:
            own = [str(value) for column, value in (key or {}).items() if column not in self._identity]
            if not own or self._mapping.line_id:
                raise RejectedError(
                    "schema",
                    "nothing tells this line from its order's others: set events.line_id to its column",
                )
            row[path] = "\t".join(own)
        return msgspec.json.encode(row)


def as_change(row: bytes, action: int) -> bytes:
    """A message that gives this row alone, for the halves of an update that go to two partitions."""
    return b'{"op":"d","before":%s}' % row if action == VOID else b'{"op":"c","after":%s}' % row
