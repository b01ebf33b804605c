"""Gathers the messages of one key whose times fall in one bucket."""

from math import inf

from tidemine.events.packed import line_fields
from tidemine_service.config.gather import GatherConfig
from tidemine_service.ingest.events import RejectedError
from tidemine_service.ingest.gathering.assembly import Assembly, Part
from tidemine_service.ingest.gathering.groups import Line


class ByTime:
    def __init__(self, config: GatherConfig, assembly: Assembly) -> None:
        self._length, self._grace, self._assembly = config.seconds, config.grace_seconds, assembly
        self.period = config.seconds + config.grace_seconds
        """The longest that a transaction waits for its next message."""

    def add(self, part: Part, key_time: float) -> None:
        """`key_time` is the arrival clock, as it stands for the part's key."""
        assembly, groups, key, message = self._assembly, self._assembly.groups, part.key, part.message
        bucket = self._bucket(part.moment)
        group = groups.open.get((key, bucket))
        if group is None and bucket <= groups.last_closed.get(key, -inf):
            raise RejectedError("late", "the message's time bucket has closed; raise gather.grace_seconds")
        # A time ahead of the message's own arrival is a sensor's wrong clock, and closes nothing.
        unfinished = min(bucket, self._bucket(min(part.moment, part.arrival) - self._grace))
        while (oldest := groups.oldest_bucket(key)) is not None and oldest < unfinished:
            assembly.close(groups.open[key, oldest])
        delay = max(0.0, key_time - part.moment)
        due = (bucket + 1) * self._length + delay + self._grace
        if group is None:
            group = assembly.open(part, bucket, bucket * self._length, due)
        line, line_id = None if part.bands is not None else Line(*line_fields(message)), None
        if part.bands is None and (message.id not in (None, "") or message.line_id is not None):
            # As with whole events, a duplicate is a message that repeats both an id and its content.
            line_id = repr((message.id, message.line_id, message.timestamp, line_fields(message)))
        assembly.extend(group, part, line, line_id, due)

    def void(self, part: Part, key_time: float) -> bool:
        """A bucket has no id, so a void can only be meant for a whole event in the windows."""
        return True

    def _bucket(self, moment: float) -> int:
        """Counted in whole microseconds, since 0.3 / 0.1 is below 3 in floating point."""
        return round(moment * 1e6) // round(self._length * 1e6)
