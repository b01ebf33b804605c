"""The `tidemine` command. Each subcommand is the function `command` in the module of its name."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from tidemine.errors import TidemineError
from tidemine_service.cli.terminal import BAD_INPUT, FAILED, INTERRUPTED, say

COMMANDS = {
    "demo": "Watch patterns drift in a generated store, with no broker.",
    "mine": "Mine a file.",
    "init": "Write a commented configuration.",
    "check": "Check the configuration, the broker and the topics.",
    "run": "Run the service.",
    "send": "Publish a file's transactions as events.",
    "request": "Ask the service for patterns and print the answer.",
    "watch": "Follow a miner's results.",
    "reset": "Discard a miner's window, and replay if asked.",
}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tidemine {version('tidemine')}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Find the item combinations that matter now, in Kafka streams and in files."""


def make_app(arguments: Sequence[str]) -> typer.Typer:
    """The application. Only the command that `arguments` name is imported; the others are just listed."""
    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    named = next((argument for argument in arguments if not argument.startswith("-")), None)
    for name, summary in COMMANDS.items():
        function = import_module(f"{__name__}.{name}").command if name == named else lambda: None
        app.command(name, short_help=summary)(function)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    # Nothing here multiplies matrices, and idle BLAS threads spin while NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        make_app(arguments)(arguments, prog_name="tidemine")
    except TidemineError as error:
        say(f"error: {error}")
        sys.exit(BAD_INPUT)
    except (OSError, MemoryError) as error:
        say(f"error: {str(error) or 'out of memory'}")
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
