"""Bundles against OPUS Miner, and closed patterns against EFIM-Closed: from a file to patterns as text."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import tidemine
from benchmarks import measure, patterns
from benchmarks.bench import Bench, Findings, Row, Table, Target, all_reach, figure, over, shown
from benchmarks.cases import generated, public_file, with_threshold_for
from benchmarks.peers.spmf import Jvm, Spmf

_OPUS, _EFIM = "OPUS-Miner", "EFIM-Closed"
# The top 100 by leverage, with its tests of independence and redundancy and its correction for many tests.
_OPUS_PARAMETERS = ["100", "true", "false", "true", "true", "false"]
_CLOSED = {"chess": 400_000, "mushroom": 100_000, "retail": 3000, "fruithut": 500}


def _mine(source: Path, output: Path, ask: Callable[[tidemine.Miner], tidemine.Result]) -> tidemine.Result:
    miner = tidemine.Miner("hui", max_patterns=0, max_seconds=0)
    miner.extend(tidemine.read(source))
    result = ask(miner)
    result.write(output)
    return result


def _race(bench: Bench, spmf: Spmf, ours: Callable[[], tidemine.Result], *job: object) -> Row:
    count, timed = len(ours()), partial(measure.once, ours)
    with Jvm(spmf) as jvm:
        try:
            jvm.run(*job, bench.cap)
            own, peer = measure.in_turns(
                [timed, partial(jvm.run, *job, 10 * bench.cap)], bench.repeats, bench.cap
            )
        except TimeoutError:
            (own,) = measure.in_turns([timed], bench.repeats)
            return {
                "patterns": count,
                "tidemine, s": own,
                "peer, s": over(bench.cap),
                "ratio": over(bench.cap / own),
            }
    return {"patterns": count, "tidemine, s": own, "peer, s": peer, "ratio": peer / own}


def _shops(bench: Bench) -> Iterator[tuple[str, Path]]:
    if not bench.data and bench.wants("bundles-sparse"):
        yield "bundles-sparse", generated(bench, "utility", "sparse", bench.sized(100_000)).source
    for name in ("online_retail", "fruithut", "retail") if bench.data else ():
        if bench.wants(f"bundles-{name}"):
            yield f"bundles-{name}", public_file(bench, name, "csv" if name == "online_retail" else "txt")


def _as_baskets(source: Path, path: Path) -> Path:
    """The items alone, as numbers, which is all that OPUS Miner reads."""
    transactions = tidemine.read(source)
    codes = (transactions.codes + 1).tolist()
    rows = (sorted(set(codes[start:end])) for start, end in pairwise(transactions.offsets.tolist()))
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows if row))
    return path


def _closed_cases(bench: Bench) -> Iterator[tuple[str, Path, int]]:
    for name, threshold in _CLOSED.items() if bench.data else ():
        if bench.wants(f"closed-{name}"):
            yield f"closed-{name}", public_file(bench, name), threshold
    for shape, count in () if bench.data else (("sparse", 100_000), ("dense", 10_000)):
        if bench.wants(f"closed-{shape}"):
            case = with_threshold_for(
                generated(bench, "utility", shape, bench.sized(count)), bench.sized(50_000)
            )
            yield f"closed-{shape}", case.source, case.threshold


def _target(table: Table, peer: str, least: float, least_mean: float) -> Target:
    ratios = [row["ratio"] for row in table.rows]
    finished = [ratio for ratio in ratios if not isinstance(ratio, dict)]
    target = f"{least}× {peer} on each case, {least_mean}× geometric mean, warm"
    if not finished:
        return Target(table.title, target, "the peer finished no case", None)
    mean = statistics.geometric_mean(finished)
    measured = f"{shown(min(ratios, key=figure))}× at worst, {shown(mean)}× mean of {len(finished)}"
    return Target(
        table.title, target, measured, all_reach([(mean, least_mean), *((one, least) for one in ratios)])
    )


def run(bench: Bench) -> Findings:
    spmf = Spmf(bench.folder, (_OPUS, _EFIM))
    ours, theirs = bench.folder / "ours.txt", bench.folder / "theirs.txt"
    method = (
        f"From a file to text, warm, in turns with {spmf.version}, which is stopped after {bench.cap:g} s."
    )
    bundles = Table(
        "Bundles",
        f"{method} `bundles` against OPUS Miner's top 100. The two define their answers differently, so "
        "those are not compared. The peer reads plain baskets; we read the file with its prices.",
    )
    for case, source in _shops(bench) if _OPUS in spmf.algorithms else ():
        baskets, work = (
            _as_baskets(source, bench.folder / "baskets.txt"),
            partial(_mine, source, ours, tidemine.Miner.bundles),
        )
        bundles.add({"case": case} | _race(bench, spmf, work, _OPUS, baskets, theirs, _OPUS_PARAMETERS))
    closed = Table("Closed patterns", f"{method} `hui` with `closed` against EFIM-Closed.")
    for case, source, threshold in _closed_cases(bench) if _EFIM in spmf.algorithms else ():
        work = partial(_mine, source, ours, partial(tidemine.Miner.mine, closed=True, min_value=threshold))
        row = _race(bench, spmf, work, _EFIM, source, theirs, [str(threshold)])
        if isinstance(row["ratio"], dict):
            same = "peer stopped"
        else:
            fault = patterns.difference(patterns.read(ours), patterns.read(theirs))
            same = f"no: {fault}" if fault else "yes"
        closed.add({"case": case, **row, "same patterns": same})
    targets = [_target(bundles, "OPUS Miner", 4, 10), _target(closed, _EFIM, 10, 30)]
    return Findings([bundles, closed], targets, closed.faults())
