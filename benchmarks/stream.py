"""A whole stream with a result after every batch, against miners that take each window afresh."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import tidemine
from benchmarks import patterns
from benchmarks.bench import Bench, Findings, Row, Table, figure, over, ratio_target
from benchmarks.cases import ALL_PEERS, Case, generated, public_file, with_threshold_for
from benchmarks.peers.spmf import Jvm, Spmf
from tidemine.output.writers import write
from tidemine.published import Engine
from tidemine.snapshot import Snapshot

_BATCH, _WINDOW, _PATTERNS = 1000, 20, 2000
_PAPERS = {"average": "SHAU-Tree", "support": "UDS tree"}


def _cases(bench: Bench, count: int) -> Iterator[Case]:
    for kind, ending in (("average", ""), ("utility", ""), ("support", "_uncertain")):
        name = f"{kind}-{'retail' if bench.data else 'sparse'}"
        if bench.wants(name):
            if bench.data:
                lines = public_file(bench, f"retail{ending}").read_text().splitlines(keepends=True)
                case = Case(name, bench.folder / "stream.txt", 1)
                case.source.write_text("".join(lines[:count]))
            else:
                case = generated(bench, kind, "sparse", count)
            yield with_threshold_for(case, _PATTERNS, slice(_BATCH * _WINDOW))


def _output(bench: Bench, side: str, number: int) -> Path:
    return bench.folder / f"{side}-{number}.txt"


def _play(bench: Bench, case: Case, side: str, mine: Callable) -> list[float]:
    """The seconds from the start to each result's file, for as many results as come within the cap."""
    start, times = time.perf_counter(), []
    miner = case.miner(batch_size=_BATCH, window_batches=_WINDOW, max_seconds=bench.cap)
    for number, snapshot in enumerate(miner.play(tidemine.read(case.source))):
        result = mine(snapshot)
        if not result.complete or time.perf_counter() - start > bench.cap:
            break
        write(result, _output(bench, side, number))
        times.append(time.perf_counter() - start)
    return times


def _peer_times(bench: Bench, spmf: Spmf, peer: str, case: Case) -> list[float]:
    """The same for SPMF, which is handed each window as a file, for free."""
    lines = case.source.read_text().splitlines(keepends=True)
    window, parameters, times = bench.folder / "window.txt", [str(case.threshold)], []
    with Jvm(spmf) as jvm:
        try:
            for number, first in enumerate(range(0, len(lines), _BATCH)):
                window.write_text("".join(lines[max(0, first - _BATCH * (_WINDOW - 1)) : first + _BATCH]))
                job = peer, window, _output(bench, peer, number), parameters
                for _ in range(0 if times else bench.repeats):
                    jvm.run(*job, bench.cap)
                times.append(jvm.run(*job, max(0, bench.cap - sum(times))))
        except TimeoutError:
            pass
    return list(accumulate(times))


def _verdict(bench: Bench, case: Case, side: str, results: int) -> str:
    """A peer that differs is outvoted where the paper's tree, which shares no search with ours, agrees."""

    def difference(who: str, number: int) -> str | None:
        both = (patterns.read(_output(bench, name, number)) for name in ("ours", who))
        return patterns.difference(*both, case.threshold if case.kind == "support" else None)

    verdict, paper = "yes" if results else "peer stopped", _PAPERS.get(case.kind, side)
    for number in range(results):
        if fault := difference(side, number):
            if not _output(bench, paper, number).exists() or difference(paper, number):
                return f"no: {fault}"
            verdict = f"outvoted by {paper}: {fault}"
    return verdict


def _compare(bench: Bench, case: Case, ours: list[float], side: str, theirs: list[float]) -> Row:
    """A side that was stopped is held against our time for the result that it was working on."""
    stopped = len(theirs) < len(ours)
    our_seconds, their_seconds = (
        (ours[len(theirs)], bench.cap) if stopped else (ours[-1], theirs[len(ours) - 1])
    )
    return {
        "case": case.name,
        "peer": side,
        "results": f"{len(theirs)} of {len(ours)}",
        "tidemine, s": our_seconds,
        "peer, s": over(their_seconds, stopped),
        "ratio": over(their_seconds / our_seconds, stopped),
        "same patterns": _verdict(bench, case, side, min(len(ours), len(theirs))),
    }


def _fastest_peer(bench: Bench, spmf: Spmf, case: Case, ours: list[float]) -> Row:
    """The peer that we lead least, of those that found the same patterns, if any did."""
    rows = []
    for peer in [peer for peer in case.peers if peer in spmf.algorithms][: None if bench.all_peers else 2]:
        rows.append(_compare(bench, case, ours, peer, _peer_times(bench, spmf, peer, case)))
        if rows[-1]["same patterns"] == "yes":
            bench = replace(bench, cap=figure(rows[-1]["peer, s"]))
    return min(rows, key=lambda row: (row["same patterns"] != "yes", figure(row["ratio"])))


def run(bench: Bench) -> Findings:
    count, spmf = 25_000 if bench.quick else 50_000, Spmf(bench.folder, ALL_PEERS)
    table = Table(
        "A whole stream",
        f"A file of {count:,} transactions is played through a window of {_WINDOW} batches of {_BATCH:,}, "
        f"and a result is written as text after every batch. The threshold gives about {_PATTERNS:,} "
        f"patterns in the first full window. {spmf.version} mines each window afresh in one warm JVM; "
        "cutting its windows is not timed. The trees are `tidemine.published`. Each side is timed once. "
        "A peer is stopped after "
        f"{bench.cap:g} s, and then both times run up to the result that it was working on.",
    )
    for case in _cases(bench, count):
        _play(bench, case, "ours", Snapshot.mine)  # To warm up.
        ours = _play(bench, case, "ours", Snapshot.mine)
        paper = _PAPERS.get(case.kind)
        paper_times = _play(bench, case, paper, Engine().mine) if paper else []
        table.add(_fastest_peer(bench, spmf, case, ours))
        if paper:
            table.add(_compare(bench, case, ours, paper, paper_times))
    of_peers = [row["ratio"] for row in table.rows if row["peer"] in ALL_PEERS]
    of_papers = [row["ratio"] for row in table.rows if row["peer"] not in ALL_PEERS]
    targets = ratio_target("A whole stream", 10, "a peer that mines each window afresh", of_peers)
    targets += ratio_target("A whole stream", 100, "`tidemine.published`", of_papers)
    return Findings([table], targets, table.faults())
