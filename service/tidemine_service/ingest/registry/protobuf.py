"""Protobuf data as JSON, under the names in the .proto file. Decimals and money become text."""

import base64
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from importlib import import_module
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from tidemine_service.ingest.decimals import scaled_decimal
from tidemine_service.ingest.registry.client import Schema

_File = descriptor_pb2.FileDescriptorProto
_Convert = Callable[[Any], Any]
_BUILT_IN = ("google/protobuf/", "google/type/")
"""Registries leave these out of a schema's references, and Confluent's own files too."""

_VALUES: dict[str, _Convert] = {
    "confluent.type.Decimal": lambda decimal: scaled_decimal(decimal.value, decimal.scale),
    "google.type.Decimal": lambda decimal: decimal.value,
    "google.type.Money": lambda money: money.units + Decimal(money.nanos).scaleb(-9),
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.protobuf.Timestamp": lambda time: time.seconds + time.nanos / 1e9,
    "google.protobuf.Any": lambda _: None,  # Its type need not be in the schema.
}


def reader(schema: Schema) -> Callable[[bytes], bytes]:
    pool, main = descriptor_pool.DescriptorPool(), _parsed("main.proto", schema.text)
    files = {name: _parsed(name, text) for name, text in schema.references.items()}
    _add(pool, main, files, set())
    encode = msgspec.json.Encoder().encode

    @cache
    def typed(indexes: tuple[int, ...]) -> tuple[Any, _Convert]:
        names, messages = [main.package] if main.package else [], main.message_type
        for index in indexes:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(names))
        return message_factory.GetMessageClass(descriptor).FromString, _converter(descriptor, {})

    def to_json(data: bytes) -> bytes:
        indexes, start = _indexes(data)
        parse, convert = typed(indexes)
        return encode(convert(parse(data[start:])))

    return to_json


def _indexes(data: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the file this is, and where it starts. A count comes first; all are zigzag varints."""
    if data[0] == 0:
        return (0,), 1
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(data[:500], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), end
    raise ValueError("its message indexes do not end")


def _parsed(name: str, text: str) -> Any:
    file = _File.FromString(base64.b64decode(text, validate=True))
    file.name = name
    return file


def _add(pool: Any, file: Any, files: dict[str, Any], added: set[str]) -> None:
    for name in file.dependency:
        if name not in added:
            added.add(name)
            _add(pool, files.get(name) or _built_in(name), files, added)
    pool.Add(file)


def _built_in(name: str) -> Any:
    if name.startswith(_BUILT_IN):
        module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
        return _File.FromString(module.DESCRIPTOR.serialized_pb)
    if name == "confluent/meta.proto":  # It declares only options.
        return _File(name=name)
    if name in ("confluent/type/decimal.proto", "confluent/types/decimal.proto"):
        field = descriptor_pb2.FieldDescriptorProto
        fields = [
            field(name="value", number=1, type=field.TYPE_BYTES),
            field(name="scale", number=3, type=field.TYPE_INT32),
        ]
        decimal = descriptor_pb2.DescriptorProto(name="Decimal", field=fields)
        return _File(name=name, package="confluent.type", message_type=[decimal], syntax="proto3")
    raise ValueError(f"it imports {name}, which is not among its references")


def _converter(descriptor: Any, known: dict[str, _Convert]) -> _Convert:
    """From a message to plain objects. It is built once for a type, so it is quicker than `MessageToDict`."""
    name = descriptor.full_name
    if name in _VALUES or name.startswith("google.protobuf."):
        return _VALUES.get(name, json_format.MessageToDict)
    if name not in known:
        steps: list[tuple[str, bool, _Convert | None]] = []

        def convert(message: Any) -> dict[str, Any]:
            document = {}
            for field, may_be_unset, inner in steps:
                if not may_be_unset or message.HasField(field):
                    value = getattr(message, field)
                    document[field] = value if inner is None else inner(value)
            return document

        known[name] = convert  # Before its fields, since a message may hold its own type.
        steps += [(field.name, field.has_presence, _field(field, known)) for field in descriptor.fields]
    return known[name]


def _field(field: Any, known: dict[str, _Convert]) -> _Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        inner = _field(field.message_type.fields_by_name["value"], known) or (lambda value: value)
        return lambda entries: {str(key): inner(value) for key, value in entries.items()}
    one: _Convert | None = None
    if field.message_type:
        one = _converter(field.message_type, known)
    elif field.enum_type:
        one = {value.number: value.name for value in field.enum_type.values}.get
    if not field.is_repeated:
        return one
    return list if one is None else lambda values: list(map(one, values))
