"""What a subscriber receives. The JSON Schemas and the reference tables are made from these."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from tidemine.settings import ALGORITHMS


class _Model(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Pattern(_Model):
    items: list[str]
    """Sorted by code point."""
    value: float
    """What the miner's algorithm measures."""
    count: int
    """How many of the window's transactions hold it."""
    quantities: list[tuple[int, int]] = []
    """For `ihuqi`, the lowest and highest quantity of each item."""


class Rule(_Model):
    antecedent: list[str]
    """Where these items are,"""
    consequent: list[str]
    """these tend to be too."""
    value: float
    """The expected support of both sides together."""
    confidence: float
    """That, as a share of the antecedent's."""
    lift: float
    """The confidence, over the consequent's share of the window."""


class ResultMessage(_Model):
    """A result, or one part of it."""

    id: str
    """The result's own; all its parts share it."""
    miner: str
    """The miner's name."""
    trigger: Literal["timer", "batch", "request"]
    """Why it was published."""
    request_id: str | None
    """The `id` of the request that it answers."""
    algorithm: str = Field(json_schema_extra={"enum": list(ALGORITHMS)})
    """The miner's algorithm."""
    key: str | None
    """Whose window it is, for a miner with `per_key`."""
    transactions: int
    """How many the window holds."""
    total: float
    """What `min_ratio` is a share of."""
    threshold: float | None
    """The threshold in force; for `top_k`, the last pattern's value."""
    complete: bool
    """False if a budget cut the search."""
    cut_by: Literal["max_patterns", "max_seconds", "max_megabytes"] | None
    """That budget."""
    first_batch: int | None
    """The number of the window's oldest batch."""
    last_batch: int | None
    """The number of its newest."""
    start_time: datetime | None
    """The earliest time of a transaction in the window."""
    end_time: datetime | None
    """The latest."""
    missed_events: int
    """Events that expired from the input topic unread, and that no earlier result has reported."""
    part: int
    """Which part this is, from 1."""
    parts: int
    """How many there are."""
    patterns: list[Pattern]
    """Best first."""
    rules: list[Rule] = []
    """Only with `min_confidence`."""
    entered: list[Pattern] = []
    """The patterns that the last timer or batch result did not have. Answers to requests leave it out."""
    left: list[Pattern] = []
    """The patterns that only that result had, with their values then."""


class ErrorMessage(_Model):
    """Takes the place of a result that cannot be given."""

    id: str
    """The error's own."""
    miner: str
    """The miner's name."""
    key: str | None
    """The request's key."""
    request_id: str | None
    """The request's `id`."""
    error: str
    """What is wrong, for people."""
