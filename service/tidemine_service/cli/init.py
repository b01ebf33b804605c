"""`tidemine init`"""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from tidemine.errors import InputError
from tidemine_service.cli.terminal import say


def command(
    file: Annotated[Path, typer.Argument(help="Where to write it; - prints it.")] = Path("tidemine.toml"),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented configuration to start from."""
    text = files(__package__).joinpath("starter.toml").read_text("utf-8")
    if str(file) == "-":
        print(text, end="")
        return
    try:
        with file.open("w" if force else "x", encoding="utf-8") as written:
            written.write(text)
    except FileExistsError:
        raise InputError(f"{file} exists already: name another file, or replace it with --force") from None
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    say(f"Wrote {file}. Edit it, then run: tidemine check -c {shlex.quote(str(file))}")
