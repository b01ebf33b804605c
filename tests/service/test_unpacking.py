"""The compiled reading of record batches gives what kafka-python's own does."""

import random
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from tests.service.events import examples
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.ingest.records import Record, Records
from tidemine_service.kafka.connection import open_admin, open_consumer, open_producer
from tidemine_service.kafka.internals import WholeBatches, send_packed
from tidemine_service.kafka.packing import pack
from tidemine_service.kafka.unpacking import unpack


def messages(rng, count):
    for _ in range(count):
        key, value = (
            rng.choice([None, b"", rng.randbytes(rng.choice([1, 63, 64, 20_000]))]) for _ in range(2)
        )
        headers = [("trace", rng.randbytes(9))] * rng.randrange(3)
        yield key, b"" if key is None and value is None else value, headers, rng.randrange(2 * 10**12)


def read(kafka, place, start, whole):
    records = []
    with closing(open_consumer(kafka, fetch_max_wait_ms=10, whole_batches=[place.topic] * whole)) as consumer:
        consumer.assign([place])
        consumer.seek(place, start)
        end = consumer.end_offsets([place])[place]
        while consumer.position(place) < end:
            polled = consumer.poll(timeout_ms=50).get(place, [])
            records += unpack(polled).since(start) if whole else polled
    return [
        Record(record.key, record.value, record.timestamp, record.offset, [*record.headers])
        for record in records
    ]


@pytest.mark.parametrize("time_type", ["CreateTime", "LogAppendTime"])
def test_every_codec_with_committed_and_aborted_transactions(broker, name, time_type):
    kafka, rng, place = KafkaConfig(bootstrap_servers=broker), random.Random(0), TopicPartition(name, 0)
    with closing(open_admin(kafka)) as admin:
        configs = {"message.timestamp.type": time_type, "retention.ms": "-1"}  # The messages' times are old.
        admin.create_topics({name: {"num_partitions": 1, "configs": configs}})
        admin.wait_for_topics([name])
    for codec in (None, "gzip", "snappy", "lz4", "zstd"):
        with closing(
            open_producer(kafka, compression_type=codec, transactional_id=name, linger_ms=100)
        ) as producer:
            producer.init_transactions()
            for finish in (producer.commit_transaction, producer.abort_transaction):
                producer.begin_transaction()
                for key, value, headers, time in messages(rng, 30):
                    producer.send(name, value, key, headers, timestamp_ms=time // 2)
                producer.flush()
                finish()
    expected = read(kafka, place, 7, whole=False)
    assert len(expected) == 5 * 30 - 7
    assert read(kafka, place, 7, whole=True) == expected


def test_packed_batches_read_back_as_they_were_sent_also_where_the_broker_wants_them_smaller(broker, name):
    kafka, place = KafkaConfig(bootstrap_servers=broker), TopicPartition(name, 0)
    with closing(open_admin(kafka)) as admin:
        configs = {"max.message.bytes": "100000", "retention.ms": "-1"}
        admin.create_topics({name: {"num_partitions": 1, "configs": configs}}, wait_for_metadata=True)
    sent = [(key, value, time // 2, headers) for key, value, headers, time in messages(random.Random(1), 300)]
    with closing(open_producer(kafka)) as producer:
        for batch in [send_packed(producer, place, packed) for packed in pack(sent)]:
            batch.get(60)
    assert [(r.key, r.value, r.timestamp, r.headers) for r in read(kafka, place, 0, whole=False)] == sent


def test_headers_follow_their_records_through_cuts_and_joins():
    lists = [[], [("a", b"1"), ("bb", b""), ("a", b"2")], [], [("bb", b"3")]]
    records = Records.of([Record(None, b"", 0, offset, own) for offset, own in enumerate(lists)])
    both = Records.of([Record(None, b"", 0, 0)]) + records.since(1) + records
    assert [record.headers for record in both] == both.headers.lists(8) == lists * 2
    assert (both.header("a"), both.header("bb"), both.header("c")) == (
        {1: b"2", 5: b"2"},
        {1: b"", 3: b"3", 5: b"", 7: b"3"},
        {},
    )


def built(magic, count):
    builder = MemoryRecordsBuilder(magic, 0, 10**7)
    for key, value, headers, time in messages(random.Random(magic), count):
        builder.append(time, key and key[:70], value and value[:70], headers if magic == 2 else [])
    builder.close()
    return builder.buffer()


def polled_from(data):
    batches = WholeBatches(MemoryRecords(data))
    return [record for batch in iter(batches.next_batch, None) for record in batch]


def test_an_old_format_among_the_new():
    data = built(1, 3) + built(2, 4)
    expected = [(r.key, r.value, r.timestamp) for batch in MemoryRecords(data) for r in batch]
    assert [record[:3] for record in unpack(polled_from(data))] == expected


def test_fuzzed_batches_are_refused_or_stay_inside_their_bytes():
    rng, refused = random.Random(0), 0
    for _ in range(examples(2000)):
        data = bytearray(built(2, 5))
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(57, len(data))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
        try:
            records = unpack(polled_from(bytes(data)))
        except CorruptRecordError:
            refused += 1
        else:
            assert all(part is None or part in data for part in [*records.keys, *records.values])
    assert refused
