"""What tidemine raises or reports when it cannot use what it was given."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self


class Option(NamedTuple):
    """A setting or reading option that a message names, and the value that it advises, if any."""

    name: str
    value: object = None


class Message(str):
    """Text that names options. It reads as the library's keywords; `spelled` writes them another way.

    Join the parts with `+` or `Message.of`. An f-string makes plain text of them.

    >>> "use " + option("date_order", "dmy")
    "use date_order='dmy'"
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        flat = [one for part in parts for one in (part.parts if isinstance(part, Message) else [part])]
        message = super().__new__(cls, _written(flat, _as_keyword))
        message.parts = tuple(flat)
        return message

    @classmethod
    def of(cls, template: str, *parts: object) -> Self:
        """The template with a part in place of each `{}`. Users' text belongs in the parts."""
        texts = template.split("{}")
        filled = [*(part if isinstance(part, str) else str(part) for part in parts), ""]
        return cls(*(piece for pair in zip(texts, filled, strict=True) for piece in pair))

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)


def option(name: str, value: object = None) -> Message:
    return Message(Option(name, value))


def spelled(text: str, spell: Callable[[Option], str]) -> str:
    """The text with each option written by `spell`, as a command does to show its flags."""
    return _written(text.parts, spell) if isinstance(text, Message) else text


def _written(parts: Iterable[str | Option], spell: Callable[[Option], str]) -> str:
    return "".join(spell(part) if isinstance(part, Option) else part for part in parts)


def _as_keyword(named: Option) -> str:
    return named.name if named.value is None else f"{named.name}={named.value!r}"


class TidemineError(ValueError):
    """A fault in what the user gave. The message is written for them."""

    @property
    def message(self) -> str:
        """As `str(error)`, but still a `Message` if it was one."""
        return self.args[0] if self.args and isinstance(self.args[0], Message) else str(self)


class SettingError(TidemineError):
    """A setting is unknown, out of range or does not apply."""


class InputError(TidemineError):
    """A file or transaction cannot be used. The message names the place."""


class Rejection(NamedTuple):
    """One transaction that was left out, while the others went on."""

    position: int
    """Its index among those offered."""
    reason: str
    """One word from a fixed set, fit for a metric's label."""
    message: str
