"""Every setting of a miner, defined once. The flags and the configuration are made from these fields."""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any

from tidemine.errors import SettingError

ALGORITHMS = ("shau", "uds-fim", "hui", "sum", "ihuqi")
UTILITY_ALGORITHMS = ("shau", "hui", "sum", "ihuqi")
SELECTORS = ("min_value", "min_ratio", "top_k")
LEAST_WEIGHT = 1e-6
_LARGEST_WHOLE = 10**15


def _setting(kind: type, text: str, default: Any = None, **rules: Any) -> Any:
    """A field with its type and help. The rules: `above`, `least`, `most`, `choices`, `algorithms`."""
    return field(default=default, metadata={"kind": kind, "help": text, **rules})


def _checked(name: str, value: Any, rules: Mapping[str, Any]) -> Any:
    """The value in its plain form, or an error that says what the setting takes."""
    kind = rules["kind"]
    if kind is tuple:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(dict.fromkeys(map(str, items)))
    if kind is dict:
        if not hasattr(value, "items"):
            raise SettingError(f"{name} must map each item to a number, not be {value!r}")
        return {
            str(item): _checked(f"{name}[{item!r}]", price, {"kind": float}) for item, price in value.items()
        }
    if kind is str:
        if value not in rules["choices"]:
            raise SettingError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
        return value
    if kind is bool:
        if not isinstance(value, bool):
            raise SettingError(f"{name} must be true or false, not {value!r}")
        return value
    return _checked_number(name, value, rules)


def _checked_number(name: str, value: Any, rules: Mapping[str, Any]) -> Any:
    whole = rules["kind"] is int
    is_number = (
        isinstance(value, Integral) if whole else isinstance(value, Real) or hasattr(value, "quantize")
    )
    most = rules.get("most", _LARGEST_WHOLE if whole else 1e300)
    if isinstance(value, bool) or not is_number or value != value or value < -1e300:
        raise SettingError(f"{name} must be a {'whole' if whole else 'finite'} number, not {value!r}")
    if "above" in rules and value <= rules["above"]:
        raise SettingError(f"{name} must be above {rules['above']}, not {value}")
    if "least" in rules and value < rules["least"]:
        raise SettingError(f"{name} must be at least {rules['least']}, not {value}")
    if value > most:
        raise SettingError(f"{name} must be at most {most:g}, not {value}")
    return rules["kind"](value)


def _check_fields(settings: Any) -> None:
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if setting.metadata and value is not None:
            object.__setattr__(settings, setting.name, _checked(setting.name, value, setting.metadata))


@dataclass(frozen=True)
class Query:
    """Which patterns to find in a window. It can change from one search to the next."""

    min_value: float | None = _setting(float, "Select patterns whose value is at least this.", above=0)
    min_ratio: float | None = _setting(
        float, "Select patterns whose value is at least this share of the window's total.", above=0, most=1
    )
    top_k: int | None = _setting(int, "Select the best k patterns (100 if nothing else selects).", least=1)
    min_count: int = _setting(int, "Keep patterns that at least this many transactions hold.", 1, least=1)
    min_length: int = _setting(int, "Keep patterns of at least this many items.", 1, least=1)
    max_length: int | None = _setting(int, "Keep patterns of at most this many items.", least=1)
    containing: tuple[str, ...] = _setting(tuple, "Items that every pattern must hold.", ())
    max_patterns: int = _setting(int, "Cut a result at this many patterns; 0 lifts it.", 100_000, least=0)
    max_seconds: float = _setting(float, "Cut a search after this long; 0 lifts it.", 60.0, least=0)
    max_megabytes: float | None = _setting(
        float, "Cut a search at this much memory (512, and more for a large window); 0 lifts it.", least=0
    )
    min_confidence: float | None = _setting(
        float, "Add the rules of at least this confidence.", least=0, most=1, algorithms=("uds-fim",)
    )
    reinduction: int = _setting(
        int,
        "An item is eligible if it is in this many last transactions.",
        10_000,
        least=1,
        algorithms=("sum",),
    )
    raise_threshold: bool = _setting(
        bool, "Raise min_value at each new batch of a window that keeps all.", True, algorithms=("sum",)
    )
    qrc: int = _setting(
        int,
        "The widest quantity range; 1 means exact quantities.",
        3,
        least=1,
        most=1000,
        algorithms=("ihuqi",),
    )
    combine: str = _setting(
        str,
        "Give all ranges, or only the narrowest (min).",
        "all",
        choices=("all", "min"),
        algorithms=("ihuqi",),
    )

    def __post_init__(self) -> None:
        _check_fields(self)
        selectors = [name for name in SELECTORS if getattr(self, name) is not None]
        if len(selectors) > 1:
            raise SettingError(
                f"{' and '.join(selectors)} cannot be used together: keep one. "
                "To cap the patterns that a threshold selects, use max_patterns"
            )
        if not selectors:
            object.__setattr__(self, "top_k", 100)
        if self.combine == "min" and self.top_k is not None:
            raise SettingError(
                'combine = "min" cannot be used with top_k: use min_value or min_ratio, or combine = "all"'
            )
        if self.max_length is not None and self.max_length < self.min_length:
            raise SettingError(f"max_length ({self.max_length}) is below min_length ({self.min_length})")

    @property
    def limit(self) -> int | None:
        """How many patterns a search must keep: one past `max_patterns` shows that the result is cut."""
        return min(filter(None, (self.top_k, self.max_patterns and self.max_patterns + 1)), default=None)


