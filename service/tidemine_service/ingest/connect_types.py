"""Reads the JSON that Kafka Connect writes, in which a schema may stand beside each payload.

Only that schema says that some text is a decimal in Base64, or that a number counts days.
"""

import base64
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import msgspec

from tidemine_service.ingest.decimals import scaled_decimal

_Convert = Callable[[Any], Any]
_EPOCH = datetime(1970, 1, 1)
# These come from columns without a zone, so they become text without one, for `timezone` to apply to.
_MICROSECONDS = {
    "io.debezium.time.Date": 86_400_000_000,
    "org.apache.kafka.connect.data.Date": 86_400_000_000,
    "io.debezium.time.Timestamp": 1000,
    "org.apache.kafka.connect.data.Timestamp": 1000,
    "io.debezium.time.MicroTimestamp": 1,
    "io.debezium.time.NanoTimestamp": 0.001,
}


class _Wrapped(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: Any


_decode_wrapped = msgspec.json.Decoder(_Wrapped).decode


def payload_of(message: bytes) -> Any:
    """Raises ValueError or `msgspec.DecodeError` for what is not JSON."""
    try:
        wrapped = _decode_wrapped(message)
    except msgspec.ValidationError:
        return msgspec.json.decode(message)
    convert = _converter_of(bytes(wrapped.schema))
    return convert(wrapped.payload) if convert and type(wrapped.payload) is dict else wrapped.payload


def variable_decimal(value: Any) -> Any:
    """A `numeric` column with no scale of its own comes as an object, which needs no schema to read."""
    if type(value) is dict and value.keys() == {"scale", "value"}:
        with suppress(ValueError, TypeError):
            return _decimal(value["scale"], value["value"])
    return value


@lru_cache(maxsize=256)
def _converter_of(schema: bytes) -> _Convert | None:
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        return _converter(msgspec.json.decode(schema))
    return None


def _converter(schema: dict[str, Any]) -> _Convert | None:
    """None where the value needs no change."""
    name = schema.get("name")
    if name == "org.apache.kafka.connect.data.Decimal":
        return partial(_decimal, int(schema["parameters"]["scale"]))
    if name in _MICROSECONDS:
        return partial(_local_time, _MICROSECONDS[name])
    fields = {field["field"]: _converter(field) for field in schema.get("fields", ())}
    changed = {field: convert for field, convert in fields.items() if convert}
    return partial(_struct, changed) if changed else None


def _struct(converters: dict[str, _Convert], struct: Any) -> Any:
    for field, convert in converters.items() if type(struct) is dict else ():
        # A value that cannot be read, such as the date "infinity", matters only in a mapped column.
        if struct.get(field) is not None:
            try:
                struct[field] = convert(struct[field])
            except (ValueError, TypeError, OverflowError):
                struct[field] = f"unreadable: {struct[field]!r:.50}"
    return struct


def _decimal(scale: int, value: Any) -> Any:
    if not isinstance(value, str):  # The converter's decimal.format is NUMERIC.
        return value
    return scaled_decimal(base64.b64decode(value, validate=True), scale)


def _local_time(unit: float, count: int) -> str:
    if not isinstance(count, int):
        raise TypeError("a time must be a whole number")
    return (_EPOCH + timedelta(microseconds=count * unit)).isoformat()
