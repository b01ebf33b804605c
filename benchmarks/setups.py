"""Ingest as services are set up: with a timer's searches, with several miners, and rekeyed."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

from benchmarks.bench import Bench, Findings, Table, ratio_target
from benchmarks.cluster import Cluster, Instance, Pace, drain, started
from tidemine_service.kafka.connection import open_producer

_MINER = {"algorithm": "shau", "window_batches": 100, "every_seconds": 0}
_OTHERS = {
    f"miners.{algorithm}.{setting}": value
    for algorithm in ("hui", "uds-fim", "ihuqi")
    for setting, value in (_MINER | {"algorithm": algorithm}).items()
}
_BY_STORE = {"per_key": True, "window_batches": 1}


def _with_store(event: bytes, number: int) -> bytes:
    return b'{"store":"%d",%s' % (number // 4 % 100, event[1:])


class _Setup(NamedTuple):
    miner: dict[str, Any] = {}  # noqa: RUF012
    top: dict[str, Any] = {}  # noqa: RUF012
    partitions: int = 1
    rewrite: Callable[[bytes, int], bytes] | None = None


_PLAIN, _FOUR = "one miner", "four miners, of four algorithms"
_SETUPS = {
    _PLAIN: _Setup(),
    "one miner, with the top 100 every second": _Setup({"every_seconds": 1}),
    _FOUR: _Setup(top=_OTHERS),
    "100 stores by the message's key, 4 partitions": _Setup(_BY_STORE, partitions=4),
    "100 stores by a field, rekeyed from 4 partitions": _Setup(
        _BY_STORE, {"events.key": "store"}, 4, _with_store
    ),
}


def _paces(cluster: Cluster, events: int) -> dict[str, Pace]:
    topics: dict[object, str] = {}
    paces = {}
    for number, (name, (miner, top, partitions, rewrite)) in enumerate(_SETUPS.items()):
        if (partitions, rewrite) not in topics:
            topic = topics[partitions, rewrite] = cluster.topic(f"events-{number}", partitions)
            with closing(open_producer(cluster.kafka)) as producer:
                cluster.send_events(producer, topic, events, partitions, rewrite=rewrite)
        config = cluster.configure(f"setup-{number}", topics[partitions, rewrite], _MINER | miner, **top)
        with Instance(config) as instance:
            paces[name] = drain([instance], events)
    return paces


def run(bench: Bench) -> Findings:
    events = bench.sized(1_000_000)
    table = Table(
        "Ingest as it is set up",
        f"{events:,} events of 8 lines, with ids, wait in a topic. Each miner keeps the last 100,000, with a "
        "checkpoint every second. One run each.",
    )
    with started(bench) as cluster:
        paces = _paces(cluster, events)
    for name, pace in paces.items():
        table.add({"set-up": name} | pace.row())
    return Findings(
        [table], ratio_target("Four miners", 0.7, "one", [paces[_FOUR].rate / paces[_PLAIN].rate])
    )
