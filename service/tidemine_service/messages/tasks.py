"""What a request can ask of a window besides its patterns: a comparison, or suggestions."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from tidemine.errors import SettingError
from tidemine.limits import MAX_TEXT
from tidemine.model.setting import checked_time
from tidemine.settings import Query

Text = Annotated[str, Field(max_length=MAX_TEXT)]
Name = Text | Annotated[int, Field(gt=-(2**63), lt=2**63)]
Ranking = Literal["gain", "chance"]
_FOR_SUGGESTIONS = ("top_k", "level", "min_affinity")


class Comparing(NamedTuple):
    query: Query
    since: float | None = None
    until: float | None = None

    @property
    def needs_other_keys(self) -> bool:
        return self.since is None and not self.query.recent_batches


class Suggesting(NamedTuple):
    items: tuple[str, ...]
    options: dict[str, Any]
    """The keywords of `Snapshot.suggest` that were stated."""


Task = Query | Comparing | Suggesting


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)


class CompareField(_Strict):
    recent_batches: int | None = None
    """So many newest batches, against the rest of the window."""
    key: Name | None = None
    """This key, against all the others."""
    since: Text | float | None = None
    """The span from this time, against as long a span before it."""
    until: Text | float | None = None
    """Where that span ends."""


class SuggestField(_Strict):
    items: list[Name]
    """The basket."""
    by: Ranking | None = None
    top_k: int | None = None


def comparing(sides: CompareField, query: Query, has_key: bool) -> Comparing:
    """`query` has the `recent_batches` in force, if that is the side."""
    if sides.until is not None and sides.since is None:
        raise SettingError("compare: until needs since, to say how long the span is")
    times = {name: time for name in ("since", "until") if (time := getattr(sides, name)) is not None}
    task = Comparing(query, **{name: checked_time(name, time) for name, time in times.items()})
    if task.needs_other_keys and not has_key:
        raise SettingError("say what to compare, with recent_batches, since or (for per_key) a key")
    return task


def suggesting(basket: SuggestField, by: Ranking | None, stated: dict[str, Any]) -> Suggesting:
    """`stated` holds the request's query settings."""
    if unused := [name for name in stated if name not in _FOR_SUGGESTIONS]:
        raise SettingError(
            f"{unused[0]} does not apply to suggest, which takes by, {', '.join(_FOR_SUGGESTIONS)}"
        )
    options = {
        "by": by,
        **stated,
        **basket.model_dump(exclude={"items"}, exclude_none=True),
    }
    return Suggesting(
        tuple(map(str, basket.items)), {n: value for n, value in options.items() if value is not None}
    )
