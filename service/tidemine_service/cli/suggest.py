"""`tidemine suggest`: what to offer with a basket."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidemine.errors import SettingError
from tidemine_service.cli import flags
from tidemine_service.cli.inputs import check_output, miners_of, read_file
from tidemine_service.cli.progress import announcing_compilation
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine.snapshot import Snapshot


@flags.setting_flags_with("level", "min_affinity")
@flags.file_flags
def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The transactions to learn from.")],
    items: flags.Basket = None,
    by: flags.By = None,
    top_k: Annotated[int, typer.Option(min=1, metavar="N", help="How many to suggest.")] = 10,
    *,
    settings: dict[str, Any],
    reading: dict[str, Any],
    as_json: flags.AsJson = False,
    output: flags.Output = None,
) -> None:
    """Say what to offer with a basket, why, and what each offer is worth."""
    if not items and by != "chance":
        raise SettingError(
            "name the basket's items with --item, or ask for the best sellers with --by chance"
        )
    check_output(output, [file], settings)

    from tidemine_service.cli.results import Results

    many = settings.get("per_key", False)
    with announcing_compilation(), Results(as_json=as_json, output=output, show=0, many=many) as results:
        transactions = read_file(file, reading)
        (miner,) = miners_of([transactions], settings, reading)
        snapshots = [miner.snapshot(key) for key in sorted(miner.keys, key=str) or [None]]
        basket = _meant(items or [], transactions.items, snapshots[0])
        for snapshot in snapshots:
            results.add(snapshot.suggest(basket, top_k, by or "gain"))


def _meant(names: list[str], items: list[str], snapshot: "Snapshot") -> list[str]:
    """The items that these names or labels mean. An unknown one stays, to be passed over."""
    from tidemine.constraints.constraint import column_of
    from tidemine.files.names import find_items

    level, basket = snapshot.settings.query.level, []
    groups = [] if level is None else column_of(snapshot.catalogue, "level", level).values()
    known = dict.fromkeys([*items, *groups])
    for name in names:
        try:
            basket += find_items("item", [name], known, snapshot.labels, many=True)
        except SettingError as error:
            say(error.message)
            basket.append(name)
    return basket
