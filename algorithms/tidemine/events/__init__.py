"""Events: transactions written as JSON or as Python objects."""

from tidemine.events.decode import REASONS, decode_events, explain, past_limits, strip_registry_header
from tidemine.events.encode import encode_events
from tidemine.events.objects import to_transactions
from tidemine.events.schema import EventMapping, event_schema, message_shape, parse_timestamp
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
    "explain",
    "message_shape",
    "parse_timestamp",
    "past_limits",
    "strip_registry_header",
    "to_transactions",
]
