"""Two Dask workers against one, each held to one core, and the bytes that each round moves."""

import math
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import generate, measure, patterns
from benchmarks.bench import Bench, Findings, Table, Unavailable, ratio_target
from tidemine import Miner, Result, TidemineError, read

_SITES = 4


class Case(NamedTuple):
    name: str
    files: list[Path]
    algorithm: str
    query: dict[str, Any]


def _cases(bench: Bench) -> list[Case]:
    size = bench.sized(300_000)
    shop = generate.sparse(_SITES * size, bench.seed)
    sites = [
        generate.write_spmf(
            shop[site * size : (site + 1) * size], "utility", bench.folder / f"site-{site}.txt"
        )
        for site in range(_SITES)
    ]
    records = generate.dense(bench.sized(100_000), bench.seed, attributes=32)
    file = generate.write_spmf(records, "utility", bench.folder / "records.txt")
    return [
        Case(f"{_SITES} sites, hui", sites, "hui", {"min_ratio": 0.0002}),
        Case(f"{_SITES} sites, shau, top 1,000", sites, "shau", {"top_k": 1000}),
        Case("one dense file, hui", [file], "hui", {"min_ratio": 0.08}),
    ]


def _hold_to(cores: list[int], dask_worker: Any) -> None:
    for thread in psutil.Process().threads():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, [cores[dask_worker.name]])


def on_one_machine(case: Case) -> Result:
    miner = Miner(case.algorithm, **case.query)
    for file in case.files:
        miner.extend(read(file))
    return miner.mine()


def run(bench: Bench) -> Findings:
    try:
        from tidemine.distributed import connect, mine_sites
    except TidemineError as error:
        raise Unavailable(str(error)) from error
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise Unavailable("it takes two cores")
    speed = Table(
        "Two workers",
        "Seconds from the files to the result, on a warm cluster whose workers are each held to one core. "
        "The scheduler and the coordinator share the machine with them.",
    )
    traffic = Table(
        "Rounds", "What the coordinator sends to and receives from all of the two workers' tasks."
    )
    cases, seconds, faults = _cases(bench), {1: [], 2: []}, []
    for workers in seconds:
        with connect(workers) as client:
            client.run(_hold_to, cores)
            for case in cases:
                mine, rounds = partial(mine_sites, case.files, case.algorithm, client, **case.query), []
                result = mine(on_round=rounds.append)
                seconds[workers] += measure.in_turns([partial(measure.once, mine)], 3, patience=math.inf)
                if workers == 2:
                    if fault := patterns.difference(patterns.of(result), patterns.of(on_one_machine(case))):
                        faults.append(f"{case.name}: {fault}")
                    _add_rounds(traffic, case, rounds)
    for case, one, two in zip(cases, seconds[1], seconds[2], strict=True):
        speed.add({"case": case.name, "one worker": one, "two workers": two, "ratio": one / two})
    targets = ratio_target("Two workers", 1.7, "one", [row["ratio"] for row in speed.rows])
    return Findings([speed, traffic], targets, faults)


def _add_rounds(table: Table, case: Case, rounds: list[Any]) -> None:
    size = sum(file.stat().st_size for file in case.files)
    for name in dict.fromkeys(one.name for one in rounds):
        alike = [one for one in rounds if one.name == name]
        moved = {
            "bytes sent": sum(one.bytes_sent for one in alike),
            "bytes received": sum(one.bytes_received for one in alike),
        }
        table.add(
            {"case": case.name, "bytes in the files": size, "round": name, "times": len(alike), **moved}
        )
