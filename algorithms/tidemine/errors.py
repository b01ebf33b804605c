"""What tidemine raises or reports when it cannot use what it was given."""

from typing import NamedTuple


class TidemineError(ValueError):
    """A fault in what the user gave. The message is written for them."""


class SettingError(TidemineError):
    """A setting is unknown, out of range or does not apply."""


class InputError(TidemineError):
    """A file or transaction cannot be used. The message names the place."""


class Refusal(NamedTuple):
    """One transaction that was left out, while the others went on."""

    position: int
    """Its index among those offered."""
    reason: str
    """One word from a fixed set, fit for a metric's label."""
    message: str
