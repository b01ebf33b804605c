"""Ingest as services are set up: with a timer's searches, several miners, and other forms of event."""

import statistics
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import fastavro
import orjson

from benchmarks import generate
from benchmarks.bench import Bench, Findings, Table, ratio_target
from benchmarks.cluster import Cluster, Instance, Rewrite, drain, started
from devtools.registry import Registry
from tidemine.output.describe import counted
from tidemine_service.kafka.connection import open_producer

_MINER = {"algorithm": "shau", "window_batches": 100, "every_seconds": 0}
_OTHERS = {
    f"miners.{algorithm}.{setting}": value
    for algorithm in ("hui", "uds-fim", "ihuqi")
    for setting, value in (_MINER | {"algorithm": algorithm}).items()
}
_BY_STORE = {"per_key": True, "window_batches": 1}
_PATHS = {"id": "order.number", "items": "order.lines", "item": "sku", "quantity": "qty", "price": "cents"}
_MAPPING = {f"events.{name}": path for name, path in _PATHS.items()} | {"events.money_scale": 0.01}


def _record(name: str, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


_AVRO_LINE = _record("Line", item="string", quantity="int", price="double")
_AVRO_EVENT = _record("Event", id="string", items={"type": "array", "items": _AVRO_LINE})
_PARSED = fastavro.parse_schema(_AVRO_EVENT)


def _with_store(event: bytes, number: int) -> list[bytes]:
    return [b'{"store":"%d",%s' % (number // 4 % 100, event[1:])]


def _mapped(event: bytes, number: int) -> list[bytes]:
    lines = [
        {"sku": line["item"], "qty": line["quantity"], "cents": round(line["price"] * 100)}
        for line in orjson.loads(event)["items"]
    ]
    return [orjson.dumps({"order": {"number": str(number), "lines": lines}})]


def _as_avro(event: bytes, _: int) -> list[bytes]:
    stream = BytesIO()
    fastavro.schemaless_writer(stream, _PARSED, orjson.loads(event))
    return [b"\0\0\0\0\1" + stream.getvalue()]


def _line_by_line(event: bytes, number: int) -> list[bytes]:
    return [orjson.dumps({"id": str(number), **line}) for line in orjson.loads(event)["items"]]


class Setup(NamedTuple):
    miner: dict[str, Any] = {}  # noqa: RUF012
    top: dict[str, Any] = {}  # noqa: RUF012
    partitions: int = 1
    rewrite: Rewrite | None = None
    messages_each: int = 1
    least: float | None = None
    """The target, as a share of one miner's rate."""


_PLAIN = "one miner"


def setups(registry_url: str, catalogue: Path) -> dict[str, Setup]:
    gathering = {"gather.by": "id", "gather.seconds": 1}
    return {
        _PLAIN: Setup(),
        "one miner, with the top 100 every second": Setup({"every_seconds": 1}),
        "one miner, with a catalogue": Setup({"catalogue": str(catalogue)}),
        "four miners, of four algorithms": Setup(top=_OTHERS, least=0.7),
        "mapped: nested, renamed and in cents": Setup(top=_MAPPING, rewrite=_mapped, least=2 / 3),
        "Avro": Setup(top={"schema_registry.url": registry_url}, rewrite=_as_avro, least=2 / 3),
        "gathered by id, a message for each line": Setup({}, gathering, 1, _line_by_line, 8, 0.7),
        "100 stores by the message's key, 4 partitions": Setup(_BY_STORE, partitions=4),
        "100 stores by a field, rekeyed from 4 partitions": Setup(
            _BY_STORE, {"events.key": "store"}, 4, _with_store
        ),
    }


def _configs(cluster: Cluster, chosen: list[Setup], messages: int, rounds: int) -> Iterator[list[Path]]:
    """For each set-up, a configuration for each round. Those with the same events share a topic."""
    topics: dict[object, str] = {}
    for number, (miner, top, partitions, rewrite, messages_each, _) in enumerate(chosen):
        if (partitions, rewrite) not in topics:
            topic = topics[partitions, rewrite] = cluster.topic(f"events-{number}", partitions)
            with closing(open_producer(cluster.kafka)) as producer:
                cluster.send_events(producer, topic, messages // messages_each, partitions, rewrite=rewrite)
        topic = topics[partitions, rewrite]
        yield [cluster.configure(f"setup-{number}-{n}", topic, _MINER | miner, **top) for n in range(rounds)]


def _rate(config: Path, messages: int) -> float:
    with Instance(config) as instance:
        return drain([instance], messages).rate


def run(bench: Bench) -> Findings:
    messages, rounds = bench.sized(1_000_000), 1 if bench.quick else 3
    table = Table(
        "Ingest as it is set up",
        f"{messages:,} messages wait in a topic. Each is an event of 8 lines with an id, or where they are "
        "gathered, one line. Each miner keeps the last 100,000 transactions, with a checkpoint every second. "
        f"The set-ups take turns, and each gives the median of {counted(rounds, 'run')}.",
    )
    with started(bench) as cluster, closing(Registry()) as registry:
        registry.schemas.append({"schema": orjson.dumps(_AVRO_EVENT).decode()})
        catalogue = generate.write_prices(
            generate.eight_lines(50_000, bench.seed), bench.folder / "items.csv"
        )
        chosen = setups(registry.url, catalogue)
        turns = zip(*_configs(cluster, list(chosen.values()), messages, rounds), strict=True)
        runs = [[_rate(config, messages) for config in turn] for turn in turns]
    rates = dict(zip(chosen, map(statistics.median, zip(*runs, strict=True)), strict=True))
    findings = Findings([table])
    for name, setup in chosen.items():
        share = rates[name] / rates[_PLAIN]
        table.add({"set-up": name, "messages a second": rates[name], "of one miner's": share})
        if setup.least:
            findings.targets += ratio_target(f"Ingest, {name}", round(setup.least, 2), _PLAIN, [share])
    return findings
