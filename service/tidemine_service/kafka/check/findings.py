"""A line of what `tidemine check` prints."""

from typing import NamedTuple


class Finding(NamedTuple):
    subject: str
    text: str
    is_warning: bool = False
