"""Measure tidemine beside its peers, print the results as Markdown, and keep them as JSON."""

import argparse
import json
import shlex
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from benchmarks import measure, report
from benchmarks.bench import Bench, Findings, Target, Unavailable

SECTIONS = {
    "mining": "from a file to patterns as text, against SPMF",
    "frequent": "frequent itemsets, against pyfim",
    "stream": "a result after every batch, against SPMF and the published structures",
    "slide": "one slide of a window, against a search from scratch",
    "bundles": "bundles against OPUS Miner, and closed patterns against EFIM-Closed",
    "answers": "bundles, closed, levels, compare and suggest, at first and on a moving window",
    "ingest": "Kafka ingest against a bare poll loop, Kafka Streams and Quix Streams; checkpoints; restore",
    "setups": "ingest with a timer, four miners, and mapped, Avro, gathered and rekeyed events",
    "latency": "the poll gap while mining, and the time from request to answer",
    "keys": "10,000 keys, each with a timer result, against one window",
    "checkout": "suggest over HTTP, while the service ingests",
    "instances": "two instances of the service against one",
    "workers": "two Dask workers against one",
    "sites": "a joint search over alike and skewed sites, against one machine",
    "memory": "bytes for each held line, and a long run with ever-new items",
    "growth": "time and memory at ten times the size",
    "everyday": "start-up, readers, writers, frames, keys and rules",
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:11}{text}" for name, text in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", help="the sections to run (default: all)")
    add("--data", type=Path, help="the folder of the public data sets (default: generated data)")
    add("--quick", action="store_true", help="smaller sizes and fewer runs: a few minutes in all")
    add("--case", action="append", default=[], help="only cases that match, such as 'average-*'; repeatable")
    add("--cap", type=float, help="stop a peer after this many seconds (default: 20, or 3 if quick)")
    add("--all-peers", action="store_true", help="try every peer, even where the fastest is known")
    add("--seed", type=int, default=1, help="for generated data")
    add(
        "--results", type=Path, default=Path("build/benchmarks.json"), help="a run replaces its sections here"
    )
    add("--report", action="store_true", help="measure nothing; print the saved results")
    add("--plot", type=Path, help="draw the mining section to this PNG or SVG file")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()}: choose from {', '.join(SECTIONS)}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    if arguments.report and not arguments.results.exists():
        parser.error(f"there are no results in {arguments.results} yet")
    return arguments


def _measure(section: str, arguments: argparse.Namespace) -> Findings:
    """Each section gets a new process, so that it inherits no other's memory."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
        bench = Bench(
            folder=Path(folder),
            data=arguments.data,
            quick=arguments.quick,
            cap=arguments.cap or (3.0 if arguments.quick else 20.0),
            cases=tuple(arguments.case),
            all_peers=arguments.all_peers,
            seed=arguments.seed,
        )
        try:
            return process.submit(import_module(f"benchmarks.{section}").run, bench).result()
        except Unavailable as missing:
            return Findings(targets=[Target(SECTIONS[section], "", f"not run: {missing}", None)])
        except Exception as error:
            # The other sections are still worth their minutes.
            traceback.print_exc()
            return Findings(faults=[f"{section} failed with {error!r}"])


def main() -> None:
    arguments = _arguments()
    saved = json.loads(arguments.results.read_text()) if arguments.results.exists() else {}
    chosen = [section for section in SECTIONS if section in (arguments.sections or SECTIONS)]
    for section in () if arguments.report else chosen:
        print(f"{section}: {SECTIONS[section]}", file=sys.stderr)
        start = time.monotonic()
        saved[section] = asdict(_measure(section, arguments)) | {
            "command": shlex.join(sys.argv[1:]),
            "date": time.strftime("%Y-%m-%d"),
            "machine": measure.machine() + (", in quick mode" if arguments.quick else ""),
            "seconds": round(time.monotonic() - start),
        }
        arguments.results.parent.mkdir(parents=True, exist_ok=True)
        arguments.results.write_text(json.dumps(saved, indent=1) + "\n")
    results = {section: saved[section] for section in chosen if section in saved}
    print(report.markdown(results))
    if arguments.plot:
        if not saved.get("mining", {}).get("tables"):
            sys.exit("there is nothing to plot: run the mining section first")
        report.plot(saved, arguments.plot)
    if faults := [fault for section in results.values() for fault in section["faults"]]:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
