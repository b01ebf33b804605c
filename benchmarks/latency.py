"""The longest gap between polls while searches run, and the time from a request to its answer."""

import time
from contextlib import closing

import numpy as np
import orjson

from benchmarks import generate
from benchmarks.bench import Bench, Findings, Table, Target, shown
from benchmarks.cluster import Cluster, Instance, drain, started, wait_for
from tidemine_service.config import load_config
from tidemine_service.kafka.connection import open_producer
from tidemine_service.kafka.subscription import subscribe

_WINDOW = {"algorithm": "shau", "window_batches": 100}
_UNCOUNTED_REQUESTS = 5


def _poll_gaps(cluster: Cluster, topic: str, events: int) -> tuple[Table, Target]:
    miner = _WINDOW | {"every_seconds": 0.01, "top_k": 20_000}
    with Instance(cluster.configure("busy", topic, miner)) as instance:
        rate = drain([instance], events).rate
        metrics = instance.metrics()
    polls, prefix = metrics["poll_gap_seconds_count"], "poll_gap_seconds_bucket:"
    bounds = [
        float(name.removeprefix(prefix))
        for name in metrics
        if name.startswith(prefix) and metrics[name] == polls
    ]
    table = Table(
        "Ingest while mining",
        f"A backlog of {events:,} events is consumed while searches for the top 20,000 patterns of the last "
        "100,000 run back to back and are published. Gaps come from the service's own histogram.",
    )
    long_gaps = int(polls - metrics[f"{prefix}0.1"])
    table.add(
        {
            "events a second": rate,
            "searches": int(metrics["mining_seconds_count"]),
            "polls": int(polls),
            "gaps over 100 ms": long_gaps,
            "longest gap is under, ms": 1000 * min(bounds),
        }
    )
    measured = f"{long_gaps} of {polls:,.0f} gaps; all under {shown(1000 * min(bounds))} ms"
    return table, Target("Ingest while mining", "no poll gap over 100 ms", measured, long_gaps == 0)


def _answer_times(cluster: Cluster, topic: str, events: int, requests: int) -> np.ndarray:
    """For each request, the milliseconds until its answer, and those of its search."""
    path = cluster.configure("asked", topic, _WINDOW | {"every_seconds": 0})
    config, times = load_config(path), []
    sales = generate.events(generate.eight_lines(_UNCOUNTED_REQUESTS + requests, 0), events)
    with Instance(path) as instance, closing(open_producer(config.kafka, linger_ms=0)) as producer:
        drain([instance], events)
        with subscribe(config, "sales", print) as answers:
            for number, sale in enumerate(sales):
                producer.send(topic, sale).get()
                searched, start = instance.metric("mining_seconds_sum"), time.perf_counter()
                request = {"id": str(number), "miner": "sales", "top_k": 100}
                producer.send(config.requests_topic, orjson.dumps(request)).get()
                answer = next(answers.results(60))
                seconds = time.perf_counter() - start
                if answer["request_id"] != request["id"] or len(answer["patterns"]) != 100:
                    raise RuntimeError(f"a wrong answer to {request}: {str(answer)[:300]}")
                wait_for(lambda: instance.metric("mining_seconds_count"), number + 1, pause=0.01)
                times.append((seconds, instance.metric("mining_seconds_sum") - searched))
    return 1000 * np.array(times[_UNCOUNTED_REQUESTS:])


def run(bench: Bench) -> Findings:
    events, requests = 150_000 if bench.quick else 400_000, bench.sized(200)
    with started(bench) as cluster:
        topic = cluster.filled("events", events)
        gaps, gap_target = _poll_gaps(cluster, topic, events)
        whole, search = _answer_times(cluster, topic, events, requests).T
    table = Table(
        "Request to answer",
        f"{requests} requests, one after another, for the top 100 of 100,000 transactions, from a client's "
        "send until it has read the committed answer. A new event comes before each, so no answer can be "
        "reused.",
    )
    for part, times in {"whole": whole, "search": search, "not the search": whole - search}.items():
        median, tail = np.percentile(times, [50, 99]).tolist()
        table.add({"part": part, "median, ms": median, "99th percentile, ms": tail})
    tail, _, rest = (row["99th percentile, ms"] for row in table.rows)
    target = Target(
        "Request to answer",
        "99th percentile under 250 ms, at most 50 ms of it not the search",
        f"{shown(tail)} ms; {shown(rest)} ms not the search",
        tail < 250 and rest <= 50,
    )
    return Findings([gaps, table], [gap_target, target])
