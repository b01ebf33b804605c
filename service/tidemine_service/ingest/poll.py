"""One read of a partition, decoded and gathered once for all the miners."""

from collections.abc import Mapping
from functools import cached_property

from tidemine_service.ingest.decoding import Decoder, Messages, WholeEvents
from tidemine_service.ingest.events import Events, rejected_records
from tidemine_service.ingest.gathering import Gatherer
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.replays import Audience, by_audience


class Poll:
    def __init__(self, records: Records, decoder: Decoder, now: float, audience: Audience = None) -> None:
        """`now` is the wall clock."""
        self.audience = audience
        self.records, self._decoder, self._now = records, decoder, now
        self._whole: WholeEvents | None = None
        self._later: dict[int, Poll] = {}
        self._events: dict[Gatherer | None, Events] = {}

    def since(self, offset: int) -> "Poll":
        """The records at or past an offset. A miner that is ahead of the reader has had the others."""
        if (records := self.records.since(offset)) is self.records:
            return self
        return self._later.setdefault(offset, Poll(records, self._decoder, self._now, self.audience))

    def by_audience(self, service: str, reset_times: Mapping[str, float]) -> list["Poll"]:
        """Itself, unless it holds replayed dead letters, which are not for every miner."""
        runs = list(by_audience(self.records, service, reset_times))
        if runs[0][0] is self.records:
            return [self]
        return [Poll(records, self._decoder, self._now, audience) for records, audience in runs]

    def decode(self, decoded: WholeEvents | None = None) -> int:
        """Decode now, unless another process has. Returns how many are skipped. Raises RegistryAwayError."""
        self._whole = decoded or self._whole
        if not self.records:
            return 0
        return self.messages.skipped if self._decoder.gather else self._decoded().skipped

    def _decoded(self) -> WholeEvents:
        self._whole = self._whole or self._decoder.whole_events(self.records)
        return self._whole

    @cached_property
    def messages(self) -> Messages:
        return self._decoder.messages(self.records)

    def events(self, gatherer: Gatherer | None) -> Events:
        """The records' own events, or those that they complete in a gatherer, which takes them only once."""
        if gatherer is not None and self.audience is not None:
            return self._gathered_apart
        if gatherer not in self._events:
            self._events[gatherer] = (
                self._whole_events()
                if gatherer is None
                else gatherer.add(self.records, self.messages, self._now)
            )
        return self._events[gatherer]

    @cached_property
    def _gathered_apart(self) -> Events:
        """The miners may share a gatherer, which must not get what is only for some of them."""
        return Gatherer(self._decoder).add_and_close(self.records, self.messages, self._now)

    def _whole_events(self) -> Events:
        transactions, rejections, _ = self._decoded()
        return Events(
            transactions, self.records, self._decoder.mapping, rejected_records(self.records, rejections)
        )
