"""Several inputs, and keys and ids that cross partitions, go through the rekeyed topic exactly once."""

import random
import signal
from contextlib import closing

import numpy as np
import pytest
from kafka import TopicPartition

from devtools.broker import free_port
from tests.service import faults
from tests.service.events import baskets, encoded, essence, library, library_batches
from tests.service.on_kafka import until
from tidemine_service.kafka.connection import open_producer
from tidemine_service.kafka.rekeying.merging import merge, ranks, wants_more

ALL = {"algorithm": "hui", "window_batches": 0, "top_k": 10}
BY_STORE = {"m": ALL | {"per_key": True}, "all": ALL}
STORES = ["north", "south", "east", "west", "7"]


def sales(count, seed=0):
    """Without ids, so that nothing that is copied twice could pass for a duplicate."""
    rng = random.Random(seed)
    return [{"items": event["items"], "store": rng.choice(STORES)} for event in baskets(count, seed=seed)]


def scatter(service, events, partitions, topic=None):
    for partition in range(partitions):
        service.send(events[partition::partitions], partition=partition, topic=topic)


def assert_exact(service, events):
    assert service.ask("all")["transactions"] == len(events)
    for store in STORES:
        own = [{"items": event["items"]} for event in events if event["store"] == store]
        answer, expected = essence(service.ask(key=store)), library(service.settings("all"), own)
        assert (answer["transactions"], answer["patterns"]) == (len(own), expected["patterns"])


def grow(service, partitions):
    with service.admin() as admin:
        admin.create_partitions({service.config.input: partitions})
    service.producer.close()
    service.producer = open_producer(service.config.kafka, metadata_max_age_ms=100)
    until(lambda: len(service.producer.partitions_for(service.config.input)) == partitions)


def test_a_key_in_the_payload_over_two_topics_two_instances_and_new_partitions(deploy, name):
    inputs = [f"{name}.web", f"{name}.tills"]
    service = deploy(BY_STORE, input=inputs, input_partitions=3, events={"key": "store"})
    assert f"through {name}.rekeyed" in service.command("check")[1]
    events = sales(600)
    scatter(service, events[:200], 3)
    service.send([b"junk"], partition=2, topic=inputs[1])
    instances = [service.start(), service.start()]
    until(lambda: all(instance.monitor.state == "running" for instance in instances))
    scatter(service, events[200:400], 3, inputs[1])
    assert_exact(service, events[:400])

    grow(service, 5)
    scatter(service, events[400:], 5)
    until(lambda: service.ask("all")["transactions"] >= 600)
    assert_exact(service, events)
    assert [instance.error for instance in instances] == [None, None]
    (letter,) = service.dead_letters
    assert (letter["topic"], letter["partition"], letter["offset"]) == (inputs[1], "2", "0")
    with service.admin() as admin:
        place = TopicPartition(inputs[0], 4)
        until(lambda: admin.list_group_offsets({name: [place]})[name][place].offset == 40)


@pytest.mark.parametrize("is_running", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_service_goes_over_to_rekeying_when_its_one_partition_becomes_three(deploy, is_running):
    service, events = deploy(BY_STORE, events={"key": "store"}), sales(300)
    service.send(events[:100])
    instance = service.start()
    assert_exact(service, events[:100])
    with service.admin() as admin:
        assert service.config.rekeyed_topic not in admin.list_topics()
    if not is_running:
        instance.stop()
        assert service.command("reset", "all", "--from", "earliest", "--yes")[0] == 0  # Two positions.
    service.send(events[100:150])
    grow(service, 3)
    scatter(service, events[150:], 3)
    if not is_running:
        assert service.command("check")[0] == 0
        instance = service.start()
    until(lambda: service.ask("all")["transactions"] >= 300)
    assert_exact(service, events)
    instance.stop()
    service.start()
    assert_exact(service, events)


def test_lines_without_keys_are_gathered_from_any_partition(deploy):
    service = deploy({"m": ALL}, input_partitions=3, gather={"by": "id", "seconds": 1})
    events = [{"id": str(number), "items": event["items"]} for number, event in enumerate(baskets(60))]
    lines = [line | {"id": event["id"]} for event in events for line in event["items"]]
    now = service.producer.send(service.config.input, b"junk").get(30).timestamp
    for partition in range(3):
        service.send(lines[partition::3], partition=partition, timestamp_ms=now)
    service.start()
    until(lambda: service.ask()["transactions"] >= 60)
    answer = essence(service.ask())
    assert (answer["transactions"], answer["patterns"]) == (
        60,
        library(service.settings(), events)["patterns"],
    )


def test_a_replay_of_topics_that_were_filled_one_after_the_other_makes_nothing_late(deploy, name):
    miner = ALL | {"batch_seconds": 3600, "window_batches": 2, "every_batch": True}
    service = deploy({"m": miner}, input=[f"{name}.web", f"{name}.tills"])
    events = baskets(6000, seconds_apart=10)
    padded = [event | {"padding": random.Random(n).randbytes(150).hex()} for n, event in enumerate(events)]
    service.send([event for n, event in enumerate(padded) if n % 50])
    service.send(padded[::50], topic=f"{name}.tills")
    instance = service.start()
    assert essence(service.ask()) == library(service.settings(), events)
    instance.stop()
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)
    assert not service.dead_letters


