"""Per-key windows across a consumer group, and searches on a Dask cluster."""

import socket
import time

import pytest

from tests.service.events import baskets, essence, library, library_batches
from tests.service.on_kafka import until
from tidemine_service.checkpoint.errors import StateError

PER_KEY = {"algorithm": "shau", "batch_size": 10, "window_batches": 3, "top_k": 5, "per_key": True}
ALL = {"algorithm": "hui", "batch_size": 10**6, "window_batches": 0, "top_k": 5}
KEYS = [f"store{number}" for number in range(12)]


def keyed(count, seed=0):
    return [event | {"key": KEYS[number % len(KEYS)]} for number, event in enumerate(baskets(count, seed))]


def test_instances_come_and_go_under_load(deploy):
    service, events = deploy({"m": PER_KEY | {"every_batch": True}, "all": ALL}, input_partitions=4), []

    def load():
        service.send(more := keyed(60, seed=len(events)))
        events.extend(more)
        time.sleep(0.1)
        return True

    first = service.spawn()
    until(lambda: load() and first.metric("events_total"))
    second = service.start()
    until(lambda: load() and second.metric("window_keys", miner="m"))
    until(lambda: first.metric('miner_active{miner="all"}') + second.metric("miner_active", miner="all") == 1)
    assert 0 < first.metric('window_keys{miner="m"}') < len(KEYS)
    first.kill()
    until(lambda: load() and second.metric("window_keys", miner="m") == len(KEYS))
    third = service.start()
    until(lambda: load() and third.metric("window_keys", miner="m"))
    service.send([b"junk"], key=KEYS[0])

    for key in KEYS:
        assert essence(service.ask(key=key)) == library(service.settings(), events, key)
    assert essence(service.ask("all")) == library(service.settings("all"), events)
    expected = library_batches(service.settings(), events)
    until(lambda: len(service.triggered("batch")) >= len(expected))
    second.stop()
    third.stop()
    service.read_to_end()
    assert sorted(map(essence, service.triggered("batch")), key=str) == sorted(expected, key=str)
    assert [letter["value"] for letter in service.dead_letters] == [b"junk"]


def test_each_request_gets_one_answer_wherever_the_producer_put_the_key(deploy):
    service, events = deploy({"m": PER_KEY}, input_partitions=4), keyed(60)
    for number, key in enumerate(KEYS):
        service.send([event for event in events if event["key"] == key], partition=number % 4)
    instances = [service.start(), service.start()]
    until(lambda: all(instance.metric("window_keys", miner="m") == 6 for instance in instances))
    requests = {service.request(key=key): key for key in [*KEYS, "unknown", "another"]}
    until(lambda: all(map(service.answers, requests)))
    for instance in instances:
        instance.stop()
    service.read_to_end()
    for request_id, key in requests.items():
        assert list(map(essence, service.answers(request_id))) == [library(service.settings(), events, key)]
    assert sum(instance.metric("requests_total", outcome="passed_on") or 0 for instance in instances) > 2


def test_more_partitions_stop_a_per_key_miner(deploy):
    service = deploy({"m": PER_KEY}, input_partitions=2)
    instance = service.start().reach("running")
    with service.admin() as admin:
        admin.create_partitions({service.config.input: 3})
    for error in (instance.failure(), service.start().failure()):
        assert isinstance(error, StateError)
        assert "had 2 partitions and now has 3" in str(error)


def test_events_without_a_fit_key_are_refused_by_a_per_key_miner_only(service):
    running = service({"m": PER_KEY | {"max_keys": 1}, "all": ALL}, input_partitions=2)
    for key in ("a", None, "k" * 300, "b"):
        running.send(baskets(1), key)
    assert running.ask("all")["transactions"] == 4
    assert running.reasons() == ["no_key", "limit", "keys"]
    assert {letter["miner"] for letter in running.dead_letters} == {"m"}


def test_a_key_in_two_partitions_is_not_split_in_silence(service, caplog):
    running = service({"m": PER_KEY}, input_partitions=2)
    running.send(baskets(1), "a", partition=0)
    running.send(baskets(1), "a", partition=1)
    assert "partitions 0 and 1" in running.ask(key="a")["error"]
    assert "key_split" in caplog.messages


def test_searches_go_to_the_dask_cluster(service):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        running, events = service({"m": ALL}, dask_scheduler=cluster.scheduler_address), baskets(50)
        running.send(events)
        assert essence(running.ask()) == library(running.settings(), events)
        assert running.metric("dask_fallbacks_total") == 0
        assert cluster.workers[0].state.executed_count
        running.close()


def test_without_the_cluster_it_mines_here_and_says_so(service, caplog):
    pytest.importorskip("distributed")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        running = service({"m": ALL}, dask_scheduler="tcp://{}:{}".format(*unused.getsockname()))
        running.send(events := baskets(50))
        assert essence(running.ask()) == library(running.settings(), events)
    assert running.metric("dask_fallbacks_total") == 1
    assert "mining_locally" in caplog.messages
