"""Crashes, take-overs and lost topics, on a real broker: what has gone wrong for other stream processors."""

import threading
from contextlib import closing

import pytest
from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import CorruptRecordError

from devtools.broker import free_port
from tests.service import faults
from tests.service.events import at, baskets, essence, library, library_batches
from tests.service.on_kafka import until
from tidemine.errors import SettingError
from tidemine_service.checkpoint.errors import StateError
from tidemine_service.kafka import store
from tidemine_service.kafka.connection import open_consumer
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.store import Store
from tidemine_service.kafka.unpacking import unpack

SLIDING = {"algorithm": "hui", "batch_size": 10, "window_batches": 5, "top_k": 5}


def run_once(service, events):
    """Start an instance, have it take the events, and stop it."""
    service.send(events)
    instance = service.start()
    answer = service.ask()
    instance.stop()
    return answer


def delete_records(service, topic):
    with closing(Offsets(service.config)) as offsets, service.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): offsets.ends(topic, [0])[0]})


def configure_topic(service, topic, **settings):
    configs = {name.replace("_", "."): str(value) for name, value in settings.items()}
    with service.admin() as admin:
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, configs)])


def stored_records(service):
    place, records = TopicPartition(service.config.state_topic, 0), []
    with closing(open_consumer(service.config.kafka, fetch_max_wait_ms=10)) as consumer:
        consumer.assign([place])
        end = consumer.end_offsets([place])[place]
        while consumer.position(place) < end:
            records += consumer.poll(timeout_ms=20).get(place, [])
    return records, end


def test_a_topic_with_one_record_and_a_state_topic_that_ends_in_a_marker(deploy):
    service = deploy({"m": SLIDING})
    assert run_once(service, [at(0)])["transactions"] == 1
    records, end = stored_records(service)
    assert records[-1].offset < end - 1
    assert run_once(service, [])["transactions"] == 1


def test_a_window_outlives_a_restart_and_the_inputs_history(deploy):
    service, events = deploy({"m": SLIDING | {"window_batches": 0}}), baskets(95)
    run_once(service, events[:55])
    delete_records(service, service.config.input)
    answer = run_once(service, events[55:])
    assert essence(answer) == library(service.settings(), events)
    assert answer["missed_events"] == 0


def test_restore_after_compaction(deploy):
    service, events = deploy({"m": SLIDING}), []
    configure_topic(
        service,
        service.config.state_topic,
        segment_ms=100,
        min_cleanable_dirty_ratio=0.01,
        delete_retention_ms=1,
    )
    instance = service.start()

    def first_segment_is_gone():
        service.send(more := baskets(20, seed=len(events)))
        events.extend(more)
        service.ask()
        return all(record.key != b"m/segment/0#0" for record in stored_records(service)[0])

    until(first_segment_is_gone)
    instance.stop()
    assert essence(run_once(service, [])) == library(service.settings(), events)


@pytest.mark.parametrize("loss", ["records deleted", "topic deleted"])
def test_an_emptied_state_topic_stops_the_service(deploy, loss):
    service = deploy({"m": SLIDING})
    run_once(service, baskets(5))
    topic = service.config.state_topic
    if loss == "records deleted":
        configure_topic(service, topic, cleanup_policy="delete")
        delete_records(service, topic)
        configure_topic(service, topic, cleanup_policy="compact")
    else:
        with service.admin() as admin:
            admin.delete_topics([topic])
            until(lambda: topic not in admin.list_topics())
    error = service.start().failure()
    assert isinstance(error, StateError)
    assert f"{topic}, partition 0: the stored state is damaged: it is empty" in str(error)


def test_damaged_state_exits_with_a_message(deploy):
    service = deploy({"m": SLIDING})
    run_once(service, baskets(5))
    segment = next(record for record in stored_records(service)[0] if b"segment" in record.key)
    service.producer.send(service.config.state_topic, segment.value[:-1] + b"?", segment.key).get(30)
    instance = service.spawn()
    assert instance.process.wait(90) == 2
    assert "'m/segment/0' does not match its checksum" in instance.log
    assert "Traceback" not in instance.log


def test_a_state_topic_that_is_not_compacted_is_refused(deploy):
    service = deploy({"m": SLIDING})
    configure_topic(service, service.config.state_topic, cleanup_policy="delete")
    error = service.start().failure()
    assert isinstance(error, SettingError)
    assert "cleanup.policy=compact" in str(error)


def test_input_that_expired_unread_is_reported(deploy, caplog):
    service, events = deploy({"m": SLIDING}), baskets(30)
    run_once(service, events[:10])
    service.send(events[10:17])
    delete_records(service, service.config.input)
    service.send(events[17:])
    instance = service.start()
    answer = service.ask()
    assert essence(answer) == library(service.settings(), events[:10] + events[17:])
    assert (answer["missed_events"], service.ask()["missed_events"]) == (7, 0)
    assert instance.metric("expired_events_total") == 7
    assert "input_expired" in caplog.messages


def test_an_input_that_was_made_anew_stops_the_service(deploy):
    service = deploy({"m": SLIDING})
    run_once(service, baskets(10))
    with service.admin() as admin:
        admin.delete_topics([service.config.input])
        until(lambda: service.config.input not in admin.list_topics())
    assert "truncated or made anew" in str(service.start().failure())


