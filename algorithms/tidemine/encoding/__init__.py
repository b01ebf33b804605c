"""Results as text, made from their arrays with no Python object for each pattern."""

from tidemine.encoding.json import from_json, header_fields, json_chunks, json_lists, json_patterns

__all__ = ["from_json", "header_fields", "json_chunks", "json_lists", "json_patterns"]
