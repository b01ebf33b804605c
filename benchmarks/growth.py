"""Time and memory at ten times the transactions, items, batches and keys."""

import tracemalloc
from collections.abc import Callable
from functools import lru_cache, partial

import tidemine
from benchmarks import generate, measure
from benchmarks.bench import Bench, Findings, Table, Target, shown

# Ten times, and half as much again for sorting and for data that no longer fits the caches.
_MOST = 15

Job = Callable[[], object]
_sparse = lru_cache(2)(generate.sparse)


def _mine_all(transactions: tidemine.Transactions, algorithm: str = "shau", **settings: object) -> None:
    miner = tidemine.Miner(algorithm, **settings)
    miner.extend(transactions)
    for key in miner.keys:
        miner.mine(key)


def _transactions(size: int, seed: int, algorithm: str) -> Job:
    return partial(_mine_all, _sparse(size, seed), algorithm)


def _items(size: int, seed: int) -> Job:
    return partial(_mine_all, generate.sparse(2 * size, seed, items=size))


def _batches(size: int, seed: int) -> Job:
    return partial(_mine_all, generate.sparse(20 * size, seed), batch_size=20, window_batches=size // 2)


def _keys(size: int, seed: int) -> Job:
    return partial(_mine_all, generate.keyed(generate.sparse(20 * size, seed), size), per_key=True, top_k=10)


def _peak_mib(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


_JOBS = {
    **{
        f"transactions, {algorithm}": (partial(_transactions, algorithm=algorithm), 100_000)
        for algorithm in ("shau", "uds-fim", "hui", "ihuqi")
    },
    "transactions, hui, larger": (partial(_transactions, algorithm="hui"), 300_000),
    "items": (_items, 25_000),
    "batches": (_batches, 2000),
    "keys": (_keys, 300),
}


def run(bench: Bench) -> Findings:
    table = Table(
        "Growth",
        "Filling a miner and asking each window for its top patterns, at one size and at ten times that. "
        "More items, batches or keys come with as many more transactions. Memory is the peak that "
        "`tracemalloc` sees.",
    )
    for name, (make, full) in _JOBS.items():
        size = bench.sized(full)
        jobs = make(size, bench.seed), make(10 * size, bench.seed)
        jobs[0]()
        memory = [_peak_mib(job) for job in jobs]
        seconds = measure.in_turns([partial(measure.once, job) for job in jobs], bench.repeats)
        table.add(
            {
                "more of": name,
                "from": size,
                "seconds": seconds[0],
                "at ten times": seconds[1],
                "time ratio": seconds[1] / seconds[0],
                "MiB": memory[0],
                "memory ratio": memory[1] / memory[0],
            }
        )
    time, memory = (max(row[column] for row in table.rows) for column in ("time ratio", "memory ratio"))
    measured = f"at most {shown(time)}× the time and {shown(memory)}× the memory"
    return Findings(
        [table],
        [
            Target(
                "Ten times the job",
                f"about ten times the cost (under {_MOST}×)",
                measured,
                max(time, memory) < _MOST,
            )
        ],
    )
