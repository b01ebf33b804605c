"""Many small windows, each with a timer result, beside one window."""

from benchmarks.bench import Bench, Findings, Row, Table, Target, ratio_target
from benchmarks.cluster import Cluster, Instance, drain, started, wait_for

_MINER = {"algorithm": "shau", "window_batches": 10, "top_k": 10}
_EVENTS_FOR_A_KEY = 500


def _run(cluster: Cluster, topic: str, events: int, keys: int, every_seconds: float) -> Row:
    miner = _MINER | {"every_seconds": every_seconds}
    if keys > 1:
        miner |= {"per_key": True, "batch_size": 2}
    with Instance(cluster.configure(f"keys-{keys}", topic, miner)) as instance:
        pace, metrics = drain([instance], events), instance.metrics()
        wait_for(lambda: instance.metric("results_total"), keys)
    return {
        "windows": keys,
        **pace.row(),
        "results meanwhile": int(metrics.get("results_total", 0)),
        "gaps over 100 ms": int(metrics["poll_gap_seconds_count"] - metrics["poll_gap_seconds_bucket:0.1"]),
    }


def run(bench: Bench) -> Findings:
    keys, every_seconds = bench.sized(10_000), bench.sized(10)
    events = keys * _EVENTS_FOR_A_KEY
    table = Table(
        "Many keys",
        f"{events:,} events of 8 lines take turns among {keys:,} keys. Either all go into one window of "
        f"10,000, or each key has a window of 20. Every {every_seconds} s the timer publishes the top 10 of "
        "each window.",
    )
    with started(bench) as cluster:
        topic = cluster.filled("events", events, keys)
        one, many = (_run(cluster, topic, events, count, every_seconds) for count in (1, keys))
    table.add(one)
    table.add(many)
    work, gaps = f"{keys:,} keys", many["gaps over 100 ms"]
    ratio = float(many["events a second"]) / float(one["events a second"])  # type: ignore[arg-type]
    gap_target = Target(work, "no poll gap over 100 ms", f"{gaps} gaps", gaps == 0)
    return Findings([table], [*ratio_target(work, 0.6, "one window", [ratio]), gap_target])
