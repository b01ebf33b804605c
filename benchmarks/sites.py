"""A joint search over sites that are alike or skewed, against one machine with all of their files."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks import measure, patterns
from benchmarks.bench import Bench, Findings, Table, Target, Unavailable, shown
from benchmarks.cases import generated, public_file, with_threshold_for
from benchmarks.workers import Case, on_one_machine
from tidemine import TidemineError

_MOST = 5


def _split(source: Path, is_skewed: bool) -> list[Path]:
    """In halves, or else by length as the table's method says."""
    lines = source.read_text().splitlines(keepends=True)
    cuts = [0, len(lines) // 2, len(lines)]
    if is_skewed:
        lines.sort(key=len)
        cuts = [0, 2 * len(lines) // 3, len(lines) - 3, len(lines) - 1, len(lines)]
    files = [source.with_suffix(f".{is_skewed}.{start}.txt") for start in cuts[:-1]]
    for file, (start, stop) in zip(files, pairwise(cuts), strict=True):
        file.write_text("".join(lines[start:stop]))
    return files


def _sources(bench: Bench) -> Iterator[tuple[str, Path, dict[str, Any]]]:
    if bench.data:
        for name, threshold in (("fruithut", 500), ("retail", 3000), ("chess", 500_000)):
            yield name, public_file(bench, name), {"min_value": threshold}
        return
    case = with_threshold_for(
        generated(bench, "utility", "sparse", bench.sized(100_000)), bench.sized(20_000)
    )
    yield "sparse", case.source, {"min_value": case.threshold}


def run(bench: Bench) -> Findings:
    try:
        from tidemine.distributed import connect, mine_sites
    except TidemineError as error:
        raise Unavailable(str(error)) from error
    table = Table(
        "Sites",
        "Seconds from the files to the result of `hui`, on a warm cluster of two workers and in one process. "
        "Skewed sites hold the shortest two thirds of the transactions, the rest but three, two and one.",
    )
    with connect(2) as client:
        for name, source, query in _sources(bench):
            for split, is_skewed in (("halves", False), ("skewed", True)):
                case, rounds = Case(f"{name}, {split}", _split(source, is_skewed), "hui", query), []
                jointly = partial(mine_sites, case.files, case.algorithm, client, **query)
                result = jointly(on_round=rounds.append)
                fault = patterns.difference(patterns.of(result), patterns.of(on_one_machine(case)))
                sides = [partial(measure.once, side) for side in (jointly, partial(on_one_machine, case))]
                joint, alone = measure.in_turns(sides, 3)
                row = {"case": case.name, "patterns": len(result), "rounds": len(rounds), "sites": joint}
                agreement = f"no: {fault}" if fault else "yes"
                table.add(
                    row | {"one machine": alone, "times as long": joint / alone, "same patterns": agreement}
                )
    ratios = [row["times as long"] for row in table.rows]
    measured = f"{shown(min(ratios))}× to {shown(max(ratios))}×"
    target = Target("Sites, however skewed", f"within {_MOST}× one machine", measured, max(ratios) <= _MOST)
    return Findings([table], [target], table.faults())
