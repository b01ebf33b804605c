"""Two instances of the service against one, each held to one core."""

import os
import time
from contextlib import ExitStack, closing

import psutil

from benchmarks.bench import Bench, Findings, Row, Table, Unavailable, ratio_target
from benchmarks.cluster import Cluster, Instance, drain, processor_seconds, started, wait_for
from tidemine_service.kafka.connection import open_producer

_PARTITIONS = 2
_MINER = {"algorithm": "shau", "per_key": True, "window_batches": 5, "every_seconds": 10}


def _broker_seconds() -> float:
    """The processor time of the broker, if this run started it."""
    brokers = [child for child in psutil.Process().children(recursive=True) if child.name() == "java"]
    return processor_seconds(brokers)


def _measure(cluster: Cluster, instances: list[Instance], events: int) -> Row:
    wait_for(lambda: sum(instance.metric("events_total") for instance in instances), 1, pause=0.05)
    start, broker_start = time.perf_counter(), _broker_seconds()
    pace = drain(instances, events)
    broker_cores = (_broker_seconds() - broker_start) / (time.perf_counter() - start)
    shares = " + ".join(f"{instance.metric('events_total'):,.0f}" for instance in instances)
    return {
        "instances": len(instances),
        "events": shares,
        **pace.row(),
        "broker, cores": broker_cores or "not measured",
    }


def run(bench: Bench) -> Findings:
    cores, events = sorted(os.sched_getaffinity(0))[:2], bench.sized(3_000_000)
    if len(cores) < 2:
        raise Unavailable("it takes two cores")
    with started(bench) as cluster, ExitStack() as pair:
        topic = cluster.topic("events", _PARTITIONS)
        # An open transaction hides the events until both instances have their partitions.
        gate = {"transactional_id": f"{cluster.prefix}.gate", "transaction_timeout_ms": 600_000}
        with closing(open_producer(cluster.kafka, **gate)) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            cluster.send_events(producer, topic, events, _PARTITIONS)
            config = cluster.configure("two", topic, _MINER)
            both = [pair.enter_context(Instance(config, core)) for core in cores]
            wait_for(lambda: sum(min(one.metric("miner_active"), one.metric("ready")) for one in both), 2)
            producer.commit_transaction()
            two = _measure(cluster, both, events)
        pair.close()
        with Instance(cluster.configure("one", topic, _MINER), cores[0]) as alone:
            one = _measure(cluster, [alone], events)
    table = Table(
        "Two instances",
        f"A per-key miner consumes {events:,} events of 100 stores from {_PARTITIONS} partitions, with "
        "checkpoints. Each instance is held to one core. The broker shares the machine with them.",
    )
    table.add(one)
    table.add(two)
    ratio = two["events a second"] / one["events a second"]
    return Findings([table], ratio_target("Two instances", 1.7, "one", [ratio]))
