"""Gathers the messages of one key and id, until a quiet gap."""

from tidemine.events import EventMapping
from tidemine_service.config.gather import GatherConfig
from tidemine_service.ingest.gathering.assembly import Assembly, Part
from tidemine_service.ingest.gathering.bands import RefusedError
from tidemine_service.ingest.gathering.groups import Group, Line, line_fields


class ById:
    def __init__(self, config: GatherConfig, mapping: EventMapping, assembly: Assembly) -> None:
        self._gap, self._mapping, self._assembly = config.seconds, mapping, assembly
        self.period = config.seconds
        """The longest that a transaction waits for its next message."""

    def add(self, part: Part, key_time: float) -> None:
        """`key_time` is the arrival clock, as it stands for the part's key."""
        assembly, message = self._assembly, part.message
        if message.id is None or (id := str(message.id)) == "":
            raise RefusedError(
                "schema", f"the message needs {self._mapping.paths['id']}, to be gathered by it"
            )
        line, line_id = Line(*line_fields(message)), None if message.line_id is None else str(message.line_id)
        group = assembly.groups.open.get((part.key, id))
        if group is not None and part.moment - group.latest >= self._gap:
            assembly.close(group)  # A replay brings an id's next use sooner than life did.
            group = None
        kept = None if line_id is None else assembly.groups.kept.get((part.key, id))
        if (
            kept
            and self._is_of(kept, part)
            and line_id in kept.line_ids
            and kept.lines[kept.line_ids[line_id]] == line
        ):
            assembly.completed.duplicate_lines += 1
            return
        due = key_time + self._gap
        if group is None:
            group = assembly.open(part, id, None if message.timestamp is None else part.moment, due)
        assembly.extend(group, part, line, line_id, due)

    def _is_of(self, closed: Group, part: Part) -> bool:
        """Receipt numbers repeat, so a line belongs to a closed transaction only if its time fits too."""
        if closed.time is None or part.message.timestamp is None:
            return False
        return closed.time - self._gap < part.moment <= closed.latest