def test_an_answer_waits_for_an_open_transaction_which_holds_up_no_other_topic(deploy, name):
    service = deploy({"m": ALL}, input=[f"{name}.web", f"{name}.tills"])
    instance = service.start().reach("running")
    with closing(open_producer(service.config.kafka, transactional_id=name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(service.config.input, encoded(sales(1)[0])).get(30)
        request_id = service.request()
        service.send(sales(5), topic=f"{name}.tills")
        until(lambda: instance.metric("events_total") == 5)
        assert not service.answers(request_id)
        producer.commit_transaction()
    assert until(lambda: service.answers(request_id))[0]["transactions"] == 6


@pytest.mark.slow
def test_a_reset_reaches_what_has_not_been_rekeyed_yet(deploy):
    service, events = deploy(BY_STORE, input_partitions=2, events={"key": "store"}), sales(90)
    scatter(service, events[:30], 2)
    assert service.command("reset", "all", "--from", "latest", "--yes")[0] == 0
    scatter(service, events[30:], 2)
    instance = service.start()
    assert service.ask("all")["transactions"] == 60
    instance.stop()
    assert service.command("reset", "all", "--from", "earliest", "--yes")[0] == 0
    service.start()
    assert_exact(service, events)


@pytest.mark.slow
def test_kills_lose_and_double_nothing(deploy):
    service, events = deploy(BY_STORE, input_partitions=3, events={"key": "store"}), []
    port = free_port()
    for moment in ("rekeying", "rekeyed", "before_commit", "after_commit"):
        instance = service.spawn(port, faults.command(moment, 3))

        def feed(instance=instance):
            scatter(service, more := sales(150, seed=len(events)), 3)
            events.extend(more)
            return instance.process.poll() is not None

        until(feed)
        assert instance.process.returncode == -signal.SIGKILL, instance.log
    service.spawn(port)
    assert_exact(service, events)


def merged(partitions, rng, batch_seconds):
    """The times in the order in which they are copied, with fetches of random sizes."""
    left, waiting, out = dict(partitions), {place: np.empty(0) for place in partitions}, []
    while any(map(len, [*left.values(), *waiting.values()])):
        if wants_more(len(waiting[place := rng.choice(list(left))])):
            size = rng.randint(1, 300)
            waiting[place], left[place] = np.append(waiting[place], left[place][:size]), left[place][size:]
        ranked = {
            place: ranks(times, np.zeros(len(times)), batch_seconds) for place, times in waiting.items()
        }
        counts, order = merge(ranked, [place for place in left if len(left[place])])
        out += np.concatenate([[], *(waiting[p][:n] for p, n in counts.items())])[order].tolist()
        waiting |= {place: waiting[place][count:] for place, count in counts.items()}
    return np.array(out)


@pytest.mark.parametrize("seed", range(5))
def test_merging_keeps_each_partitions_order_and_no_wild_time_upsets_the_rest(seed):
    rng = random.Random(seed)
    sizes = {"big": 3000, "small": 40, "wild": 1000, "empty": 0}
    partitions = {place: np.sort([rng.uniform(0, 1e5) for _ in range(size)]) for place, size in sizes.items()}
    in_order = merged(partitions, rng, 1000)
    assert (np.diff(in_order // 1000) >= 0).all()
    partitions["wild"][5::20] += [rng.choice([-1e9, 1e9]) for _ in range(50)]
    out = merged(partitions, rng, 1000)
    for times in partitions.values():
        assert out[np.isin(out, times)].tolist() == times.tolist()
    sane = out[abs(out) <= 1e5] // 1000
    assert (np.maximum.accumulate(sane) - sane).max() <= 1
