"""How stored state that cannot be used is reported."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from tidemine.errors import TidemineError


class StateError(TidemineError):
    """The stored state cannot be used as it is."""


def damaged(what: str) -> StateError:
    return StateError(
        f"the stored state is damaged: {what}. Put the topic back from a copy, "
        "or discard the state with `tidemine reset`"
    )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Reports whatever is wrong with a document's content as damage to it."""
    try:
        yield
    except StateError:
        raise
    except (ValueError, TypeError, KeyError, OverflowError, msgspec.DecodeError):
        raise damaged(f"{name!r} does not hold what its name says") from None
