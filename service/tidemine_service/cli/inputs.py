"""What the commands that take a file share: reading it with the tables that their settings name."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidemine.errors import InputError, Message, SettingError, option
from tidemine.files import read, read_catalogue, read_prices
from tidemine.settings import Settings
from tidemine_service.cli.flags import spelling_of
from tidemine_service.cli.progress import progress_bar
from tidemine_service.cli.terminal import say

if TYPE_CHECKING:
    from tidemine.miner import Miner
    from tidemine.model.transactions import Transactions

_NAME_ITEMS = ("exclude_items", "containing", "consequent")


def load(
    file: str, settings: Mapping[str, Any], reading: Mapping[str, Any], threads: int | None = None
) -> tuple["Transactions", dict[str, Any]]:
    """The file's transactions, and the settings with their tables read and their item names looked up."""
    transactions = read_file(file, reading, threads)
    return transactions, fitted(settings, reading, transactions)


def read_file(file: str, reading: Mapping[str, Any], threads: int | None = None) -> "Transactions":
    with progress_bar("Reading"):
        return read(file, report=say, threads=threads, **reading)


def miners_of(
    files: list["Transactions"], settings: Mapping[str, Any], reading: Mapping[str, Any]
) -> list["Miner"]:
    """A miner that holds each file, all with the same settings."""
    from tidemine.miner import Miner

    stated = fitted(settings, reading, *files)
    checked = Settings.of(**stated | {"algorithm": algorithm_for(stated, *files)})
    miners = [Miner(checked) for _ in files]
    for miner, transactions in zip(miners, files, strict=True):
        check_prices(transactions, stated, checked)
        check_keys(transactions, checked)
        miner.extend(transactions)
        for remark in miner.remarks:
            say(remark)
    return miners


def algorithm_for(settings: Mapping[str, Any], *files: "Transactions") -> str:
    """The one stated; or else money, if anything gives prices or asks for them; or else counts."""
    is_priced = "utility" in settings or all(has_prices(file, settings) for file in files)
    return str(settings.get("algorithm", "hui" if is_priced else "uds-fim"))


def check_keys(transactions: "Transactions", settings: Settings) -> None:
    if settings.per_key and transactions.keys is None and len(transactions):
        raise SettingError(
            f"--per-key needs keys, but {transactions.source} has none: name a table's with --key-column"
        )


def check_output(output: Path | None, files: list[str], settings: Mapping[str, Any]) -> None:
    inputs = [*files, settings.get("prices"), settings.get("catalogue")]
    if output is not None and output.resolve() in [Path(path).resolve() for path in inputs if path]:
        raise SettingError(f"--output would overwrite the input {output}: choose another name")


def fitted(settings: Mapping[str, Any], reading: Mapping[str, Any], *files: "Transactions") -> dict[str, Any]:
    """The settings, for these files: see `load`."""
    items = dict.fromkeys(item for file in files for item in file.items)
    stated = with_tables(settings, reading, items)
    named = [setting for setting in _NAME_ITEMS if setting in stated]
    if not named or not items:
        return stated

    from tidemine.files.names import find_items

    labels = {item: label for file in files for item, label in file.labels.items()}
    if (catalogue := stated.get("catalogue")) is not None:
        items, labels = items | dict.fromkeys(catalogue.items), labels | dict(catalogue.labels)
    for setting in named:
        if setting == "exclude_items":
            stated[setting] = find_items(setting, stated[setting], items, labels, many=True)
        elif "level" not in stated:
            stated[setting] = find_items(setting, stated[setting], items, labels, many=False)
        elif catalogue is not None:
            groups = dict.fromkeys([*catalogue.column(stated["level"]).values(), "(none)"])
            stated[setting] = find_items(setting, stated[setting], groups, {}, many=False)
    return stated


def with_tables(
    settings: Mapping[str, Any], reading: Mapping[str, Any], items: Collection[str] = ()
) -> dict[str, Any]:
    """The settings with each table in place of its path. `items` help to find the tables' item columns."""
    stated = dict(settings)
    if "prices" in stated:
        stated["prices"] = read_prices(stated["prices"], items=items, **spelling_of(reading))
    if "catalogue" in stated:
        stated["catalogue"] = read_catalogue(stated["catalogue"], items=items, **spelling_of(reading))
    return stated


def has_prices(transactions: "Transactions", settings: Mapping[str, Any]) -> bool:
    """Whether anything gives a price: the lines, or settings that `load` gave."""
    catalogue = settings.get("catalogue")
    in_lines = transactions.prices is not None or transactions.amounts is not None
    return (
        in_lines
        or "prices" in settings
        or "default_price" in settings
        or bool(catalogue and catalogue.prices)
    )


def check_prices(transactions: "Transactions", stated: Mapping[str, Any], settings: Settings) -> None:
    """A file with no prices at all needs another algorithm more often than it needs a price table."""
    if not settings.measure.multiplies and len(transactions.codes) and not has_prices(transactions, stated):
        raise InputError(
            Message.of(
                "{} has no prices, which {} needs. To count what is bought together, use {} or "
                "`tidemine bundles`. For values, give {}, {} or {}",
                transactions.source,
                settings.algorithm,
                option("algorithm", "uds-fim"),
                *map(option, ("prices", "price_column", "default_price")),
            )
        )
