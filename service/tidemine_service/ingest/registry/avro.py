"""Avro data as JSON. Decimals become text, and timestamps ISO 8601."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from tidemine_service.ingest.registry.client import Schema


def reader(schema: Schema) -> Callable[[bytes], bytes]:
    named: dict[str, Any] = {}
    for text in schema.references.values():
        fastavro.parse_schema(json.loads(text), named)
    parsed = fastavro.parse_schema(json.loads(schema.text), named)
    read, encode = fastavro.schemaless_reader, msgspec.json.Encoder().encode

    def to_json(data: bytes) -> bytes:
        stream = BytesIO(data)
        document = read(stream, parsed, None)
        if stream.tell() < len(data):
            raise ValueError("there are bytes after its end")
        return encode(document)

    return to_json
