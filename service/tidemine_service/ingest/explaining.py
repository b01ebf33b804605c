"""Says how messages would be understood, so that someone can check a mapping against a real topic."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import msgspec

from tidemine.common.instants import iso_time
from tidemine.events.encode import to_events
from tidemine.events.mapping import WITH_KEYS
from tidemine.model.transactions import REVISE, VOID
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.events import Events
from tidemine_service.ingest.gathering import Gatherer
from tidemine_service.ingest.poll import Poll
from tidemine_service.ingest.records import Records


class Explanation(NamedTuple):
    """What one message or gathered transaction would come to."""

    outcome: Literal["event", "revision", "void", "refused"]
    offset: int
    """That of its message. A gathered transaction has that of the last one read."""
    event: dict[str, Any] | None = None
    """Under the standard names, with money scaled and the time that would count, in UTC."""
    reason: str = ""
    message: str = ""


class Explained(NamedTuple):
    """What a sample of the input would come to."""

    explanations: list[Explanation]
    skipped: int
    events: list[Events]
    """The same transactions in columns, to try a miner's prices on."""


def explain(records: Records, decoder: Decoder, now: float) -> Explained:
    """`records` are of one partition. Open transactions are closed at their end. Raises RegistryAwayError."""
    poll, gatherer = Poll(records, decoder, now), Gatherer(decoder) if decoder.gather else None
    runs = [poll.events(gatherer)]
    if gatherer and len(records) and (rest := gatherer.close_all(int(records.offsets[-1]))):
        runs.append(rest)
    explanations = [each for events in runs for each in _understood(events)]
    explanations += [
        Explanation("refused", r.record.offset, None, r.reason, r.message) for r in runs[0].unusable
    ]
    return Explained(sorted(explanations, key=lambda each: each.offset), poll.messages.skipped, runs)


def _understood(events: Events) -> list[Explanation]:
    transactions, explanations = events.transactions, []
    assert transactions.places is not None and transactions.received is not None
    for row, written in enumerate(to_events(replace(transactions, actions=None), WITH_KEYS)):
        event = msgspec.to_builtins(written)
        seconds = event.get("timestamp", float(transactions.received[row]))
        event["timestamp"] = iso_time(seconds) if seconds == seconds else None
        action = None if transactions.actions is None else transactions.actions[row]
        offset = int(events.records.offsets[transactions.places[row]])
        outcome: Any = "void" if action == VOID else "revision" if action == REVISE else "event"
        explanations.append(Explanation(outcome, offset, event))
    return explanations
