"""The `tidemine` command. Each subcommand is the function `command` in the module of its name."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tidemine.errors import TidemineError
from tidemine_service.cli.terminal import BAD_INPUT, FAILED, INTERRUPTED, say

COMMANDS = {
    "demo": "Watch bundles drift in a generated store, with no broker.",
    "bundles": "Find what sells together in a file, and earns most.",
    "suggest": "Say what to offer with a basket.",
    "compare": "Show what rose and what fell.",
    "mine": "Mine a file.",
    "explore": "Explore a file on a page in the browser.",
    "init": "Write a commented configuration.",
    "check": "Check the configuration, the broker and the topics.",
    "run": "Run the service.",
    "send": "Publish a file's transactions as events.",
    "request": "Ask the service for patterns and print the answer.",
    "watch": "Follow a miner's results.",
    "dead-letters": "List refused events by reason, and replay them after a fix.",
    "reset": "Discard a miner's window, and replay if asked.",
}


class _Command(TyperCommand):
    """Plain help, which prints at once, with the flags under their headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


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
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    named = next((argument for argument in arguments if not argument.startswith("-")), None)
    for name, summary in COMMANDS.items():
        function = (
            import_module(f"{__name__}.{name.replace('-', '_')}").command if name == named else lambda: None
        )
        app.command(name, short_help=summary, cls=_Command)(function)
    return app


def _prepare_process(*, brief: bool) -> None:
    # Nothing here multiplies matrices, and idle BLAS threads spin while NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if brief:
        # Most of a short run's objects come from imports and never die: sweeping them is wasted time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    if arguments is None:
        arguments = sys.argv[1:]
        _prepare_process(brief=arguments[:1] not in (["run"], ["demo"], ["explore"], ["watch"]))
    try:
        make_app(arguments)(list(arguments), prog_name="tidemine")
    except TidemineError as error:
        say("error: " + error.message)
        sys.exit(BAD_INPUT)
    except (OSError, MemoryError) as error:
        say(f"error: {str(error) or 'out of memory'}")
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
