"""A broker, topics full of events, and running instances of the service, for the Kafka sections."""

import json
import os
import subprocess
import time
import urllib.request
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil
from kafka import KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from benchmarks import generate, measure
from benchmarks.bench import Bench, Row, Unavailable
from devtools.broker import BrokerUnavailableError, any_broker, free_port
from tidemine.warm_up import warm_up
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import open_admin, open_producer
from tidemine_service.kafka.internals import send_packed
from tidemine_service.kafka.packing import Outgoing, now_ms, pack
from tidemine_service.kafka.topics import Topic, ensure_topics

_LOT, _STORES = 50_000, 100
_PATIENCE_SECONDS = 300

Rewrite = Callable[[bytes, int], list[bytes]]
"""From a standard event and its number to the messages that stand for it."""


@dataclass
class Cluster:
    """Every topic made here starts with `prefix`, and is deleted at the end."""

    bench: Bench
    kafka: KafkaConfig
    prefix: str

    def topic(self, name: str, partitions: int = 1) -> str:
        with closing(open_admin(self.kafka)) as admin:
            ensure_topics(admin, self.kafka, [Topic(f"{self.prefix}.{name}", partitions, ours=False)])
        return f"{self.prefix}.{name}"

    def send_events(
        self,
        producer: KafkaProducer,
        topic: str,
        count: int,
        partitions: int = 1,
        stores: int = _STORES,
        rewrite: Rewrite | None = None,
    ) -> None:
        """Events of eight lines, from stores that are spread evenly over the partitions."""
        start = now_ms() - count
        for first in range(0, count, _LOT):
            baskets = generate.eight_lines(min(_LOT, count - first), self.bench.seed + first)
            lots = defaultdict[int, list[Outgoing]](list)
            for number, event in enumerate(generate.events(baskets, first), first):
                key, values = b"store %d" % (number % stores), rewrite(event, number) if rewrite else [event]
                # A millisecond apart, so that gathered transactions close as they would in life.
                lots[number % partitions] += [(key, value, start + number, ()) for value in values]
            for partition, lot in lots.items():
                place = TopicPartition(topic, partition)
                for batch in [send_packed(producer, place, packed) for packed in pack(lot)]:
                    batch.get(_PATIENCE_SECONDS)

    def filled(self, name: str, count: int, stores: int = _STORES) -> str:
        topic = self.topic(name)
        with closing(open_producer(self.kafka)) as producer:
            self.send_events(producer, topic, count, stores=stores)
        return topic

    def configure(self, name: str, topic: str, miner: dict[str, Any], **top: Any) -> Path:
        """A configuration with one miner, which is called `sales`."""
        settings = {"name": f"{self.prefix}.{name}", "input": topic, **top}
        settings["kafka.bootstrap_servers"] = self.kafka.bootstrap_servers
        settings |= {f"miners.sales.{setting}": value for setting, value in miner.items()}
        path = self.bench.folder / f"{name}.toml"
        path.write_text("".join(f"{setting} = {json.dumps(value)}\n" for setting, value in settings.items()))
        return path


@contextmanager
def started(bench: Bench) -> Iterator[Cluster]:
    warm_up("shau")
    try:
        with any_broker(quick_start=False) as address:
            cluster = Cluster(bench, KafkaConfig(bootstrap_servers=address), f"bench-{uuid.uuid4().hex[:8]}")
            try:
                yield cluster
            finally:
                with closing(open_admin(cluster.kafka)) as admin:
                    admin.delete_topics([topic for topic in admin.list_topics() if cluster.prefix in topic])
    except BrokerUnavailableError as error:
        raise Unavailable(str(error)) from None


class Instance:
    """`tidemine run` in a process of its own, watched through its metrics."""

    def __init__(self, config: Path, core: int | None = None) -> None:
        self.port = free_port()
        self._log = config.with_suffix(f".{self.port}.log")
        pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
        environment = os.environ | {"TIDEMINE_HTTP__PORT": str(self.port)}
        with self._log.open("w") as log:
            command = [*pinned, measure.TIDEMINE, "run", "-c", config]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def _exposed(self) -> str:
        """Empty at first."""
        if self.process.poll() is not None:
            raise RuntimeError(f"the service stopped:\n{self._log.read_text()[-2000:]}")
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as response:
                return response.read().decode()
        except OSError:
            return ""

    def metrics(self) -> dict[str, float]:
        """Each metric summed over its labels; a histogram's buckets are `name_bucket:0.1`."""
        return _sums(self._exposed())

    def metric(self, name: str) -> float:
        """It parses only that one's lines, since parsing takes from the cores that are being measured."""
        return _sums("".join(line for line in self._exposed().splitlines(True) if name in line)).get(name, 0)


def _sums(exposed: str) -> dict[str, float]:
    sums: dict[str, float] = {}
    for sample in (sample for family in text_string_to_metric_families(exposed) for sample in family.samples):
        name = sample.name.removeprefix("tidemine_") + (f":{le}" if (le := sample.labels.get("le")) else "")
        sums[name] = sums.get(name, 0) + sample.value
    return sums


def wait_for(read: Callable[[], float], least: float, pause: float = 0.1) -> float:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (value := read()) < least:
        if time.monotonic() > deadline:
            raise TimeoutError(f"a metric stayed at {value}, below {least}")
        time.sleep(pause)
    return value


class Pace(NamedTuple):
    """Events for each second of the clock, and for each second of the processor."""

    rate: float
    processor_rate: float | None = None

    def row(self) -> Row:
        return {"events a second": self.rate, "for each CPU second": self.processor_rate}


def processor_seconds(processes: Iterable[psutil.Process]) -> float:
    """With those of their children."""
    every = [each for process in processes for each in (process, *process.children())]
    return sum(sum(process.cpu_times()[:2]) for process in every)


def drain(instances: Sequence[Instance], events: int) -> Pace:
    """The pace after the first tenth of the events, as for Kafka Streams, which leaves out starting up."""

    def consumed() -> float:
        return sum(instance.metric("events_total") for instance in instances)

    processes = [psutil.Process(instance.process.pid) for instance in instances]
    wait_for(lambda: sum(instance.metric("ready") for instance in instances), len(instances), pause=0.05)
    if not (timed := events - wait_for(consumed, events // 10, pause=0.05)):
        raise RuntimeError("every event was consumed before timing began")
    start, used = time.perf_counter(), processor_seconds(processes)
    # Reading the metrics takes the instances' processors too, so it is rare until the end is near.
    while (left := events - consumed()) > 0:
        if (elapsed := time.perf_counter() - start) > _PATIENCE_SECONDS:
            raise TimeoutError(f"{left:.0f} events were never consumed")
        expected = elapsed * left / max(timed - left, 1)
        time.sleep(min(max(expected / 2, 0.03), 1))
    return Pace(timed / (time.perf_counter() - start), timed / (processor_seconds(processes) - used))
