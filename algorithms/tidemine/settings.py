"""A miner's settings and its query, made from the flat names that users write."""

import difflib
import math
from collections import ChainMap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import is_
from typing import TYPE_CHECKING, Any, TypeVar

from tidemine.constraints import CONSTRAINT_SETTINGS, CONSTRAINTS, Constraint
from tidemine.constraints.across import Apart
from tidemine.constraints.constraint import Scope
from tidemine.errors import SettingError, option
from tidemine.measures import DEFAULT_MEASURE, MEASURES, Measure, measures_with
from tidemine.model.catalogue import Catalogue
from tidemine.model.setting import check_fields, checked, declared, setting

if TYPE_CHECKING:  # The flags are made from the settings, and `--help` should not wait for NumPy.
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View

ALGORITHMS = MEASURES.keys()
SELECTORS = ("min_value", "min_ratio", "top_k")
LEAST_WEIGHT = 1e-6
_Kind = TypeVar("_Kind", bound=Constraint)


@dataclass(frozen=True)
class Query:
    """Which patterns to find in a window. It can change from one search to the next."""

    min_value: float | None = setting(float, "Select patterns whose value is at least this.", above=0)
    min_ratio: float | None = setting(
        float, "Select patterns whose value is at least this share of the window's total.", above=0, most=1
    )
    top_k: int | None = setting(int, "Select the best k patterns (100 if nothing else selects).", least=1)
    level: str | None = setting(
        str, "Mine this column of the catalogue, such as a category, in place of items."
    )
    distinct: bool = setting(bool, "Keep each pattern that shares no item with one kept before it.", False)
    recent_batches: int | None = setting(
        int, "Compare so many newest batches with the rest of the window.", least=1
    )
    max_patterns: int = setting(int, "Cut a result at this many patterns; 0 lifts it.", 100_000, least=0)
    max_seconds: float = setting(float, "Cut a search after this long; 0 lifts it.", 60.0, least=0)
    max_megabytes: float | None = setting(
        float, "Cut a search at this much memory (512, and more for a large window); 0 lifts it.", least=0
    )
    min_confidence: float | None = setting(
        float, "Add the rules of at least this confidence.", least=0, most=1
    )
    consequent: tuple[str, ...] = setting(tuple, "Keep the rules that conclude only these items.", ())
    min_improvement: float | None = setting(
        float, "Keep the rules whose confidence is this much above every simpler rule's.", least=0, most=1
    )
    raise_threshold: bool = setting(
        bool, "Raise min_value at each new batch of a window that keeps all.", True
    )
    qrc: int = setting(int, "The widest quantity range; 1 means exact quantities.", 3, least=1, most=1000)
    combine: str = setting(
        str, "Give all ranges, or only the narrowest (min).", "all", choices=("all", "min")
    )
    constraints: tuple[Constraint, ...] = ()
    """Those that are active."""
    has_selector: bool = field(default=True, compare=False, repr=False)
    """False where `top_k` is only the default."""

    def __post_init__(self) -> None:
        check_fields(self)
        selectors = [name for name in SELECTORS if getattr(self, name) is not None]
        if len(selectors) > 1:
            raise SettingError(
                f"{' and '.join(selectors)} cannot be used together: keep one. "
                "To cap the patterns that a threshold selects, use max_patterns"
            )
        if not selectors:
            object.__setattr__(self, "top_k", 100)
            object.__setattr__(self, "has_selector", False)
        if self.min_confidence is None and (self.consequent or self.min_improvement is not None):
            narrowing = option("consequent" if self.consequent else "min_improvement")
            raise SettingError(narrowing + " narrows rules: ask for those with " + option("min_confidence"))
        if self.combine == "min" and self.top_k is not None:
            raise SettingError(
                'combine = "min" cannot be used with top_k: use min_value or min_ratio, or combine = "all"'
            )

    @property
    def limit(self) -> int | None:
        """How many patterns a search must keep: one past `max_patterns` shows that the result is cut."""
        return min(filter(None, (self.top_k, self.max_patterns and self.max_patterns + 1)), default=None)

    @property
    def is_default(self) -> bool:
        """Nothing was stated that selects or narrows patterns."""
        stated = (one for one in self.constraints if one.settings() and not one.is_always_on)
        return not (self.has_selector or self.distinct or any(stated))

    def resolved(self, scope: Scope) -> "Query":
        constraints = tuple(one.resolved(scope) for one in self.constraints)
        return (
            self if all(map(is_, constraints, self.constraints)) else replace(self, constraints=constraints)
        )

    def constraint(self, kind: type[_Kind]) -> _Kind:
        """The query's constraint of this kind, or one with its defaults."""
        return next((one for one in self.constraints if type(one) is kind), None) or kind()

    def also(self, constraint: Constraint) -> "Query":
        return replace(self, constraints=(*self.constraints, constraint))

    def local(self) -> "Query":
        """With only the constraints that may be applied to part of a window."""
        return replace(self, constraints=tuple(one for one in self.constraints if one.is_local))

    def narrow(self, patterns: "Patterns", view: "View") -> "Patterns":
        """Of the patterns that `local()` allows, valued over the whole window, those that this allows."""
        for constraint in self.constraints:
            if not constraint.is_local:
                patterns = patterns.where(constraint.keeps(patterns, view))
        return patterns


