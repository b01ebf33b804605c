"""One read of a partition, decoded and gathered once for all the miners."""

from functools import cached_property

from tidemine_service.ingest.decoding import Decoder, Messages
from tidemine_service.ingest.events import Events, rejections
from tidemine_service.ingest.gathering import Gatherer
from tidemine_service.ingest.records import Records


class Poll:
    def __init__(self, records: Records, decoder: Decoder, now: float) -> None:
        """`now` is the wall clock."""
        self.records, self._decoder, self._now = records, decoder, now
        self._later: dict[int, Poll] = {}
        self._events: dict[Gatherer | None, Events] = {}

    def since(self, offset: int) -> "Poll":
        """The records at or past an offset. A miner that is ahead of the reader has had the others."""
        if (records := self.records.since(offset)) is self.records:
            return self
        return self._later.setdefault(offset, Poll(records, self._decoder, self._now))

    @cached_property
    def messages(self) -> Messages:
        return self._decoder.messages(self.records)

    def events(self, gatherer: Gatherer | None) -> Events:
        """The records' own events, or those that they complete in a gatherer, which takes them only once."""
        if gatherer not in self._events:
            self._events[gatherer] = (
                self._whole_events()
                if gatherer is None
                else gatherer.add(self.records, self.messages, self._now)
            )
        return self._events[gatherer]

    def _whole_events(self) -> Events:
        unusable = rejections(self.records, self.messages.refusals)
        return Events(self._decoder.columns(self.messages), self.records, self._decoder.mapping, unusable)
