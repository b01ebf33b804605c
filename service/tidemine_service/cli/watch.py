"""`tidemine watch`"""

import contextlib
import math
from typing import Annotated

import typer

from tidemine_service.cli import flags
from tidemine_service.cli.terminal import say


def command(
    miner: Annotated[str, typer.Argument(help="The miner to follow.")],
    path: flags.Config,
    key: Annotated[str | None, typer.Option(help="Show only this key's results.")] = None,
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest result that Kafka still holds.")
    ] = False,
    count: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after this many results.")
    ] = None,
    as_json: flags.AsJson = False,
    output: flags.Output = None,
    show: flags.Show = 20,
) -> None:
    """Print a miner's results as they are published, until Ctrl-C."""
    from tidemine_service.cli.received import add_message
    from tidemine_service.cli.results import Results
    from tidemine_service.config import load_config
    from tidemine_service.kafka.subscription import subscribe

    config = load_config(path)
    with (
        Results(as_json=as_json, output=output, show=show, many=True) as results,
        subscribe(config, miner, say, from_start=from_start) as subscription,
        contextlib.suppress(KeyboardInterrupt),
    ):
        say(f"Following {config.patterns_topic(miner)}.")
        shown = 0
        for message in subscription.results(math.inf):
            if key not in (None, message.get("key")):
                continue
            if "error" in message:
                say(f"The service published an error: {message['error']}")
                continue
            if "suggestions" in message and output:
                continue  # They are one asker's, and would not fit the columns of the file.
            add_message(results, message)
            shown += 1
            if shown == count:
                break
    raise typer.Exit(results.status)
