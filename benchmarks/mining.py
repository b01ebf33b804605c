"""From a file to all patterns written as text, against the fastest peer in SPMF."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tidemine
from benchmarks import measure, patterns
from benchmarks.bench import (
    Bench,
    Findings,
    Row,
    Table,
    Target,
    all_reach,
    figure,
    over,
    patterns_differ,
    ratio_target,
    shown,
)
from benchmarks.cases import ALL_PEERS, FAMILIES, Case, cases
from benchmarks.peers.spmf import Jvm, Spmf
from tidemine.output.writers import write
from tidemine.result import Result

_DENSE_UTILITY = ("utility-chess", "utility-mushroom", "utility-connect", "utility-dense")
# A peer's first run is cold, so it may take this many times the best warm time and still win.
_COLD_ALLOWANCE = 3


@dataclass
class PeerRun:
    name: str
    seconds: float
    ours: float | None = None
    """Our time, from runs that took turns with this peer's."""
    whole_seconds: float | None = None
    peak_mib: float | None = None
    finished: bool = False
    fault: str | None = None
    agreement: str = "peer stopped"


def mine_to_text(case: Case, output: Path, threads: int | None = None) -> Result:
    miner = case.miner()
    miner.extend(tidemine.read(case.source))
    result = miner.snapshot().mine(threads=threads)
    write(result, output)
    return result


def _run_peer(bench: Bench, spmf: Spmf, name: str, case: Case, result: Result, cap: float) -> PeerRun:
    run, output = PeerRun(name, cap), bench.folder / "theirs.txt"
    job = name, case.source, output, case.peer_parameters(result.total)
    with Jvm(spmf) as jvm:
        try:
            run.seconds = jvm.run(*job, cap)
            run.whole_seconds, run.finished = time.perf_counter() - jvm.started, True
            run.peak_mib = measure.peak_mib(jvm.process.pid)
            ours = partial(measure.once, partial(mine_to_text, case, bench.folder / "ours.txt"))
            sides = [ours, partial(jvm.run, *job, 10 * cap)]
            run.ours, run.seconds = measure.in_turns(sides, bench.repeats, patience=bench.cap)
        except TimeoutError:
            return run
        except ChildProcessError:
            run.fault, run.agreement = "crashed", "no: crashed"
            return run
    # Any of the patterns that tie for the last place will do, and sums of probabilities round differently.
    tie = result.threshold if case.kind in ("top", "support") else None
    found = patterns.read(bench.folder / "ours.txt"), patterns.read(output)
    if case.qrc > 1:
        run.agreement = patterns.overlap_of_ranges(*found)
    else:
        run.fault = patterns.difference(*found, tie)
        run.agreement = f"no: {run.fault}" if run.fault else "yes"
    return run


def _race(bench: Bench, spmf: Spmf, case: Case, result: Result) -> list[PeerRun]:
    """The peers' runs, fastest first. A peer is stopped once it cannot win."""
    present = [peer for peer in case.peers if peer in spmf.algorithms]
    known = [peer for peer in case.fastest_peers if peer in present]
    runs: list[PeerRun] = []
    for peer in dict.fromkeys(known + present) if bench.all_peers or not known else known:
        limits = [_COLD_ALLOWANCE * run.seconds + 1 for run in runs if run.finished and not run.fault]
        runs.append(_run_peer(bench, spmf, peer, case, result, min([bench.cap, *limits])))
    return sorted(runs, key=lambda run: (not run.finished, bool(run.fault), run.seconds))


def _measure(bench: Bench, spmf: Spmf, case: Case) -> tuple[Row, Row, list[PeerRun]]:
    output = bench.folder / "ours.txt"
    calls = [partial(mine_to_text, case, output, threads) for threads in (1, None)]
    one_thread, alone = measure.warm(calls, bench.repeats)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in case.settings.items()]
    whole = measure.command(
        measure.TIDEMINE, "mine", case.source, *flags, "--output", bench.folder / "whole.txt"
    )
    result = mine_to_text(case, output)
    peer, *others = _race(bench, spmf, case, result)
    ours = peer.ours or alone
    warm = {
        "case": case.name,
        "patterns": len(result),
        "tidemine, s": ours,
        "one thread, s": one_thread,
        "fastest peer": peer.name,
        "peer, s": over(peer.seconds, not peer.finished),
        "ratio": over(peer.seconds / ours, not peer.finished),
        "same patterns": peer.agreement,
    }
    cold = {
        "case": case.name,
        "file, MiB": case.source.stat().st_size / 2**20,
        "tidemine, s": whole.seconds,
        "peer, s": peer.whole_seconds or over(peer.seconds),
        "ratio": over((peer.whole_seconds or peer.seconds) / whole.seconds, not peer.finished),
        "tidemine, MiB": whole.peak_mib,
        "peer, MiB": peer.peak_mib,
    }
    return warm, cold, others


