"""Expected support without probabilities is plain frequent itemset mining, where pyfim's C code leads."""

import gc
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import tidemine
from benchmarks import generate, measure, patterns
from benchmarks.bench import Bench, Findings, Row, Table, Unavailable, ratio_target
from benchmarks.cases import public_file

_PUBLIC = ("retail", "fruithut", "mushroom", "chess", "connect")
_GENERATED = {"sparse": 100_000, "dense": 20_000}
_PATTERNS = 200_000


def _inputs(bench: Bench) -> Iterator[tuple[str, Path]]:
    for name in _PUBLIC if bench.data else _GENERATED:
        if bench.wants(f"frequent-{name}"):
            if bench.data:
                transactions = tidemine.read(public_file(bench, name))
            else:
                transactions = getattr(generate, name)(bench.sized(_GENERATED[name]), bench.seed)
            yield name, generate.write_spmf(transactions, "baskets", bench.folder / "baskets.txt")


def _baskets(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines()]


def _ours(transactions: object, **query: int) -> tidemine.Result:
    miner = tidemine.Miner("uds-fim", **query, max_patterns=0, max_seconds=0)
    miner.extend(transactions)
    return miner.mine()


def _after_collecting(call: Callable[[], object]) -> float:
    """The sides share Python's collector, so it is run between them: none pays for another's objects."""
    gc.collect()
    return measure.once(call)


def _measure(bench: Bench, peers: dict[str, Callable], path: Path) -> Row:
    baskets = _baskets(path)
    warm = partial(measure.warm, repeats=bench.repeats, patience=bench.cap, timed=_after_collecting)
    least = int(_ours(tidemine.read(path), top_k=bench.sized(_PATTERNS)).threshold) + 1
    sides = [partial(peer, baskets, supp=-least) for peer in peers.values()]
    ours_from_lists, *times = warm([lambda: list(_ours(baskets, min_value=least)), *sides])
    theirs_from_lists, fastest = min(zip(times, peers, strict=True))
    ours, theirs = warm(
        [
            lambda: list(_ours(tidemine.read(path), min_value=least)),
            lambda: peers[fastest](_baskets(path), supp=-least),
        ],
    )
    found = patterns.of(_ours(tidemine.read(path), min_value=least))
    their_found = {" ".join(sorted(items)): count for items, count in peers[fastest](baskets, supp=-least)}
    # pyfim leaves out the patterns that every transaction holds.
    fault = patterns.difference(found, their_found, tie=len(baskets))
    return {
        "patterns": len(found),
        "tidemine, s": ours,
        "fastest peer": fastest,
        "peer, s": theirs,
        "ratio": theirs / ours,
        "ratio from lists": theirs_from_lists / ours_from_lists,
        "same patterns": f"no: {fault}" if fault else "yes",
    }


def run(bench: Bench) -> Findings:
    try:
        import fim
    except ImportError:
        raise Unavailable("pip install pyfim") from None
    table = Table(
        "Frequent itemsets",
        f"Thresholds give about {bench.sized(_PATTERNS):,} patterns. From a file of baskets to a list of "
        "Python tuples, against the faster of pyfim's FP-growth and Eclat. pyfim has no reader, so Python "
        "splits its lines. The second ratio starts both sides from lists of strings instead.",
    )
    for name, path in _inputs(bench):
        row = _measure(bench, {"fpgrowth": fim.fpgrowth, "eclat": fim.eclat}, path)
        table.add({"case": f"frequent-{name}"} | row)
    work, from_lists = "Support without probabilities", [row["ratio from lists"] for row in table.rows]
    means = [statistics.geometric_mean(from_lists)] if from_lists else []
    targets = [
        *ratio_target(work, 1, "pyfim, from a file", [row["ratio"] for row in table.rows]),
        *ratio_target(work, 1, "pyfim, from lists", from_lists),
        *ratio_target(work, 1.5, "pyfim from lists, geometric mean", means),
    ]
    return Findings([table], targets, table.faults())
