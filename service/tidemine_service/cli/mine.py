"""`tidemine mine`: play a file through a window and mine it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tidemine.errors import SettingError
from tidemine.measures import DEFAULT_MEASURE
from tidemine.settings import Settings
from tidemine_service.cli.flags import AsJson, Output, Plot, Show, file_flags, setting_flags
from tidemine_service.cli.inputs import check_prices, load, with_tables
from tidemine_service.cli.progress import announcing_compilation, progress_bar
from tidemine_service.cli.terminal import say


def _running(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Running", show_default=False, **more)


@setting_flags
@file_flags
def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="The file, or one for each site.")],
    settings: dict[str, Any],
    reading: dict[str, Any],
    every_batch: Annotated[
        bool, typer.Option("--every-batch", help="Mine after each batch.", rich_help_panel="Output")
    ] = False,
    as_json: AsJson = False,
    output: Output = None,
    plot: Plot = None,
    show: Show = 20,
    threads: Annotated[
        int | None, _running("Threads to use. Default: every core.", min=1, max=1024, metavar="N")
    ] = None,
    engine: Annotated[
        Literal["compiled", "published"], _running("published runs the papers' own structures.")
    ] = "compiled",
    workers: Annotated[
        int | None, _running("Mine on this many local Dask workers.", min=1, metavar="N")
    ] = None,
    scheduler: Annotated[str | None, _running("Mine on this Dask cluster.", metavar="ADDRESS")] = None,
    pin: Annotated[
        list[str] | None, _running("Read a file on this worker. Can be repeated.", metavar="FILE=WORKER")
    ] = None,
) -> None:
    """Mine a file: events, a line table (CSV, Excel, Parquet), SPMF text or baskets, plain or gzipped."""
    across_sites = workers is not None or scheduler is not None
    _check_usage(files, across_sites, every_batch=every_batch, engine=engine, pin=pin)
    _check_output(output, [*files, settings.get("prices"), settings.get("catalogue")])
    pins = _pins(pin or [])
    algorithm = settings.pop("algorithm", DEFAULT_MEASURE.name)

    from tidemine_service.cli.results import Results

    many = every_batch or settings.get("per_key", False)
    results = Results(as_json=as_json, output=output, plot=plot, show=show, many=many, threads=threads)
    with announcing_compilation(), results:
        if across_sites:
            from tidemine.distributed import connect, mine_sites

            with progress_bar("Mining") as advance, connect(workers=workers, scheduler=scheduler) as client:
                result = mine_sites(
                    files,
                    algorithm,
                    client=client,
                    pins=pins,
                    read_options=reading,
                    report=say,
                    progress=advance,
                    **with_tables(settings, reading),
                )
            results.add(result)
        else:
            from tidemine_service.cli.playing import play, search_by

            transactions, settings = load(files[0], settings, reading, threads)
            checked = Settings.of(algorithm, **settings)
            check_prices(transactions, settings, checked)
            play(transactions, checked, search_by(engine, threads), results, every_batch=every_batch)
    raise typer.Exit(results.status)


def _check_usage(files: list[str], across_sites: bool, *, every_batch: bool, engine: str, pin: Any) -> None:
    if across_sites and (every_batch or engine == "published"):
        flag = "--every-batch" if every_batch else "--engine published"
        raise SettingError(f"{flag} cannot be distributed: leave out --workers and --scheduler")
    if not across_sites and (len(files) > 1 or pin):
        raise SettingError(
            "several files, or --pin, mean mining across sites: add --workers N or --scheduler ADDRESS"
        )


def _check_output(output: Path | None, inputs: list[Any]) -> None:
    if output is not None and output.resolve() in [Path(path).resolve() for path in inputs if path]:
        raise SettingError(f"--output would overwrite the input {output}: choose another name")


def _pins(pins: list[str]) -> dict[str, str]:
    pairs = [pin.rpartition("=")[::2] for pin in pins]
    if not all(file and worker for file, worker in pairs):
        raise SettingError("write --pin as FILE=WORKER, where WORKER is a worker's name or host")
    return dict(pairs)