def comparable(rows: list[Row], warm: list[Row]) -> list[Row]:
    """The rows without the cases whose peer found other patterns, since it did another job."""
    differing = {row["case"] for row in warm if patterns_differ(row)}
    return [row for row in rows if row["case"] not in differing]


def _ratios(rows: list[Row], kind: str) -> tuple[list[float], list[dict[str, float]]]:
    """A family's measured ratios, and apart from them the lower bounds of cases whose peer was stopped."""
    ratios = [row["ratio"] for row in rows if row["case"].startswith(f"{kind}-")]
    bounds = [ratio for ratio in ratios if isinstance(ratio, dict)]
    return [ratio for ratio in ratios if ratio not in bounds], bounds


def leads(warm: list[Row], whole: list[Row]) -> Table:
    table = Table(
        "Leads",
        "Times faster than the fastest peer: the geometric mean and the least of the cases that it finished.",
    )
    warm, whole = comparable(warm, warm), comparable(whole, warm)
    for kind, family in FAMILIES.items():
        (ratios, stopped), (whole_ratios, _) = _ratios(warm, kind), _ratios(whole, kind)
        if ratios or stopped:
            row = {"work": family.title, "cases": len(ratios), "peer stopped": len(stopped)}
            for name, measured in (("warm", ratios), ("whole command", whole_ratios)):
                row[f"{name}, mean"] = statistics.geometric_mean(measured) if measured else None
                row[f"{name}, least"] = min(measured, default=None)
            table.rows.append(row)
    return table


def speed_targets(rows: list[Row]) -> Iterator[Target]:
    for kind, family in FAMILIES.items():
        ratios, stopped = _ratios(comparable(rows, rows), kind)
        target = f"{family.least}× on each case, {family.least_mean}× geometric mean, warm"
        if ratios:
            mean, each = statistics.geometric_mean(ratios), [*ratios, *stopped]
            yield Target(
                family.title,
                target,
                f"{shown(min(each, key=figure))}× at worst, {shown(mean)}× mean of {len(ratios)}",
                all_reach([(mean, family.least_mean), *((ratio, family.least) for ratio in each)]),
            )
        elif stopped:
            yield Target(family.title, target, "the peer finished no case with our patterns", None)


def further_targets(warm: list[Row], whole: list[Row]) -> list[Target]:
    dense = [row["ratio"] for row in comparable(warm, warm) if row["case"] in _DENSE_UTILITY]
    commands = [row["ratio"] for row in comparable(whole, warm) if not row["case"].startswith("ranges")]
    finished = [ratio for ratio in commands if not isinstance(ratio, dict)]
    return [
        *ratio_target("Utility on dense data", 10, "on each case, warm", dense),
        *ratio_target("A whole command", 3, "SPMF's on each case but the ranges", finished),
        *_memory_targets(whole),
    ]


def _memory_targets(rows: list[Row]) -> Iterator[Target]:
    data_sets = {row["case"]: row["case"].split("-")[1] for row in rows}
    measured = sorted((row for row in rows if row["peer, MiB"]), key=lambda row: -row["file, MiB"])
    largest = list(dict.fromkeys(data_sets[row["case"]] for row in measured))[:3]
    shares = [
        row["tidemine, MiB"] / row["peer, MiB"] for row in measured if data_sets[row["case"]] in largest
    ]
    if shares:
        text = f"{min(shares):.0%} to {max(shares):.0%} on {', '.join(largest)}"
        yield Target("Peak memory", "a third of SPMF's on the three largest sets", text, max(shares) <= 1 / 3)


def run(bench: Bench) -> Findings:
    spmf = Spmf(bench.folder, ALL_PEERS)
    warm = Table(
        "Mining",
        f"From a file to all patterns written as text, against {spmf.version}. Both sides are warm and may "
        f"use every core. They take turns, for the same number of runs, up to {bench.repeats}; times are "
        f"medians. A peer is stopped after {bench.cap:g} s, and that case is in no mean. Every pattern and "
        "value of a peer that finishes is compared with ours. The `quantities` cases have `qrc = 1`. The "
        "`ranges` cases have the default of 3, where the two sides' patterns differ.",
    )
    cold = Table(
        "Whole commands",
        "One run in a new process, start-up included, and its peak resident memory. The JVM has its default "
        "heap limit and collector.",
    )
    slower = Table("Other peers", "The other peers that ran. Each is stopped once it cannot be the fastest.")
    for case in cases(bench):
        warm_row, cold_row, others = _measure(bench, spmf, case)
        warm.add(warm_row)
        cold.rows.append(cold_row)
        if others:
            times = [
                f"{run.name} {run.fault or shown(over(run.seconds, not run.finished))}" for run in others
            ]
            slower.rows.append({"case": case.name, "peer, s": "; ".join(times)})
    targets = [*speed_targets(warm.rows), *further_targets(warm.rows, cold.rows)]
    return Findings([warm, cold, slower, leads(warm.rows, cold.rows)], targets, warm.faults())
