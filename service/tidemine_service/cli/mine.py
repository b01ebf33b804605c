"""`tidemine mine`: play a file through a window and mine it."""

from typing import Annotated, Any, Literal

import typer

from tidemine.errors import SettingError
from tidemine.measures import DEFAULT_MEASURE
from tidemine.settings import Settings, bundle_settings
from tidemine_service.cli import flags
from tidemine_service.cli.inputs import algorithm_for, check_output, check_prices, load, with_tables
from tidemine_service.cli.progress import announcing_compilation, progress_bar
from tidemine_service.cli.terminal import say

_CHOOSING_ITEMS = ("min_affinity", "distinct", "containing")


def mining_command(text: str, for_bundles: bool) -> flags.Command:
    """`mine` or `bundles`, which have the same flags. `text` is the help."""

    def command(
        files: Annotated[list[str], typer.Argument(metavar="FILE", help="The file, or one for each site.")],
        settings: dict[str, Any],
        reading: dict[str, Any],
        every_batch: Annotated[
            bool, typer.Option("--every-batch", help="Mine after each batch.", rich_help_panel="Output")
        ] = False,
        as_json: flags.AsJson = False,
        output: flags.Output = None,
        plot: flags.Plot = None,
        show: flags.Show = 20,
        threads: flags.Threads = None,
        engine: Annotated[
            Literal["compiled", "published"], flags.running("published runs the papers' own structures.")
        ] = "compiled",
        workers: Annotated[
            int | None, flags.running("Mine on this many local Dask workers.", min=1, metavar="N")
        ] = None,
        scheduler: Annotated[
            str | None, flags.running("Mine on this Dask cluster.", metavar="ADDRESS")
        ] = None,
        pin: Annotated[
            list[str] | None,
            flags.running("Read a file on this worker. Can be repeated.", metavar="FILE=WORKER"),
        ] = None,
    ) -> None:
        across_sites = workers is not None or scheduler is not None
        _check_usage(files, across_sites, every_batch=every_batch, engine=engine, pin=pin)
        check_output(output, files, settings)
        pins = _pins(pin or [])
        settings = (
            bundle_settings(settings) if for_bundles else {"algorithm": DEFAULT_MEASURE.name} | settings
        )

        from tidemine_service.cli.results import Results

        results = Results(
            as_json=as_json,
            output=output,
            plot=plot,
            show=show,
            many=every_batch or settings.get("per_key", False),
            threads=threads,
            utility=settings.get("utility", "revenue") if for_bundles else "utility",
            points_to_bundles=not any(map(settings.get, _CHOOSING_ITEMS)),
        )
        with announcing_compilation(), results:
            if across_sites:
                results.add(_mine_sites(files, settings, reading, pins, workers=workers, scheduler=scheduler))
            else:
                from tidemine_service.cli.playing import play, search_by

                transactions, settings = load(files[0], settings, reading, threads)
                checked = Settings.of(**settings | {"algorithm": algorithm_for(settings, transactions)})
                check_prices(transactions, settings, checked)
                play(transactions, checked, search_by(engine, threads), results, every_batch=every_batch)
        raise typer.Exit(results.status)

    command.__doc__ = text
    return flags.setting_flags(flags.file_flags(command))


def _mine_sites(
    files: list[str], settings: dict[str, Any], reading: dict[str, Any], pins: dict[str, str], **cluster: Any
) -> Any:
    from tidemine.distributed import connect, mine_sites
    from tidemine.files import read

    stated = with_tables(settings, reading)
    if "algorithm" not in stated:
        if cluster["scheduler"] is not None:
            raise SettingError(
                "the files are read only at their sites, so say whether they have prices: "
                "add --algorithm hui if so, else --algorithm uds-fim"
            )
        stated["algorithm"] = algorithm_for(stated, read(files[0], **reading))
    with progress_bar("Mining") as advance, connect(**cluster) as client:
        return mine_sites(
            files, client=client, pins=pins, read_options=reading, report=say, progress=advance, **stated
        )


def _check_usage(files: list[str], across_sites: bool, *, every_batch: bool, engine: str, pin: Any) -> None:
    if across_sites and (every_batch or engine == "published"):
        flag = "--every-batch" if every_batch else "--engine published"
        raise SettingError(f"{flag} cannot be distributed: leave out --workers and --scheduler")
    if not across_sites and (len(files) > 1 or pin):
        raise SettingError(
            "several files, or --pin, mean mining across sites: add --workers N or --scheduler ADDRESS"
        )


def _pins(pins: list[str]) -> dict[str, str]:
    pairs = [pin.rpartition("=")[::2] for pin in pins]
    if not all(file and worker for file, worker in pairs):
        raise SettingError("write --pin as FILE=WORKER, where WORKER is a worker's name or host")
    return dict(pairs)


command = mining_command(
    "Mine a file: events, a line table (CSV, Excel, Parquet), SPMF text or baskets, plain or gzipped.",
    for_bundles=False,
)
