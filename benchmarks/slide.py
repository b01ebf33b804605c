"""One slide of a 100-batch window, against our own search from scratch."""

import statistics
import time
from collections.abc import Iterator

import tidemine
from benchmarks import generate, patterns
from benchmarks.bench import Bench, Findings, Row, Table, ratio_target
from benchmarks.cases import public_file
from tidemine.model.transactions import Transactions
from tidemine.warm_up import warm_up

_WINDOW, _SLIDES, _PATTERNS = 100, 40, 1000


def _streams(bench: Bench) -> Iterator[tuple[str, str, Transactions]]:
    for kind, algorithm in (("average", "shau"), ("utility", "hui"), ("support", "uds-fim")):
        for name in ("retail", "fruithut") if bench.data else ("sparse",):
            if bench.wants(f"{kind}-{name}"):
                if not bench.data:
                    stream = generate.sparse(bench.sized(280_000), bench.seed)
                else:
                    is_uncertain = (kind, name) == ("support", "retail")
                    stream = tidemine.read(public_file(bench, "retail_uncertain" if is_uncertain else name))
                yield f"{kind}-{name}", algorithm, stream


def _measure(algorithm: str, stream: Transactions, by_threshold: bool) -> Row:
    batch = len(stream) // (_WINDOW + _SLIDES)
    miner = tidemine.Miner(algorithm, batch_size=batch, window_batches=_WINDOW, top_k=_PATTERNS)
    miner.extend(stream[: batch * _WINDOW])
    threshold = miner.snapshot().mine(incremental=False).threshold
    query = miner.settings.ask(min_value=threshold) if by_threshold else miner.settings.query
    miner.snapshot().mine(query)
    slides, searches, fault = [], [], None
    for number in range(_WINDOW, _WINDOW + _SLIDES):
        start = time.perf_counter()
        miner.extend(stream[batch * number : batch * (number + 1)])
        snapshot, added = miner.snapshot(), time.perf_counter()
        slid, has_slid = snapshot.mine(query), time.perf_counter()
        afresh = snapshot.mine(query, incremental=False)
        searches.append(time.perf_counter() - has_slid + added - start)
        slides.append(has_slid - start)
        fault = fault or patterns.difference(patterns.of(slid), patterns.of(afresh))
    return {
        "query": "threshold" if by_threshold else f"top {_PATTERNS:,}",
        "batch": batch,
        "slide, ms": 1000 * statistics.mean(slides),
        "slowest, ms": 1000 * max(slides),
        "from scratch, ms": 1000 * statistics.mean(searches),
        "ratio": sum(searches) / sum(slides),
        "same patterns": f"no: {fault}" if fault else "yes",
    }


def run(bench: Bench) -> Findings:
    table = Table(
        "One slide",
        f"The mean of {_SLIDES} slides of a window of {_WINDOW} batches, those that start afresh included. "
        f"Both times include adding the batch. The threshold gives {_PATTERNS:,} patterns in the first "
        "window.",
    )
    for case, algorithm, stream in _streams(bench):
        warm_up(algorithm)
        for by_threshold in (True, False):
            table.add({"case": case} | _measure(algorithm, stream, by_threshold))
    ratios = [row["ratio"] for row in table.rows]
    targets = ratio_target("One slide of a 100-batch window", 5, "our search from scratch", ratios)
    return Findings([table], targets, table.faults())
