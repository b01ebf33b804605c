"""`tidemine compare`: what rose and what fell."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidemine.errors import InputError, SettingError
from tidemine.settings import QUERY_SETTINGS
from tidemine_service.cli import flags
from tidemine_service.cli.inputs import check_output, miners_of, read_file
from tidemine_service.cli.progress import announcing_compilation, progress_bar
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine.miner import Miner
    from tidemine.result import Result

_OF_RULES = ("min_confidence", "consequent", "min_improvement")
_WAYS = (
    "say what to compare: --since TIME for a span against as long a span before it, --key NAME for one key "
    "against the others, --recent-batches N for the newest batches against the rest, or a second file"
)


@flags.setting_flags_with(*(name for name in QUERY_SETTINGS if name not in _OF_RULES))
@flags.file_flags
def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The transactions.")],
    before: Annotated[str | None, typer.Argument(metavar="[BEFORE]", help="A file to compare with.")] = None,
    *,
    settings: dict[str, Any],
    reading: dict[str, Any],
    as_json: flags.AsJson = False,
    output: flags.Output = None,
    plot: flags.Plot = None,
    show: flags.Show = 10,
    threads: flags.Threads = None,
) -> None:
    """Show what rose and what fell, beyond chance.

    "Now" is set against "before" by the first of these that is given: FILE against BEFORE; --recent-batches
    against the rest; the span from --since to --until against as long a span before it; --key against all
    other keys, or with --per-key each key in turn. Any others of them only choose the transactions.

    The rows are single items, unless a flag such as --top-k or --min-affinity selects patterns.
    """
    files = [file] if before is None else [file, before]
    check_output(output, files, settings)
    many, side = settings.get("per_key", False), _take_side(settings, reading, before is not None)

    from tidemine.files.selection import has_key
    from tidemine_service.cli.results import Results

    utility = settings.get("utility", "revenue")
    results = Results(
        as_json=as_json, output=output, plot=plot, show=show, many=many, threads=threads, utility=utility
    )
    with announcing_compilation(), results:
        sources = [read_file(path, reading, threads) for path in files]
        if "key" in side:
            has_key(sources[0], side["key"])
            settings, many = settings | {"per_key": True}, False
        now, *other = miners_of(sources, settings, reading)
        if many:
            for result in _of_each_key(now, *other, threads=threads, **side):
                results.add(result)
        else:
            with progress_bar("Comparing"):
                result = now.compare(*other, threads=threads, **side)
            results.add(result)
    raise typer.Exit(results.status)


def _take_side(settings: dict[str, Any], reading: dict[str, Any], has_second_file: bool) -> dict[str, Any]:
    """Take what says how to compare from the reading flags, where it would only choose transactions."""
    from tidemine.files.selection import seconds_of

    if has_second_file and "recent_batches" in settings:
        raise SettingError("a second file and --recent-batches each name a side: keep one")
    if has_second_file or "recent_batches" in settings:
        return {}
    if "since" in reading:
        return {
            name: seconds_of(name, reading.pop(name), reading.get("timezone"))
            for name in ("since", "until")
            if name in reading
        }
    if "key" in reading:
        return {"key": reading.pop("key")}
    if not settings.get("per_key"):
        raise SettingError(_WAYS)
    return {}


def _of_each_key(miner: "Miner", *other: "Miner", **asked: Any) -> Iterator["Result"]:
    """A key with an empty side is passed over, unless all have one."""
    from tidemine.queries.sides import EmptySide

    keys, compared = sorted(key for key in miner.keys if key is not None), 0
    for key in keys:
        try:
            yield miner.compare(*other, key=key, **asked)
            compared += 1
        except EmptySide as error:
            say(f"key {key}: " + error.message)
    if not compared:
        raise InputError("no key has transactions on both sides")
