"""The service's main job on a real broker."""

import socket
from contextlib import closing

import pytest
from kafka import TopicPartition

from devtools.broker import free_port
from tests.service.events import at, baskets, encoded, essence, library, library_batches
from tests.service.on_kafka import Threaded, until
from tidemine.settings import ALGORITHMS
from tidemine_service.config import Config
from tidemine_service.kafka.connection import open_producer

ALL = {"algorithm": "hui", "window_batches": 0}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_gives_the_librarys_results(deploy, algorithm):
    miner = {"algorithm": algorithm, "batch_size": 100, "window_batches": 3, "top_k": 20}
    service = deploy({"m": miner | {"every_batch": True, "every_seconds": 0.2}})
    events = baskets(750)
    service.send([*events[:300], b"not json", *events[300:]])
    instance = service.start()

    assert essence(service.ask(min_length=2)) == library(service.settings(), events, min_length=2)
    expected = library(service.settings(), events)
    until(lambda: expected in map(essence, service.triggered("timer")))
    instance.stop()
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)
    assert [(letter["value"], letter["offset"]) for letter in service.dead_letters] == [(b"not json", "300")]
    assert instance.error is None


def test_sigterm_drains_and_the_group_shows_the_offsets(deploy):
    service = deploy({"m": ALL | {"batch_size": 10, "every_batch": True}}, checkpoint_seconds=600)
    instance = service.spawn().reach("running")
    service.send(baskets(205))
    until(lambda: instance.metric("events_total") == 205)
    assert instance.stop() == 0
    assert len(service.read_to_end()) == 20
    with service.admin() as admin:
        offsets = admin.list_group_offsets(service.config.name)[service.config.name]
    assert offsets[TopicPartition(service.config.input, 0)].offset == 205
    assert all(line.startswith('{"time"') for line in instance.log.splitlines())


def test_an_answer_covers_events_behind_an_open_transaction(deploy, name):
    service = deploy({"m": ALL})
    service.start().reach("running")
    with closing(open_producer(service.config.kafka, transactional_id=name)) as producer:
        producer.init_transactions()
        for finish, expected in ((producer.commit_transaction, 2), (producer.abort_transaction, 3)):
            producer.begin_transaction()
            producer.send(service.config.input, encoded(at(0))).get(30)
            service.send([at(1)])
            request_id = service.request()
            service.ask(top_k=-1)  # Refused at once, which shows that the first has been read.
            assert not service.answers(request_id)
            finish()
            assert until(lambda: service.answers(request_id))[0]["transactions"] == expected  # noqa: B023


def test_a_large_result_and_a_large_checkpoint_go_in_parts(deploy, broker):
    kafka = {"bootstrap_servers": broker, "max_message_bytes": 100_000}
    service = deploy({"m": ALL | {"min_value": 1}}, kafka=kafka)
    events = baskets(10_000, items=40)
    service.send(events)
    instance = service.start()
    expected = library(service.settings(), events)
    assert len(encoded(expected)) > 500_000
    assert essence(service.ask()) == expected
    instance.stop()
    service.start()
    assert essence(service.ask()) == expected


def test_a_replay_over_partitions_gives_the_windows_of_the_time(deploy):
    miner = {"algorithm": "hui", "batch_seconds": 3600, "window_batches": 2, "every_batch": True, "top_k": 5}
    service = deploy({"m": miner}, input_partitions=3)
    events = baskets(12_000, seconds_apart=10)
    for event in events[6000:]:
        event["timestamp"] += 14 * 86_400
    service.send(
        [event | {"padding": "x" * 40 + str(n) * 9} for n, event in enumerate(events) if n % 50], partition=0
    )
    service.send(events[::50], partition=1)
    instance = service.start()
    assert essence(service.ask()) == library(service.settings(), events)
    instance.stop()
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)
    assert not service.dead_letters


def test_at_the_memory_limit_events_stay_in_kafka(deploy):
    service = deploy({"m": ALL}, limits={"window_megabytes": 0.01})
    service.send(baskets(500))
    instance = service.start().reach("memory_limit")
    service.send(baskets(100))
    assert "memory limit" in service.ask()["error"]
    assert not instance.monitor.ready
    instance.stop()
    service.configure({"m": ALL}, limits={"window_megabytes": 100})
    service.start()
    assert service.ask()["transactions"] == 600


def test_a_global_miner_follows_new_partitions(deploy):
    service = deploy({"m": ALL})
    service.start().reach("running")
    with service.admin() as admin:
        admin.create_partitions({service.config.input: 2})
    with closing(open_producer(service.config.kafka, metadata_max_age_ms=100)) as producer:
        until(lambda: len(producer.partitions_for(service.config.input)) == 2)
        producer.send(service.config.input, encoded(at(0)), partition=1).get(30)
    until(lambda: service.ask()["transactions"] == 1)


def test_an_unreachable_broker_is_named_and_retried(caplog):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", free_port()))
        address = "{}:{}".format(*unused.getsockname())
        kafka = {"bootstrap_servers": address, "timeout_seconds": 0.1}
        instance = Threaded(Config.model_validate({"kafka": kafka, "miners": {"m": ALL}}))
        instance.reach("waiting_for_broker")
        assert address in instance.monitor.detail
        assert not instance.monitor.ready
        until(lambda: caplog.messages.count("retrying") == 2)
        instance.stop()
    assert [record.fields["seconds"] for record in caplog.records if record.msg == "retrying"][:2] == [0.5, 1]