def test_results_that_fall_due_at_the_crash_come_once_and_the_restart_does_not_wait(deploy):
    service, events, port = (
        deploy({"m": SLIDING | {"every_batch": True}}, session_seconds=300),
        baskets(35),
        free_port(),
    )
    service.send(events)
    request_id = service.request()
    crashing = service.spawn(port, faults.command("before_commit", 2))
    assert crashing.process.wait(90) == -9
    instance = service.spawn(port)
    until(lambda: service.answers(request_id))  # Long before the dead instance's session ends.
    assert instance.stop() == 0
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)
    assert len(service.answers(request_id)) == 1


def test_a_standby_takes_over_and_a_frozen_instance_is_fenced(deploy):
    service, events = deploy({"m": SLIDING | {"every_batch": True}}), baskets(200)
    frozen = service.spawn().reach("running")
    standby = service.start().reach("standby")
    service.send(events[:55])
    service.ask()
    assert standby.metric("events_total") == 0
    frozen.freeze()
    service.send(events[55:120])
    assert essence(service.ask()) == library(service.settings(), events[:120])
    frozen.thaw()
    service.send(events[120:160])
    until(lambda: frozen.metric('state{state="standby"}') or standby.monitor.state == "standby")

    standby.stop()  # The shard goes back to an instance that held it before.
    service.send(events[160:])
    assert essence(service.ask()) == library(service.settings(), events)
    assert frozen.stop() == 0
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)


def test_an_owner_that_is_fenced_unawares_publishes_nothing_stale(deploy):
    service, events = deploy({"m": SLIDING | {"every_batch": True}}), baskets(60)
    instance = service.start()
    service.send(events[:25])
    service.ask()
    with closing(Store(service.config, -1)) as intruder:
        intruder.take_over(threading.Event())
    service.send(events[25:])
    assert essence(service.ask()) == library(service.settings(), events)
    assert instance.metric("checkpoint_failures_total") == 1
    instance.stop()
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)


@pytest.mark.parametrize(
    "moment", [(KafkaProducer, "commit_transaction"), (store, "read_state")], ids=["commit", "restore"]
)
def test_a_second_instance_joins_in_the_middle(deploy, monkeypatch, moment):
    service = deploy({"m": SLIDING | {"per_key": True, "every_batch": True}}, input_partitions=2)
    events = [event | {"key": "abcd"[number % 4]} for number, event in enumerate(baskets(200))]
    service.send(events[:100])
    first = service.start()
    for key in "abcd":
        service.ask(key=key)
    if moment[0] is store:
        first.stop()

    original, held, release = getattr(*moment), [], threading.Event()

    def held_up(*arguments):
        if len(held) < (3 if moment[0] is store else 2) and not release.is_set():
            held.append(arguments)
            release.wait()
        return original(*arguments)

    monkeypatch.setattr(*moment, held_up)
    service.send(events[100:])
    if moment[0] is store:
        service.start()
    until(lambda: len(held) == (3 if moment[0] is store else 2))
    second = service.start()
    until(lambda: second.metric("miner_active", miner="m"))
    release.set()

    for key in "abcd":
        assert essence(service.ask(key=key)) == library(service.settings(), events, key)
    until(lambda: len(service.triggered("batch")) >= 20)
    for instance in service.instances:
        instance.stop()
    published = sorted(map(essence, [r for r in service.read_to_end() if r["trigger"] == "batch"]), key=str)
    assert published == sorted(library_batches(service.settings(), events), key=str)


def test_a_restored_window_closes_and_empties_while_the_input_is_idle(deploy):
    miner = {
        "algorithm": "hui",
        "batch_seconds": 2,
        "window_batches": 2,
        "every_batch": True,
        "every_seconds": 0.2,
    }
    service = deploy({"m": miner})
    assert run_once(service, [at(0), at(0.1)])["transactions"] == 2
    service.start()
    until(lambda: any(not result["transactions"] for result in service.triggered("timer")))
    assert [result["transactions"] for result in service.triggered("batch")] == [2]


def test_one_timestamp_in_the_future_makes_no_event_late(deploy):
    service = deploy({"m": {"algorithm": "hui", "batch_seconds": 600, "window_batches": 2}})
    answer = run_once(service, [at(0), at(100 * 365 * 86_400), *(at(second) for second in range(1, 5))])
    service.read_to_end()
    assert answer["transactions"] == 5
    assert [(letter["reason"], letter["offset"]) for letter in service.dead_letters] == [("future", "1")]


def test_an_error_after_a_poll_loses_none_of_its_records(deploy, monkeypatch):
    service, errors = deploy({"m": SLIDING}), [CorruptRecordError()]

    def failing_once(polled):
        if errors:
            raise errors.pop()
        return unpack(polled)

    monkeypatch.setattr("tidemine_service.kafka.reader.unpack", failing_once)
    assert run_once(service, baskets(5))["transactions"] == 5
    assert not errors


def test_a_broker_that_hangs_makes_the_service_wait(deploy, start_broker):
    cluster = start_broker()
    service, events = deploy({"m": SLIDING}, cluster.address), baskets(80)
    instance = service.start().reach("running")
    service.send(events[:40])
    cluster.pause()
    instance.reach("waiting_for_broker")
    assert not instance.monitor.ready
    cluster.resume()
    service.send(events[40:])
    assert essence(service.ask()) == library(service.settings(), events)
    instance.reach("running")