@dataclass(frozen=True)
class Settings:
    """What a miner holds, and the query that it answers unless asked another. Make one with `of`."""

    algorithm: str = _setting(str, "What a pattern's value is.", "shau", choices=ALGORITHMS)
    batch_size: int | None = _setting(
        int, "Transactions in a batch (1000 unless batches go by time).", least=1
    )
    batch_seconds: float | None = _setting(float, "Batch by event time: seconds in a batch.", least=0.001)
    window_batches: int = _setting(int, "Keep this many newest batches; 0 keeps all.", 0, least=0)
    decay: float = _setting(float, "A batch of age a has weight decay^a.", 1.0, above=0, most=1)
    per_key: bool = _setting(bool, "Keep a window for each key.", False)
    max_keys: int = _setting(int, "Refuse new keys past this many windows.", 100_000, least=1)
    prices: Mapping[str, float] | None = _setting(
        dict, "Prices of the items whose lines have none.", algorithms=UTILITY_ALGORITHMS
    )
    default_price: float | None = _setting(
        float, "The price of an item that has no other.", algorithms=UTILITY_ALGORITHMS
    )
    exclude_items: tuple[str, ...] = _setting(tuple, "Items whose lines are dropped.", ())
    query: Query = field(default_factory=Query)

    def __post_init__(self) -> None:
        _check_fields(self)
        if self.batch_size is not None and self.batch_seconds is not None:
            raise SettingError("batch_size and batch_seconds cannot be used together: keep one")
        if self.batch_size is None and self.batch_seconds is None:
            object.__setattr__(self, "batch_size", 1000)

    @classmethod
    def of(cls, algorithm: str, **stated: Any) -> "Settings":
        """Settings from the flat names that users write. None counts as not stated."""
        _checked("algorithm", algorithm, SETTINGS["algorithm"].metadata)
        stated = _applicable(algorithm, stated, SETTINGS)
        query = Query(**{name: stated.pop(name) for name in QUERY_SETTINGS if name in stated})
        return cls(algorithm, query=query, **stated)

    def ask(self, **stated: Any) -> Query:
        """This miner's query with some settings changed. A new selector takes the old one's place."""
        stated = _applicable(self.algorithm, stated, QUERY_SETTINGS)
        if any(name in stated for name in SELECTORS):
            stated = dict.fromkeys(SELECTORS) | stated
        return replace(self.query, **stated) if stated else self.query

    @property
    def span(self) -> int | None:
        """How many batches the window reaches back, the newest included; None if it keeps all."""
        spans = [self.window_batches] if self.window_batches else []
        if self.decay < 1:
            # The margin keeps a weight that equals the least one, such as 0.1^6, from rounding out.
            spans.append(math.floor(math.log(LEAST_WEIGHT) / math.log(self.decay) + 1e-9) + 1)
        return min(spans, default=None)


QUERY_SETTINGS = {setting.name: setting for setting in fields(Query)}
SETTINGS = {setting.name: setting for setting in fields(Settings) if setting.metadata} | QUERY_SETTINGS


def _applicable(algorithm: str, stated: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in stated.items():
        if name not in known:
            if name in SETTINGS:
                raise SettingError(f"{name} shapes the window, so it is set when the miner is made")
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"; did you mean {nearest[0]}?" if nearest else ""
            raise SettingError(f"unknown setting {name!r}{hint}")
        algorithms = known[name].metadata.get("algorithms", ALGORITHMS)
        if value is not None and algorithm not in algorithms:
            instead = f"leave it out, or use algorithm {' or '.join(algorithms)}"
            raise SettingError(f"{name} does not apply to {algorithm}: {instead}")
    return {name: value for name, value in stated.items() if value is not None}
