"""Groups of flags that commands share. A command receives each group as one dict of what was stated."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import Field
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tidemine.files.options import READ_OPTIONS
from tidemine.measures import measures_with
from tidemine.settings import QUERY_SETTINGS, SETTINGS

Command = Callable[..., Any]

Config = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The service's configuration.")]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print each result whole, as one line.", rich_help_panel="Output")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the rows to a .csv, .xlsx, .parquet, .jsonl or .txt (SPMF) file.",
        rich_help_panel="Output",
    ),
]
Plot = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Draw the top patterns in a .png, .svg or .pdf file.", rich_help_panel="Output"
    ),
]
Show = Annotated[
    int, typer.Option(min=0, metavar="N", help="Rows in the table; 0 shows all.", rich_help_panel="Output")
]
Basket = Annotated[
    list[str] | None, typer.Option("--item", metavar="NAME", help="An item of the basket. Can be repeated.")
]
By = Annotated[
    Literal["gain", "chance"] | None,
    typer.Option(
        show_default=False, help="Suggest linked items by what they add (the default), or the likeliest."
    ),
]


def running(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Running", show_default=False, **more)


Threads = Annotated[int | None, running("Threads to use. Default: every core.", min=1, max=1024, metavar="N")]

_TYPES: dict[type, Any] = {tuple: list[str], dict: Path, datetime: str}
_METAVARS = {int: "N", float: "X", dict: "FILE", str: "NAME", tuple: "NAME", datetime: "TIME"}


def _parameter(setting: Field[Any], panel: str) -> inspect.Parameter:
    rules = setting.metadata
    kind, text = rules["kind"], rules["help"]
    if len(algorithms := measures_with(setting.name)) == 1:
        text = f"{algorithms[0]}: {text}"
    if kind is tuple:
        text += " Can be repeated."
    flag = "--" + setting.name.replace("_", "-")
    has_default = setting.default not in (None, (), False) or setting.default is True
    option = typer.Option(
        f"{flag}/--no-{flag[2:]}" if setting.default is True or rules.get("negated") else flag,
        *(["-a"] if setting.name == "algorithm" else []),
        help=text + (f" Default: {str(setting.default).lower()}." if has_default else ""),
        metavar="|".join(rules.get("choices", ())) or rules.get("shown") or _METAVARS.get(kind),
        show_default=False,
        rich_help_panel=panel,
    )
    annotation = Annotated[_TYPES.get(kind, kind) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _group(name: str, panels: Mapping[str, Mapping[str, Field[Any]]]) -> Callable[[Command], Command]:
    """A decorator that turns a command's parameter `name` into a flag for each of the settings."""
    flags = [_parameter(setting, panel) for panel, group in panels.items() for setting in group.values()]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> Any:
            stated = {flag.name: value for flag in flags if (value := given.pop(flag.name)) not in (None, [])}
            return command(**given, **{name: stated})

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command, eval_str=True).parameters.values()
            for parameter in (flags if own.name == name else [own])
        ]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def spelling_of(reading: Mapping[str, Any]) -> dict[str, Any]:
    """The reading flags that hold for a price table too: those on how text and numbers are written."""
    return {name: reading[name] for name in ("decimal", "encoding") if name in reading}


_WINDOW_SETTINGS = {name: setting for name, setting in SETTINGS.items() if name not in QUERY_SETTINGS}

query_flags = _group("query", {"Patterns": QUERY_SETTINGS})
setting_flags = _group("settings", {"Miner": _WINDOW_SETTINGS, "Patterns": QUERY_SETTINGS})
file_flags = _group("reading", {"Reading files": READ_OPTIONS})


def setting_flags_with(*query_settings: str) -> Callable[[Command], Command]:
    """As `setting_flags`, for a command to which only these settings of a query apply."""
    patterns = {name: QUERY_SETTINGS[name] for name in query_settings}
    return _group("settings", {"Miner": _WINDOW_SETTINGS, "Patterns": patterns})
