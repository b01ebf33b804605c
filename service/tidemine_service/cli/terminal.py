"""Exit statuses, and text that is safe to put on a terminal."""

import shlex
import sys

from tidemine.errors import Option, spelled

DONE, FAILED, BAD_INPUT, CUT, INTERRUPTED = 0, 1, 2, 3, 130

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: repr(chr(code))[1:-1] for code in _CONTROLS}


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer the terminal."""
    return text.translate(_ESCAPES)


def as_flag(option: Option) -> str:
    """How an option that the library names is typed on the command line."""
    name, value = option.name.replace("_", "-"), option.value
    if value is None or isinstance(value, bool):
        return f"--no-{name}" if value is False else f"--{name}"
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"--{name} {shlex.quote(str(one))}" for one in values)


def say(message: str) -> None:
    """Tell the user something on standard error, which leaves standard output to results."""
    lines = spelled(message, as_flag).split("\n")
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
