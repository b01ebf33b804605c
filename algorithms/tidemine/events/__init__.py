"""Events: transactions written as JSON or as Python objects."""

from tidemine.events.bounds import strip_registry_header
from tidemine.events.decode import REASONS, decode_events
from tidemine.events.encode import encode_events
from tidemine.events.mapping import EventMapping
from tidemine.events.objects import to_transactions
from tidemine.events.schema import event_schema
from tidemine.events.timestamps import parse_timestamp
from tidemine.limits import MAX_DEPTH, MAX_EVENT_BYTES, MAX_LINES, MAX_NUMBER, MAX_TEXT

__all__ = [
    "MAX_DEPTH",
    "MAX_EVENT_BYTES",
    "MAX_LINES",
    "MAX_NUMBER",
    "MAX_TEXT",
    "REASONS",
    "EventMapping",
    "decode_events",
    "encode_events",
    "event_schema",
    "parse_timestamp",
    "strip_registry_header",
    "to_transactions",
]
