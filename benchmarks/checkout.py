"""`suggest` over HTTP, as tills would ask it, while the service ingests."""

import re
import select
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import cycle
from multiprocessing import get_context
from urllib.parse import urlencode

import numpy as np
import orjson

from benchmarks import generate
from benchmarks.bench import Bench, Findings, Row, Table, Target, shown
from benchmarks.cluster import Instance, started, wait_for
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import open_producer

_MINER = {"algorithm": "hui", "window_batches": 100, "every_seconds": 0}
_CONNECTIONS, _BASKET, _STEADY_RATE = 4, 3, 2000
_LENGTH = re.compile(rb"content-length: (\d+)")


def _requests(seed: int) -> list[bytes]:
    """By chance, since generated items are not linked, and by gain every answer would be empty."""
    events = map(orjson.loads, generate.events(generate.eight_lines(2000, seed)))
    baskets = ([("item", line["item"]) for line in event["items"][:_BASKET]] for event in events)
    form = "GET /v1/miners/sales/suggest?by=chance&{} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    return [form.format(urlencode(basket)).encode() for basket in baskets]


def _is_whole(received: bytes) -> bool:
    head, has_head, body = received.partition(b"\r\n\r\n")
    if has_head and not head.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(f"suggest answered {received[:300]!r}")
    return bool(has_head) and len(body) == int(_LENGTH.search(head)[1])


def _ask(port: int, requests: list[bytes], seconds: float) -> list[float]:
    """The seconds of each answer. Plain sockets keep the client from taking the service's processor."""
    queue, times, end = cycle(requests), [], time.perf_counter() + seconds
    with ExitStack() as stack:
        waiting: dict[socket.socket, tuple[float, bytes]] = {}

        def send(connection: socket.socket) -> None:
            waiting[connection] = time.perf_counter(), b""
            connection.sendall(next(queue))

        for _ in range(_CONNECTIONS):
            send(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
        while waiting:
            for connection in select.select(list(waiting), [], [])[0]:
                sent, received = waiting.pop(connection)
                if not (more := connection.recv(1 << 16)):
                    raise ConnectionError("the service closed a connection")
                if not _is_whole(received + more):
                    waiting[connection] = sent, received + more
                    continue
                times.append((now := time.perf_counter()) - sent)
                if now < end:
                    send(connection)
    return times


def _measure(instance: Instance, ask: Callable[[], list[float]]) -> Row:
    before, start = instance.metrics(), time.perf_counter()
    times = ask()
    seconds, after = time.perf_counter() - start, instance.metrics()
    median, tail = (1000 * np.percentile(times, [50, 99])).tolist()
    return {
        "events a second": (after["events_total"] - before["events_total"]) / seconds,
        "answers a second": len(times) / seconds,
        "for each CPU second": len(times)
        / (after["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]),
        "median, ms": median,
        "99th percentile, ms": tail,
    }


def _send_steadily(kafka: KafkaConfig, topic: str, first: int, count: int) -> None:
    events = generate.events(generate.eight_lines(count, first), first)
    with closing(open_producer(kafka)) as producer:
        start = time.monotonic()
        for number, event in enumerate(events):
            if number % 20 == 0:
                time.sleep(max(0, start + number / _STEADY_RATE - time.monotonic()))
            producer.send(topic, event)


def run(bench: Bench) -> Findings:
    events, seconds = bench.sized(2_000_000), bench.sized(10) / 2
    table = Table(
        "Suggest over HTTP",
        f"{_CONNECTIONS} connections each ask for the 10 likeliest with a basket of {_BASKET} items, and "
        f"again as soon as they have the answer, for {seconds:g} s. The window holds 100,000 transactions. "
        "The client, the producer and the broker share the machine with the service.",
    )
    requests = _requests(bench.seed)
    with started(bench) as cluster:
        topic = cluster.filled("events", events)
        with Instance(cluster.configure("checkout", topic, _MINER)) as instance:

            def add(work: str) -> None:
                table.add(
                    {"while": work} | _measure(instance, lambda: _ask(instance.port, requests, seconds))
                )

            wait_for(lambda: instance.metric("events_total"), 1, pause=0.02)
            _ask(instance.port, requests, 0)
            add("it drains a backlog")
            wait_for(lambda: instance.metric("events_total"), events)
            asked = 0
            while asked < len(requests):  # An item's partners are counted when a basket first names it.
                asked += len(_ask(instance.port, requests[asked:], seconds))
            add("the input is quiet")
            steady = cluster.kafka, topic, events, int(_STEADY_RATE * (seconds + 5))
            sender = get_context("spawn").Process(target=_send_steadily, args=steady)
            sender.start()
            wait_for(lambda: instance.metric("events_total"), events + _STEADY_RATE)
            add(f"{_STEADY_RATE:,} events a second arrive")
            sender.join()
    targets = [
        Target(
            f"`suggest` over HTTP, while {row['while']}",
            "99th percentile under 10 ms, and 2,000 a second",
            f"{shown(row['99th percentile, ms'])} ms, {shown(row['answers a second'])} a second",
            row["99th percentile, ms"] < 10 and row["answers a second"] >= 2000,
        )
        for row in table.rows[::2]
    ]
    return Findings([table], targets)
