"""Messages from Confluent's own serializers."""

import importlib
import json
import ssl
import sys
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import google.type.money_pb2
import grpc_tools
import pytest
import trustme
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, decimal_to_protobuf
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2
from grpc_tools import protoc
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from devtools.registry import Registry
from tests.service.events import baskets, essence, library
from tests.service.on_kafka import until
from tests.service.test_decoding_processes import READ, Backlog
from tidemine_service.config import Config
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.records import Record, Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.ingest.registry.client import Client
from tidemine_service.messages.headers import REPLAY, Replay

MINER = {"algorithm": "hui", "batch_size": 20, "window_batches": 4}
VALUE, KEY = (SerializationContext("sales", field) for field in (MessageField.VALUE, MessageField.KEY))
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
EVENTS = [
    event
    | {
        "id": str(n),
        "items": [{k: v for k, v in line.items() if k != "probability"} for line in event["items"]],
    }
    for n, event in enumerate(baskets(90))
]
LINE_PROTO = """syntax = "proto3"; package shop;
import "confluent/type/decimal.proto"; import "google/type/money.proto";
import "google/protobuf/wrappers.proto";
message Line {
  string item = 1; google.protobuf.Int64Value quantity = 2;
  oneof money { confluent.type.Decimal price = 3; google.type.Money amount = 4; }
}"""
SALE_PROTO = """syntax = "proto3"; package shop;
import "tidemine_test_line.proto"; import "google/protobuf/timestamp.proto";
message Till {
  message Other {}
  message Sale {
    enum State { VIEWED = 0; PAID = 1; }
    string id = 1; google.protobuf.Timestamp timestamp = 2; repeated Line items = 3; State state = 4;
    map<string, string> tags = 5;
  }
}"""


@pytest.fixture
def registry():
    with closing(Registry()) as running:
        yield running


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": kind} for n, kind in fields.items()],
    }


def decoder(url, events=None, **stated):
    tables = {"miners": {"m": MINER}, "schema_registry": {"url": url, **stated}, "events": events or {}}
    return Decoder(Config.model_validate(tables), patience=60)


def decoded(reading, values, key=None):
    return reading.messages(Records.of([Record(key, value, 0, n) for n, value in enumerate(values)]))


