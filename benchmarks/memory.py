"""What a held line costs, and whether a long run with ever-new items holds its memory flat."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import psutil

import tidemine
from benchmarks import generate
from benchmarks.bench import Bench, Findings, Row, Table, Target, shown
from tidemine.events import decode_events
from tidemine.settings import ALGORITHMS

_HELD, _TURNOVERS, _SETTLED = 50_000, 100, 10
_MOST_BYTES, _MOST_GROWTH = 24, 0.05


def _held_line(algorithm: str, events: list[bytes]) -> Row:
    def filled(count: int) -> tidemine.Miner:
        miner = tidemine.Miner(algorithm)
        for start in range(0, count, 2000):
            miner.extend(decode_events(events[start : start + 2000])[0])
        return miner

    filled(2000)
    tracemalloc.start()
    miner = filled(len(events))
    gc.collect()
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    lines = 8 * miner.transactions
    return {
        "algorithm": algorithm,
        "allocated, bytes": allocated / lines,
        "reported, bytes": miner.nbytes / lines,
    }


def _long_run(bench: Bench, per_key: bool) -> Row:
    window, resident = bench.sized(20_000), []
    by_time = {"batch_seconds": 1, "per_key": True} if per_key else {"batch_size": window // 10}
    miner = tidemine.Miner("shau", window_batches=10, **by_time)
    baskets, numbers = generate.sparse(window, bench.seed), np.arange(window)
    for turnover in range(_TURNOVERS):
        keys = np.array([f"{turnover}/{store}" for store in range(20)], object)[numbers % 20]
        renamed = [f"{turnover}/{item}" for item in baskets.items]
        miner.extend(replace(baskets, items=renamed, keys=keys, times=10 * (turnover + numbers / window)))
        miner.mine(keys[-1] if per_key else None)
        resident.append(psutil.Process().memory_info().rss / 2**20)
    early, late = max(resident[_SETTLED : 2 * _SETTLED]), max(resident[-_SETTLED:])
    return {
        "window": f"{window:,} transactions" + (", by time, with ever-new keys" if per_key else ""),
        "early, MiB": early,
        "late, MiB": late,
        "growth, %": 100 * (late / early - 1),
    }


def run(bench: Bench) -> Findings:
    flat = Table(
        "A long run",
        f"The window and all its items are replaced {_TURNOVERS} times, with a search each time. The "
        f"figures are the most resident memory in turnovers {_SETTLED + 1} to {2 * _SETTLED}, and in the "
        f"last {_SETTLED}.",
    )
    for per_key in (False, True):
        flat.add(_long_run(bench, per_key))
    held = Table(
        "Memory for a held line",
        f"A window of {_HELD:,} events of 8 lines, with ids, in batches of 1,000: all that stays allocated, "
        "as `tracemalloc` counts it, and what the miner reports to the memory limit.",
    )
    events = generate.events(generate.eight_lines(_HELD, bench.seed))
    for algorithm in ALGORITHMS:
        held.add(_held_line(algorithm, events))
    most = max(row["allocated, bytes"] for row in held.rows)
    growth = max(row["growth, %"] for row in flat.rows)
    return Findings(
        [held, flat],
        [
            Target(
                "A held line", f"at most {_MOST_BYTES} bytes", f"{shown(most)} at most", most <= _MOST_BYTES
            ),
            Target(
                f"{_TURNOVERS} turnovers",
                f"flat memory (under {_MOST_GROWTH:.0%} more)",
                f"{growth:+.1f}%",
                growth < 100 * _MOST_GROWTH,
            ),
        ],
    )
