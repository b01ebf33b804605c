"""`tidemine reset`: discards what miners hold."""

from typing import Annotated

import typer

from tidemine.errors import SettingError
from tidemine_service.cli.flags import Config
from tidemine_service.cli.terminal import say

Miners = Annotated[list[str], typer.Argument(metavar="MINER...", help="The miners to reset.")]
Start = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="earliest|latest|TIME",
        help="Where to read the input from. TIME is a message time, ISO 8601 or Unix seconds. "
        "Default: where the miner had got to.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before discarding.")]


def _parsed(start: str | None) -> str | float | None:
    from tidemine.events import parse_timestamp

    try:
        return start if start in (None, "earliest", "latest") else parse_timestamp(str(start))
    except ValueError:
        raise SettingError(
            f"--from takes earliest, latest or a time such as 2026-01-31T08:00, not {start!r}"
        ) from None


def command(miners: Miners, config: Config, start: Start = None, yes: Yes = False) -> None:
    """Discard what miners hold, and choose where they read on from. Stop the service first."""
    from tidemine_service.config import load_config
    from tidemine_service.kafka.connection import explained
    from tidemine_service.kafka.resetting import Reset

    loaded, parsed = load_config(config), _parsed(start)
    with explained(loaded.kafka):
        reset = Reset(loaded, miners)
        reset.wait_until_stopped()
        reset.catch_up()
        starts, layout = {}, reset.layout
        for miner, holding in reset.holdings().items():
            held = (
                "damaged state" if holding.transactions is None else f"{holding.transactions:,} transactions"
            )
            say(f"This discards what {miner} holds: {held}, stored in {holding.nbytes:,} bytes.")
            if miner in loaded.miners:
                starts[miner] = reset.starts(parsed, holding)
                places = ", ".join(
                    f"{at - layout.base(p):,} in partition {p}" for p, at in starts[miner].items()
                )
                say(f"It will read {layout.topic} from offset {places}.")
        if not yes:
            typer.confirm("Go on?", abort=True, err=True)
            reset.wait_until_stopped()
        reset.apply(starts)
    say("Done. Start the service to go on.")
