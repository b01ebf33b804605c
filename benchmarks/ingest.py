"""Kafka ingest beside a bare poll loop and Quix Streams, what checkpoints cost, and restoring."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from kafka import TopicPartition

from benchmarks import generate, measure
from benchmarks.bench import Bench, Findings, Table, Target, ratio_target, shown
from benchmarks.cluster import Cluster, Instance, drain, started, wait_for
from tidemine_service.kafka.connection import open_consumer

_QUIX_WORK = {"keep": "keeping the events", "count": "only counting them"}


def _bare_loop(cluster: Cluster, topic: str, events: int) -> float:
    with closing(open_consumer(cluster.kafka, max_poll_records=5000)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        left = events - sum(map(len, consumer.poll(timeout_ms=30_000).values()))
        start, timed = time.perf_counter(), left
        while left:
            left -= sum(map(len, consumer.poll(timeout_ms=1000).values()))
        return timed / (time.perf_counter() - start)


def _quix(cluster: Cluster, topic: str, events: int, work: str) -> tuple[str, float] | None:
    python = os.environ.get("QUIX_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import quixstreams"], capture_output=True).returncode:
        return None
    script, bench = Path(__file__).parent / "peers" / "quix.py", cluster.bench
    arguments = (
        cluster.kafka.bootstrap_servers,
        topic,
        events,
        bench.folder / "quix",
        work,
        max(3, bench.cap / 4),
    )
    version, rate = subprocess.check_output(
        [python, "-Wignore", script, *map(str, arguments)], text=True
    ).split()[:2]
    return f"Quix Streams {version}, {_QUIX_WORK[work]}", float(rate)


def _ours(cluster: Cluster, name: str, topic: str, events: int, **top: float) -> tuple[float, int, Path]:
    """Events a second, the checkpoints committed meanwhile, and the configuration."""
    miner = {"algorithm": "shau", "window_batches": events // 1000, "every_seconds": 0}
    config = cluster.configure(name, topic, miner, **top)
    with Instance(config) as instance:
        rate = drain([instance], events)
        return rate, int(instance.metric("checkpoint_seconds_count")), config


def _restore_seconds(config: Path, events: int) -> float:
    with Instance(config) as instance:
        wait_for(
            lambda: min(instance.metric("window_transactions"), events * instance.metric("ready")),
            events,
            0.5,
        )
        return instance.metric("restore_seconds_sum")


def _send_rate(cluster: Cluster) -> float:
    count = cluster.bench.sized(100_000)
    source = generate.write_spmf(generate.eight_lines(count, 0), "utility", cluster.bench.folder / "sent.txt")
    config = cluster.configure("send", cluster.topic("sent"), {"algorithm": "shau", "window_batches": 1})
    return count / measure.command(measure.TIDEMINE, "send", source, "-c", config).seconds


def run(bench: Bench) -> Findings:
    events, rounds = bench.sized(1_000_000), range(1 if bench.quick else 3)
    table = Table(
        "Kafka ingest",
        f"{events:,} events of 8 lines, with ids, wait in one partition of a broker on the same machine. "
        "The service decodes and validates them, looks for duplicates and keeps them all in one window, "
        "with a checkpoint every second and no search. Quix Streams validates them with pydantic into a "
        "tumbling window, exactly once, also committing every second. The first three rows are medians of "
        f"{len(rounds)} runs in turn.",
    )
    with started(bench) as cluster:
        topic = cluster.filled("events", events)
        bare, stored, unstored = [], [], []
        for number in rounds:
            bare.append(_bare_loop(cluster, topic, events))
            stored.append(_ours(cluster, f"on{number}", topic, events))
            unstored.append(_ours(cluster, f"off{number}", topic, events, checkpoint_seconds=3600))
        rate, checkpoints, config = statistics.median_low(stored)
        unstored_rate, fewer_checkpoints, _ = statistics.median_low(unstored)
        rates = {
            "a bare kafka-python poll loop": statistics.median(bare),
            f"tidemine, a checkpoint every second ({checkpoints} made)": rate,
            f"tidemine, a checkpoint every hour ({fewer_checkpoints} made)": unstored_rate,
            "tidemine, restoring that window": events / _restore_seconds(config, events),
            "`tidemine send`, the whole command": _send_rate(cluster),
        }
        quix = dict(filter(None, (_quix(cluster, topic, events, work) for work in _QUIX_WORK)))
    for name, measured in (rates | quix).items():
        table.add({"work": name, "events a second": measured})
    bare_rate, _, _, restore_rate, _ = rates.values()
    cost = 1 - rate / unstored_rate
    no_quix = [
        Target("Kafka ingest", "2× Quix Streams", "not run: set QUIX_PYTHON to a Python that has it", None)
    ]
    targets = [
        Target("Kafka ingest", "40% of a bare poll loop", f"{rate / bare_rate:.0%}", rate >= 0.4 * bare_rate),
        *(
            ratio_target("Kafka ingest", 2, "Quix Streams", [rate / other for other in quix.values()])
            or no_quix
        ),
        Target(
            "Checkpoints",
            "under 15% of the ingest rate",
            f"{cost:.0%}",
            cost < 0.15,
        ),
        *ratio_target(f"Restoring {shown(events)} transactions", 5, "the ingest rate", [restore_rate / rate]),
    ]
    return Findings([table], targets)
