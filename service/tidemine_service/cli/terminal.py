"""Exit statuses, and remarks for the user."""

import shlex
import sys

from tidemine.common.text import printable
from tidemine.errors import Option, spelled

DONE, FAILED, BAD_INPUT, CUT, INTERRUPTED = 0, 1, 2, 3, 130


def as_flag(option: Option) -> str:
    """How an option that the library names is typed on the command line."""
    name, value = option.name.replace("_", "-"), option.value
    if value is None or isinstance(value, bool):
        return f"--no-{name}" if value is False else f"--{name}"
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"--{name} {_quoted(str(one))}" for one in values)


def _quoted(value: str) -> str:
    """A shell needs no quotes around a comma, but in a sentence it would pass for punctuation."""
    return f"'{value}'" if value in (",", ".", ":") else shlex.quote(value)


def say(message: str) -> None:
    """Tell the user something on standard error, which leaves standard output to results."""
    lines = spelled(message, as_flag).split("\n")
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
