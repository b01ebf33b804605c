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
    affinity: float | None = None
    """With `min_affinity`, the least affinity among its pairs."""
    shares: list[float] = []
    """With `distinct`, each item's share of the utility."""
    before_value: float | None = None
    """In a comparison, its value on the other side."""
    before_count: int | None = None
    """Its count there."""
    change: float | None = None
    """Its value, less what the other side's would be at this side's total."""
    significant: bool | None = None
    """Whether the change in its count is beyond chance."""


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


class Side(_Model):
    transactions: int
    total: float
    first_batch: int | None
    last_batch: int | None
    start_time: datetime | None
    end_time: datetime | None


class _Answer(_Model):
    id: str
    """Its own; all the parts of a result share it."""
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
    missed_events: int
    """Events that expired from the input topic unread, and that no earlier result has reported."""
    labels: dict[str, str] = {}
    """The catalogue's labels of the items named here, where there are any."""


class ResultMessage(_Answer):
    """A result, or one part of it."""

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
    before: Side | None = None
    """In a comparison, the other side's `transactions`, `total`, batches and times."""
    remark: str | None = None
    """Why there are no rules, if that is because the patterns were cut."""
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


class Suggestion(_Model):
    item: str
    """What to offer."""
    chance: float
    """That such a basket holds it."""
    usual_chance: float
    """That any basket of that size does."""
    gain: float
    """The extra chance, times what the item is worth in a transaction that holds it."""
    because: list[str]
    """The basket's items that point to it."""


class SuggestionsMessage(_Answer):
    """What to offer with a basket."""

    level: str | None
    """The catalogue's column, if groups took the place of items."""
    by: Literal["gain", "chance"]
    """What the rows are ranked by."""
    basket: list[str]
    """The request's items that the window holds."""
    unknown: list[str]
    """The others, which were passed over."""
    suggestions: list[Suggestion]
    """Best first."""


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
