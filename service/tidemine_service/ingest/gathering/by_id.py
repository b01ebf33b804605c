"""Gathers the messages of one key and id, until a quiet gap.

Where lines have ids, the transaction is kept after it has closed. A later edit, void or added line opens
it again, and it then closes as a revision of the whole.
"""

from tidemine.events import EventMapping
from tidemine.events.packed import line_fields
from tidemine.model.transactions import REVISE
from tidemine_service.config.gather import GatherConfig
from tidemine_service.ingest.events import RejectedError
from tidemine_service.ingest.gathering.assembly import Assembly, Part
from tidemine_service.ingest.gathering.groups import Group, Line

_UNKNOWN = (
    "it changes a line of a transaction that is not remembered; if that one is still in a window, "
    "raise gather.open_megabytes"
)


class ById:
    def __init__(self, config: GatherConfig, mapping: EventMapping, assembly: Assembly) -> None:
        self._gap, self._mapping, self._assembly = config.seconds, mapping, assembly
        self._id_rule = mapping.id_rule
        self.period = config.seconds
        """The longest that a transaction waits for its next message."""

    def add(self, part: Part, key_time: float) -> None:
        """`key_time` is the arrival clock, as it stands for the part's key."""
        assembly, message, due = self._assembly, part.message, key_time + self._gap
        if message.id is None or (id := str(message.id)) == "":
            raise RejectedError(
                "schema", f"the message needs {self._mapping.path('id')}, to be gathered by it"
            )
        line = None if part.bands is not None else Line(*line_fields(message))
        line_id = None if message.line_id is None or line is None else str(message.line_id)
        group = assembly.groups.open.get((part.key, id))
        if group is not None and part.moment - group.latest >= self._gap and not self._has_one_id(line_id):
            assembly.close(group)  # A replay brings an id's next use sooner than life did.
            group = None
        kept = None if line_id is None else assembly.groups.kept.get((part.key, id))
        if kept is not None and self._is_of(kept, part):
            if line_id in kept.line_ids and kept.lines[kept.line_ids[line_id]] == line:
                assembly.completed.duplicate_lines += 1
                return
            if group is None and self._id_rule != "repeat":
                group = assembly.reopen(kept, due)
        if group is None:
            if part.action == REVISE:
                raise RejectedError("late", _UNKNOWN)
            group = assembly.open(part, id, None if message.timestamp is None else part.moment, due)
        assembly.extend(group, part, line, line_id, due)

    def void(self, part: Part, key_time: float) -> bool:
        """Take back a line, or without `line_id` all of them. Returns whether the windows need it too."""
        assembly, message, due = self._assembly, part.message, key_time + self._gap
        name = part.key, str(message.id)
        group = assembly.groups.open.get(name) or assembly.groups.kept.get(name)
        if message.line_id is None:
            if group is not None:
                assembly.discard(group)
            # One that no window has had must not take an earlier receipt of this number with it.
            return group is None or group.was_given or self._id_rule == "unique"
        if group is None:
            raise RejectedError("late", _UNKNOWN)
        if str(message.line_id) in group.line_ids:
            assembly.remove(
                group if group.is_open else assembly.reopen(group, due), str(message.line_id), due
            )
        return False

    def _has_one_id(self, line_id: str | None) -> bool:
        return line_id is not None and self._id_rule == "unique"

    def _is_of(self, closed: Group, part: Part) -> bool:
        """Unless ids are unique, a line belongs to a closed transaction only if its time fits too."""
        if self._id_rule == "unique":
            return True
        if closed.time is None or part.message.timestamp is None:
            return False
        return closed.time - self._gap < part.moment < closed.latest + self._gap
