"""The rest of what users wait for: start-up, readers, writers, frames, keys and rules."""

import gzip
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import orjson
import pandas
import polars

import tidemine
from benchmarks import generate, measure
from benchmarks.bench import Bench, Findings, Table, Target, shown
from tidemine.events import decode_events
from tidemine.output.writers import write
from tidemine.queries.bulk import mine_small_windows

Work = tuple[str, int, str, Callable[[], object]]
"""What is done, to how many of what, and the call that does it."""
_IN_BULK = "the same in bulk, as the service does it"


def _start_up(bench: Bench) -> tuple[Table, Target]:
    table = Table("Start-up", "Whole commands. The tiny files hold 100 transactions.")
    tiny = generate.sparse(100, bench.seed)
    text, sheet = generate.write_spmf(tiny, "utility", bench.folder / "tiny.txt"), bench.folder / "tiny.csv"
    polars.DataFrame(generate.line_table(tiny)).write_csv(sheet)
    mine = measure.TIDEMINE, "mine", "--algorithm", "shau"
    commands = {
        "`import numpy, numba`": (sys.executable, "-c", "import numpy, numba"),
        "`tidemine --help`": (measure.TIDEMINE, "--help"),
        "`tidemine mine`, a tiny SPMF file": (*mine, text),
        "`tidemine mine`, a tiny CSV": (*mine, sheet),
    }
    for name, command in commands.items():
        runs = sorted(measure.command(*command) for _ in range(bench.repeats))
        table.add(dict(zip(("command", "seconds", "MiB"), (name, *runs[len(runs) // 2]), strict=True)))
    ratio = max(row["seconds"] for row in table.rows[2:]) / table.rows[0]["seconds"]
    if not bench.quick:
        first = measure.command(*mine, sheet, environment={"NUMBA_CACHE_DIR": str(bench.folder / "cache")})
        table.add({"command": "the same, compiling", "seconds": first.seconds, "MiB": first.peak_mib})
    return table, Target(
        "A tiny `mine`", "within 2× the import of NumPy and Numba", f"{shown(ratio)}×", ratio <= 2
    )


def _filled(transactions: object, algorithm: str = "shau", **settings: object) -> tidemine.Miner:
    miner = tidemine.Miner(algorithm, **settings)
    miner.extend(transactions)
    return miner


def _files(transactions: tidemine.Transactions, folder: Path) -> Iterator[tuple[str, Path]]:
    for form in ("utility", "uncertain", "quantities", "baskets"):
        yield f"SPMF {form}", generate.write_spmf(transactions, form, folder / "input.txt")
    frame = polars.DataFrame(generate.line_table(transactions))
    sheet, packed, parquet, events = (
        folder / f"input.{ending}" for ending in ("csv", "csv.gz", "parquet", "jsonl")
    )
    frame.write_csv(sheet)
    packed.write_bytes(gzip.compress(sheet.read_bytes(), 1))
    frame.write_parquet(parquet)
    events.write_bytes(b"\n".join(generate.events(transactions)))
    yield from {"CSV": sheet, "gzipped CSV": packed, "Parquet": parquet, "JSON Lines": events}.items()


def _inputs(bench: Bench) -> Iterator[Work]:
    transactions = generate.sparse(bench.sized(125_000), bench.seed)
    lines, columns = len(transactions.codes), generate.line_table(transactions)
    for name, path in _files(transactions, bench.folder):
        yield f"read {name}", lines, "lines", partial(tidemine.read, path)
    events = generate.events(transactions)
    objects = list(map(orjson.loads, events))
    yield "decode events", lines, "lines", partial(decode_events, events)
    sources = {
        "what was read": transactions,
        "a pandas frame": pandas.DataFrame(columns),
        "a Polars frame": polars.DataFrame(columns),
        "dicts": objects,
    }
    for name, source in sources.items():
        yield f"`extend` with {name}", lines, "lines", partial(_filled, source)
    baskets = [[line["item"] for line in event["items"]] for event in objects]
    yield "`extend` with lists of items", lines, "lines", partial(_filled, baskets, "uds-fim")
    yield "`add`, one at a time", len(objects), "transactions", partial(_added, objects)


def _added(events: list[object]) -> int:
    miner = tidemine.Miner("shau")
    for event in events:
        miner.add(event)
    return miner.transactions


def _outputs(bench: Bench) -> Iterator[Work]:
    miner = _filled(generate.dense(2000, bench.seed), "uds-fim", max_patterns=0, max_seconds=0)
    result = miner.mine(top_k=bench.sized(1_000_000))
    for ending in ("txt", "csv", "jsonl", "parquet"):
        yield (
            f"write .{ending}",
            len(result),
            "patterns",
            partial(write, result, bench.folder / f"out.{ending}"),
        )
    yield "iterate", len(result), "patterns", partial(list, result)
    yield "`to_pandas`", len(result), "patterns", result.to_pandas
    yield "`to_polars`", len(result), "patterns", result.to_polars
    snapshot = miner.snapshot()
    query = snapshot.settings.ask(top_k=bench.sized(50_000), min_confidence=0.5)
    with_rules = partial(snapshot.mine, query, incremental=False)
    yield "search with rules", len(with_rules().rules), "rules", with_rules


def _keys(bench: Bench) -> Iterator[Work]:
    keys = bench.sized(10_000)
    fill = partial(
        _filled, generate.keyed(generate.sparse(20 * keys, bench.seed), keys), per_key=True, top_k=10
    )
    miner = fill()
    yield "fill windows of 20 transactions", keys, "keys", fill
    yield (
        "top 10 of each",
        keys,
        "keys",
        lambda: [miner.snapshot(key).mine(incremental=False) for key in miner.keys],
    )
    yield (
        _IN_BULK,
        keys,
        "keys",
        lambda: mine_small_windows(list(map(miner.snapshot, miner.keys)), miner.settings.query),
    )


def run(bench: Bench) -> Findings:
    start_up, target = _start_up(bench)
    table = Table("Everyday work", "Warm calls of the library, on generated data.")
    for works in (_inputs, _outputs, _keys):
        for name, count, unit, work in works(bench):
            (seconds,) = measure.warm([work], bench.repeats, patience=1)
            table.add(
                {"work": name, "size": f"{count:,} {unit}", "seconds": seconds, "a second": count / seconds}
            )
    [each] = [1e6 / row["a second"] for row in table.rows if row["work"] == _IN_BULK]
    small = Target("A window of 20 transactions", "65 µs a search, in bulk", f"{each:.0f} µs", each <= 65)
    return Findings([start_up, table], [target, small])
