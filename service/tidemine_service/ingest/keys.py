"""The keys of messages, as text."""

from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import Array
from tidemine.common.interning import intern
from tidemine.model.catalogue import item_name
from tidemine_service.ingest.registry import Transcoder

_INTEGER_BYTES = (4, 8)


def key_text(key: bytes | None, key_format: str = "auto") -> str | None:
    if key is None:
        return None
    # Java's serializers write numbers in four or eight bytes. No text starts with a zero byte.
    if len(key) in _INTEGER_BYTES and (key_format == "integer" or (key_format == "auto" and key[0] == 0)):
        return str(int.from_bytes(key, "big", signed=True))
    return item_name(key.decode("utf-8", "backslashreplace"))  # Escapes keep keys that are no text apart.


def key_texts(
    keys: list[bytes | None], key_format: str = "auto", registry: Transcoder | None = None
) -> Array:
    distinct, codes = intern(keys)
    with suppress(TypeError):  # Some are None.
        # Plain text, as is usual, needs no look at each key.
        if key_format != "integer" and (joined := b"\n".join(distinct)).isascii() and b"\0" not in joined:
            return np.fromiter(map(bytes.decode, distinct), object, len(distinct))[codes]
    texts = [
        key_text(key, key_format) if document is None else _document_text(document)
        for key, document in zip(distinct, registry_documents(distinct, registry), strict=True)
    ]
    return np.array(texts, object)[codes]


def registry_documents(keys: list[bytes | None], registry: Transcoder | None) -> list[Any]:
    """What each key holds, or None if it is not in the registry's format."""
    if registry is None:
        return [None] * len(keys)
    # A small number in eight bytes would pass for a header with the id 0, which no schema has.
    framed = [key if key and any(key[:5]) else None for key in keys]
    converted, _ = registry.to_json(framed)
    return [None if json is key else json_document(json) for key, json in zip(framed, converted, strict=True)]


def json_document(text: bytes | None) -> Any:
    try:
        return msgspec.json.decode(text or b"")
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None


def _document_text(document: Any) -> str:
    """A record of one field stands for that field."""
    while isinstance(document, dict) and len(document) == 1:
        [document] = document.values()
    return item_name(document if isinstance(document, str) else msgspec.json.encode(document).decode())
