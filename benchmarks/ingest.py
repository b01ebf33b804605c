"""Kafka ingest beside a bare poll loop and two stream processors, what checkpoints cost, and restoring."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from kafka import TopicPartition

from benchmarks import generate, measure
from benchmarks.bench import Bench, Findings, Table, Target, ratio_target
from benchmarks.cluster import Cluster, Instance, Pace, drain, started, wait_for
from benchmarks.peers.streams import kafka_streams
from tidemine.output.describe import counted
from tidemine_service.kafka.connection import open_consumer

_QUIX_WORK = {"keep": "keeping the events", "count": "only counting them"}


def _bare_loop(cluster: Cluster, topic: str, events: int) -> Pace:
    with closing(open_consumer(cluster.kafka, max_poll_records=5000)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        left = timed = events - sum(map(len, consumer.poll(timeout_ms=30_000).values()))
        start, used = time.perf_counter(), time.process_time()
        while left:
            left -= sum(map(len, consumer.poll(timeout_ms=1000).values()))
        return Pace(timed / (time.perf_counter() - start), timed / (time.process_time() - used))


def _quix(cluster: Cluster, topic: str, events: int) -> Iterator[tuple[str, Pace]]:
    python = os.environ.get("QUIX_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import quixstreams"], capture_output=True).returncode:
        return
    script, seconds = Path(__file__).parent / "peers" / "quix.py", max(3, cluster.bench.cap / 4)
    command = [python, script, cluster.kafka.bootstrap_servers, topic, str(events), str(seconds)]
    for work, text in _QUIX_WORK.items():
        version, *rates = subprocess.check_output([*command, cluster.bench.folder, work], text=True).split()
        yield f"Quix Streams {version}, {text}", Pace(*map(float, rates[:2]))


class _Run(NamedTuple):
    pace: Pace
    checkpoints: int
    config: Path


def _ours(cluster: Cluster, name: str, topic: str, events: int, **top: float) -> _Run:
    miner = {"algorithm": "shau", "window_batches": events // 1000, "every_seconds": 0}
    config = cluster.configure(name, topic, miner, **top)
    with Instance(config) as instance:
        return _Run(drain([instance], events), int(instance.metric("checkpoint_seconds_count")), config)


def _restoring(config: Path, events: int) -> Pace:
    with Instance(config) as instance:
        wait_for(lambda: instance.metric("window_transactions"), events, pause=0.5)
        if consumed := instance.metric("events_total"):
            raise RuntimeError(f"{consumed:.0f} events were consumed again, not restored")
        return Pace(events / instance.metric("restore_seconds_sum"))


def _sending(cluster: Cluster) -> Pace:
    count = cluster.bench.sized(100_000)
    source = generate.write_spmf(generate.eight_lines(count, 0), "utility", cluster.bench.folder / "sent.txt")
    config = cluster.configure("send", cluster.topic("sent"), {"algorithm": "shau", "window_batches": 1})
    return Pace(count / measure.command(measure.TIDEMINE, "send", source, "-c", config).seconds)


def _targets(
    rate: float, bare: float, unstored: float, restored: float, peers: dict[str, Pace]
) -> list[Target]:
    ingest, cost = "Kafka ingest", 1 - rate / unstored

    def twice(peer: str, lacking: str) -> list[Target]:
        ratios = [rate / pace.rate for name, pace in peers.items() if name.startswith(peer)]
        return ratio_target(ingest, 2, peer, ratios) or [
            Target(ingest, f"2× {peer}", f"not run: {lacking}", None)
        ]

    return [
        Target(ingest, "40% of a bare poll loop", f"{rate / bare:.0%}", rate >= 0.4 * bare),
        *twice("Kafka Streams", "install a JDK and Maven"),
        *twice("Quix Streams", "set QUIX_PYTHON to a Python that has it"),
        Target("Checkpoints", "under 15% of the ingest rate", f"{cost:.0%}", cost < 0.15),
        *ratio_target("Restoring a window", 5, "the ingest rate", [restored / rate]),
    ]


def run(bench: Bench) -> Findings:
    events, rounds = bench.sized(1_000_000), range(1 if bench.quick else 3)
    table = Table(
        "Kafka ingest",
        f"{events:,} events of 8 lines, with ids, wait in one partition of a broker on the same machine. "
        "The service decodes and validates them, looks for duplicates and keeps them all in one window, "
        "with a checkpoint every second and no search. Kafka Streams decodes them with Jackson and "
        "keeps them by id in a logged store. Both are timed after their first tenth. "
        "Quix Streams validates them with "
        "pydantic into a tumbling window. The peers commit every second, exactly once. "
        "The consumers take turns, and "
        f"each gives the median of {counted(len(rounds), 'run')}.",
    )
    with started(bench) as cluster:
        topic = cluster.filled("events", events)
        runs = [
            (
                _bare_loop(cluster, topic, events),
                _ours(cluster, f"stored-{number}", topic, events),
                _ours(cluster, f"unstored-{number}", topic, events, checkpoint_seconds=3600),
                kafka_streams(cluster, topic, events) | dict(_quix(cluster, topic, events)),
            )
            for number in rounds
        ]
        *ours, peers = zip(*runs, strict=True)
        bare, stored, unstored = map(statistics.median_low, ours)
        others = {work: statistics.median_low(run[work] for run in peers) for work in peers[0]}
        restored, sent = _restoring(stored.config, events), _sending(cluster)
    paces = {
        "a bare kafka-python poll loop": bare,
        f"tidemine, a checkpoint every second ({stored.checkpoints} made)": stored.pace,
        f"tidemine, a checkpoint every hour ({unstored.checkpoints} made)": unstored.pace,
        **others,
        "tidemine, restoring that window": restored,
        "`tidemine send`, the whole command": sent,
    }
    for work, pace in paces.items():
        table.add({"work": work} | pace.row())
    rates = stored.pace.rate, bare.rate, unstored.pace.rate, restored.rate
    return Findings([table], _targets(*rates, others))
