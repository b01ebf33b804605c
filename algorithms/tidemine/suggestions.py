"""Suggestions as users hold them."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Self, overload

from tidemine.model.suggestion_data import Suggestion, SuggestionData
from tidemine.output.advice import advice
from tidemine.output.frames import Framed
from tidemine.output.json import suggestion_fields
from tidemine.output.notebook import to_html
from tidemine.output.writers import write


class Suggestions(SuggestionData, Framed):
    """What to offer with a basket, best first."""

    @classmethod
    def from_dict(cls, message: Mapping[str, Any]) -> Self:
        """From a decoded line or message."""
        rows = [Suggestion(**row | {"because": tuple(row["because"])}) for row in message["suggestions"]]
        stated: dict[str, Any] = {one.name: message[one.name] for one in fields(cls) if one.name in message}
        stated.update(rows=rows, basket=tuple(message["basket"]), unknown=tuple(message["unknown"]))
        return cls(**stated)

    def to_dict(self) -> dict[str, Any]:
        """As JSON carries them."""
        return suggestion_fields(self)

    @property
    def remarks(self) -> list[str]:
        """What was passed over, and what to try if there are none."""
        return advice(self)

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self.rows)

    @overload
    def __getitem__(self, rows: int) -> Suggestion: ...
    @overload
    def __getitem__(self, rows: slice) -> list[Suggestion]: ...
    def __getitem__(self, rows: int | slice) -> Suggestion | list[Suggestion]:
        return self.rows[rows]

    def __repr__(self) -> str:
        return f"<Suggestions: {[row.item for row in self.rows]} with {list(self.basket)}>"

    def _repr_html_(self) -> str:
        return to_html(self)

    def write(self, path: str | Path) -> None:
        """Save as CSV, Excel, Parquet or JSON Lines, by the extension."""
        write(self, path)
