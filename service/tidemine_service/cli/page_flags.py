"""The flags of the commands that serve the page with no configuration file."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from tidemine.errors import SettingError

if TYPE_CHECKING:
    from tidemine_service.config.http import HttpConfig

_TOKEN = "TIDEMINE_HTTP__TOKEN"
_PANEL = "The page"

Host = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS",
        help=f"Its address. Off loopback it needs {_TOKEN} set, or --public.",
        rich_help_panel=_PANEL,
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=65535,
        metavar="N",
        help="Its port. Default: 9464, or a free one if that is taken.",
        rich_help_panel=_PANEL,
    ),
]
Public = Annotated[
    bool, typer.Option("--public", help="Let anyone who reaches the address read it.", rich_help_panel=_PANEL)
]


def http_config(host: str, port: int | None, public: bool) -> "HttpConfig":
    """The token comes from the environment, since other users can see a command's arguments."""
    from pydantic import ValidationError

    from tidemine_service.config.http import HttpConfig

    stated = {"host": host, "port": port, "public": public, "token": os.environ.get(_TOKEN)}
    try:
        return HttpConfig.model_validate({name: value for name, value in stated.items() if value is not None})
    except ValidationError as error:
        raise SettingError(f"{_TOKEN} {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