def in_avro(registry, events):
    """The line is a schema of its own, and the sale's gains a field half-way."""
    client = SchemaRegistryClient({"url": registry.url})
    price = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
    line = record("shop.Line", item="string", quantity="int", price=["null", price])
    client.register_schema("shop/line", Schema(json.dumps(line), "AVRO"))
    time = {"type": "long", "logicalType": "timestamp-micros"}
    fields = {"id": "string", "timestamp": time, "items": {"type": "array", "items": "shop.Line"}}
    references = [SchemaReference("shop.Line", "shop/line", 1)]
    writers = [
        AvroSerializer(
            client, Schema(json.dumps(record("shop.Sale", **own)), "AVRO", references), conf=BY_TOPIC
        )
        for own in (fields, {"till": "int"} | fields)
    ]
    for n, event in enumerate(events):
        lines = [line | {"price": Decimal(str(line["price"]))} for line in event["items"]]
        typed = {"till": 1, "timestamp": datetime.fromtimestamp(event["timestamp"], UTC), "items": lines}
        yield writers[2 * n // len(events)](event | typed, VALUE)


def in_json_schema(registry, events):
    schema = json.dumps({"title": "Sale", "type": "object", "required": ["items"]})
    writer = JSONSerializer(schema, SchemaRegistryClient({"url": registry.url}), conf=BY_TOPIC)
    return [writer(event, VALUE) for event in events]


@pytest.fixture(scope="module")
def sale(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    (folder / "tidemine_test_line.proto").write_text(LINE_PROTO)
    (folder / "tidemine_test_sale.proto").write_text(SALE_PROTO)
    imported = descriptor_pb2.FileDescriptorSet()
    for module in (decimal_pb2, google.type.money_pb2):
        module.DESCRIPTOR.CopyToProto(imported.file.add())
    (folder / "imported").write_bytes(imported.SerializeToString())
    paths = [
        f"-I{folder}",
        f"-I{Path(grpc_tools.__file__).parent / '_proto'}",
        f"--descriptor_set_in={folder}/imported",
    ]
    assert (
        protoc.main(["", *paths, f"--python_out={folder}", *(file.name for file in folder.glob("*.proto"))])
        == 0
    )
    generated = folder / "tidemine_test_line_pb2.py"
    generated.write_text(
        generated.read_text().replace("from confluent.", "from confluent_kafka.schema_registry.confluent.")
    )
    sys.path.append(str(folder))
    yield importlib.import_module("tidemine_test_sale_pb2").Till.Sale
    sys.path.remove(str(folder))


def in_protobuf(registry, events, sale):
    writer = ProtobufSerializer(sale, SchemaRegistryClient({"url": registry.url}), BY_TOPIC)
    for event in events:
        message = sale(id=event["id"], state="PAID", tags={"store": "a"})
        message.timestamp.FromSeconds(int(event["timestamp"]))
        for n, line in enumerate(event["items"]):
            amount, price = (
                line["price"] * line["quantity"],
                decimal_to_protobuf(Decimal(str(line["price"])), 2),
            )
            money = {"amount": {"units": int(amount), "nanos": int((amount - int(amount)) * 1e9)}}
            message.items.add(
                item=line["item"],
                quantity={"value": line["quantity"]},
                **(money if n % 2 else {"price": price}),
            )
        yield writer(message, VALUE)


@pytest.mark.parametrize("partitions", [1, 2], ids=["direct", "rekeyed"])
def test_every_format_gives_the_json_result_and_a_registry_that_is_away_loses_nothing(
    registry, sale, deploy, partitions
):
    values = [
        *in_avro(registry, EVENTS[:30]),
        *in_protobuf(registry, EVENTS[30:60], sale),
        *in_json_schema(registry, EVENTS[60:80]),
        *EVENTS[80:],
    ]
    registry.status = 503
    miner = {"algorithm": "hui", "batch_seconds": 1e9, "window_batches": 0}
    tables = {
        "schema_registry": {"url": registry.url},
        "input_partitions": partitions,
        "rekey": partitions > 1,
    }
    service = deploy({"m": miner}, **tables)
    service.send(values)
    instance = service.start()
    until(lambda: instance.metric("registry_away"))
    request = service.request()
    assert (instance.metric("events_total"), service.answers(request)) == (0, [])
    registry.status = None
    [answer] = until(lambda: service.answers(request))
    expected = library(service.settings(), EVENTS)
    assert (answer["transactions"], answer["patterns"]) == (90, expected["patterns"])
    assert (service.dead_letters, instance.metric("registry_away")) == ([], 0)


def test_times_enums_and_maps_can_be_mapped(registry, sale):
    values = [*in_protobuf(registry, EVENTS[:1], sale)]
    messages = decoded(decoder(registry.url, {"where": {"state": "PAID"}, "key": "tags.store"}), values)
    assert (list(messages.keys), messages.times) == (["a"], [EVENTS[0]["timestamp"]])
    assert decoded(decoder(registry.url), in_avro(registry, EVENTS[:2])).times == [
        e["timestamp"] for e in EVENTS[:2]
    ]


@pytest.mark.parametrize(
    ("schema", "key", "text"),
    [
        ("string", "s1", "s1"),
        ("int", 7, "7"),
        (record("Key", store="string"), {"store": "berlin"}, "berlin"),
        (record("Key", store="string", till="int"), {"store": "a", "till": 2}, '{"store":"a","till":2}'),
    ],
)
def test_keys_are_decoded(registry, schema, key, text):
    written = AvroSerializer(SchemaRegistryClient({"url": registry.url}), json.dumps(schema), conf=BY_TOPIC)(
        key, KEY
    )
    reading = decoder(registry.url)
    keys = [
        decoded(reading, [b'{"items": []}'], own).keys[0] for own in (written, b"plain", bytes(7) + b"\7")
    ]
    assert keys == [text, "plain", "7"]


def test_a_message_that_cannot_be_read_costs_only_itself(registry):
    [good] = in_avro(registry, EVENTS[:1])
    registry.schemas.append({"schema": "{"})
    broken = b"\0" + len(registry.schemas).to_bytes(4, "big")
    messages = decoded(decoder(registry.url), [good[:-2], good + b"x", b"\0\0\0\1\0{}", broken, b"\0", good])
    assert list(messages.places) == [5]
    words = ["does not fit", "after its end", "schema 256 cannot be used", "not valid AVRO", "not JSON"]
    assert [
        word in rejection.message for word, rejection in zip(words, messages.rejections, strict=True)
    ] == [True] * 5


def test_avro_that_nests_or_repeats_without_end_is_refused(registry):
    registry.schemas.append({"schema": json.dumps(record("Node", next=["null", "Node"]))})
    registry.schemas.append(
        {"schema": json.dumps(record("Marks", marks={"type": "array", "items": record("Mark")}))}
    )
    deep, long = b"\0\0\0\0\1" + b"\2" * 900_000 + b"\0", b"\0\0\0\0\2" + b"\xfe" * 8 + b"\1\0"
    assert [rejection.reason for rejection in decoded(decoder(registry.url), [deep, long]).rejections] == [
        "schema"
    ] * 2


def test_damaged_bytes_are_taken_or_refused(registry, sale):
    good, reading = (
        [*in_avro(registry, EVENTS[:1]), *in_protobuf(registry, EVENTS[:1], sale)],
        decoder(registry.url),
    )

    @settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(good), st.integers(5, 60), st.binary(min_size=1, max_size=9))
    def check(value, at, noise):
        messages = decoded(reading, [value[:at] + noise + value[at + 1 :], value])
        assert (len(messages.places) + len(messages.rejections), messages.places[-1]) == (2, 1)

    check()


def test_the_password_and_tls_are_checked(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "password").write_text("s3cret\n")
    right = {"ssl_cafile": tmp_path / "ca.pem", "username": "me", "password_file": tmp_path / "password"}
    message = [b'\0\0\0\0\1{"items": []}']
    with closing(Registry("me:s3cret", context)) as registry:
        registry.schemas.append({"schema": "{}", "schemaType": "JSON"})
        assert list(decoded(decoder(registry.url, **right), message).places) == [0]
        for url, wrong, words in [
            (registry.url, {"ssl_cafile": None}, "certificate verify failed"),
            (registry.url, {"username": "you"}, "401.*username and password"),
            (registry.url + "/elsewhere", {}, "404.*url"),
        ]:
            with pytest.raises(RegistryAwayError, match=words) as raised:
                decoded(decoder(url, **right | wrong), message)
            assert "s3cret" not in str(raised.value)
    with pytest.raises(ValueError, match="cannot hold a password") as raised:
        decoder("https://me:s3cret@127.0.0.1")
    assert "s3cret" not in str(raised.value)


def test_a_crash_while_the_registry_is_away_loses_nothing(registry, service):
    running = service({"m": MINER}, schema_registry={"url": registry.url})
    values, registry.status = list(in_avro(registry, EVENTS[10:])), 503
    for part in (EVENTS[:10], values[:40], values[40:]):
        running.send(part)
        running.step()
    assert (running.metric("events_total"), running.metric("registry_away")) == (10, 1)
    registry.status = None
    running.restart()
    until(lambda: [running.clock.wait(0.2), running.step(), not running.metric("registry_away")][2])
    assert (essence(running.ask()), running.reasons()) == (library(running.settings(), EVENTS), [])


def test_an_instance_that_loses_its_shards_no_longer_waits_for_the_registry(service, registry):
    running = service({"m": MINER}, schema_registry={"url": registry.url})
    running.send(in_avro(registry, EVENTS))
    registry.status = 503
    running.step()
    assert running.metric("registry_away") == 1
    running.running.pipeline.drop(-1)
    running.running.pipeline.forget_unconsumed()
    running.running.pipeline.step()
    assert running.metric("registry_away") == 0


@pytest.mark.parametrize("divided_by", ["a replay", "a miner that is ahead"])
def test_a_divided_read_waits_for_a_schema_that_only_another_process_can_get(
    service, registry, monkeypatch, divided_by
):
    def away(*_):
        raise RegistryAwayError("away")

    miners = dict.fromkeys(["m", "other"], MINER | {"window_batches": 0})
    running = service(miners, schema_registry={"url": registry.url}, limits={"decoding_processes": 1})
    backlog, pipeline = Backlog(running, monkeypatch), running.running.pipeline
    backlog.read_until_another_process_decodes()
    first, events = backlog.reads * READ, [EVENTS[0] | {"id": f"new {row}"} for row in range(READ)]
    records = [Record(b"k", value, 0, first + row) for row, value in enumerate(in_avro(registry, events))]
    if divided_by == "a replay":
        records[9] = records[9]._replace(headers=[(REPLAY, Replay("tidemine", ("m",), 0, 0).encode())])
    else:
        pipeline.shards[-1].miners["other"].cursors[0].skip_to(first + 9)
    running.running.ends[0] = first + READ
    with monkeypatch.context() as here:
        here.setattr(Client, "schema", away)
        pipeline.consume(0, Records.of(records), first + READ, has_more=True)
        until(lambda: [running.step(), running.metric("registry_away")][1])
    until(lambda: [running.clock.wait(0.2), running.step(), not pipeline.has_unconsumed][2])
    assert running.ask()["transactions"] == len(backlog.events) + READ