@dataclass(frozen=True)
class Settings:
    """What a miner holds, and the query that it answers unless asked another. Make one with `of`."""

    algorithm: str = setting(str, "What a pattern's value is.", DEFAULT_MEASURE.name, choices=ALGORITHMS)
    batch_size: int | None = setting(
        int, "Transactions in a batch (1000 unless batches go by time).", least=1
    )
    batch_seconds: float | None = setting(float, "Batch by event time: seconds in a batch.", least=0.001)
    batch_origin: float | None = setting(
        datetime, "A time at which a batch by time starts, such as a Monday (by default the Unix epoch)."
    )
    window_batches: int = setting(int, "Keep this many newest batches; 0 keeps all.", 0, least=0)
    decay: float = setting(float, "A batch of age a has weight decay^a.", 1.0, above=0, most=1)
    per_key: bool = setting(bool, "Keep a window for each key.", False)
    max_keys: int = setting(int, "Reject new keys past this many windows.", 100_000, least=1)
    prices: Mapping[str, float] | None = setting(dict, "Prices of the items whose lines have none.")
    default_price: float | None = setting(float, "The price of an item that has no other.")
    catalogue: Catalogue | None = setting(
        dict,
        "A row for each item: its label, price, cost, and columns such as a category.",
        check=Catalogue.of,
    )
    utility: str = setting(
        str,
        "What a line is worth: its revenue, or that less its cost.",
        "revenue",
        choices=("revenue", "profit"),
    )
    exclude_items: tuple[str, ...] = setting(tuple, "Items whose lines are dropped.", ())
    query: Query = field(default_factory=Query)
    measure: Measure = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_fields(self)
        object.__setattr__(self, "measure", MEASURES[self.algorithm])
        if self.batch_size is not None and self.batch_seconds is not None:
            raise SettingError("batch_size and batch_seconds cannot be used together: keep one")
        if self.batch_origin is not None and self.batch_seconds is None:
            raise SettingError(
                "batch_origin applies only to batches by time: leave it out, or set batch_seconds"
            )
        if self.batch_size is None and self.batch_seconds is None:
            object.__setattr__(self, "batch_size", 1000)

    @classmethod
    def of(cls, algorithm: str, **stated: Any) -> "Settings":
        """Settings from the flat names that users write. None counts as not stated."""
        checked("algorithm", algorithm, SETTINGS["algorithm"].metadata)
        stated = _applicable(algorithm, stated, SETTINGS)
        asked = {name: stated.pop(name) for name in QUERY_SETTINGS if name in stated}
        return cls(algorithm, query=_changed(Query(), algorithm, asked), **stated)

    def ask(self, **stated: Any) -> Query:
        """This miner's query with some settings changed. A new selector takes the old one's place."""
        stated = _applicable(self.algorithm, stated, QUERY_SETTINGS)
        return _changed(self.query, self.algorithm, stated) if stated else self.query

    def ask_for_bundles(self, **stated: Any) -> Query:
        """The combinations that belong together and are worth most, with no item in two of them."""
        return self.ask(**bundle_settings(stated))

    def keeping_apart(self, values: Mapping[str, Hashable]) -> "Settings":
        """Settings under which no pattern holds two items of one value, such as two bands of a sensor."""
        return replace(self, query=self.query.also(Apart({item: (value,) for item, value in values.items()})))

    @property
    def raises_threshold(self) -> bool:
        return self.measure.raises_threshold and self.span is None

    @property
    def span(self) -> int | None:
        """How many batches the window reaches back, the newest included; None if it keeps all."""
        spans = [self.window_batches] if self.window_batches else []
        if self.decay < 1:
            # The margin keeps a weight that equals the least one, such as 0.1^6, from rounding out.
            spans.append(math.floor(math.log(LEAST_WEIGHT) / math.log(self.decay) + 1e-9) + 1)
        return min(spans, default=None)


# Chained, so that they hold the settings of any constraint that is registered. The last is listed first.
QUERY_SETTINGS = ChainMap(CONSTRAINT_SETTINGS, declared(Query))
SETTINGS = ChainMap(*QUERY_SETTINGS.maps, declared(Settings))


def bundle_settings(stated: Mapping[str, Any]) -> dict[str, Any]:
    """What `bundles` asks, with the stated settings in place of its own."""
    stated = {name: value for name, value in stated.items() if value is not None}
    selector = {} if any(name in stated for name in SELECTORS) else {"top_k": 20}
    return {"min_affinity": 2, "distinct": True, **selector, **stated}


def _changed(query: Query, algorithm: str, stated: dict[str, Any]) -> Query:
    held, constraints = {type(one): one for one in query.constraints}, []
    for kind in CONSTRAINTS:
        names = declared(kind)
        if own := {name: stated.pop(name) for name in names if name in stated}:
            held[kind] = replace(held[kind], **own) if kind in held else kind(**own)
        elif kind.is_always_on and kind not in held and algorithm in measures_with(next(iter(names))):
            held[kind] = kind()
        if kind in held and held[kind].is_active:
            constraints.append(held[kind])
    constraints += [one for one in query.constraints if type(one) not in CONSTRAINTS]
    if any(name in stated for name in SELECTORS):
        stated = dict.fromkeys(SELECTORS) | stated | {"has_selector": True}
    return replace(query, constraints=tuple(constraints), **stated)


def _applicable(algorithm: str, stated: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in stated.items():
        if name not in known:
            if name in SETTINGS:
                raise SettingError(f"{name} shapes the window, so it is set when the miner is made")
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"; did you mean {nearest[0]}?" if nearest else ""
            raise SettingError(f"unknown setting {name!r}{hint}")
        if value is not None and algorithm not in (algorithms := measures_with(name)):
            instead = f"leave it out, or use algorithm {' or '.join(algorithms)}"
            raise SettingError(f"{name} does not apply to {algorithm}: {instead}")
    return {name: value for name, value in stated.items() if value is not None}
