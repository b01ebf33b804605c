"""How a producer writes its events: the names of the fields, their units, and which events count."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self
from zoneinfo import ZoneInfo

from tidemine.errors import SettingError, option
from tidemine.events.conditions import Conditions, checked_conditions
from tidemine.events.paths import check_paths
from tidemine.model.transactions import ID_RULES

LINE_FIELDS = ("item", "quantity", "price", "amount", "probability", "cost")
EVENT_FIELDS = ("id", "timestamp", "key", "items")
_FIELDS = (*EVENT_FIELDS, *LINE_FIELDS, "line_id")
_ALWAYS_REQUIRED = ("items", "item")
_MAY_BE_OPTIONAL = (*(name for name in _FIELDS if name not in _ALWAYS_REQUIRED), "error")

Paths = Any
"""A path, or a list of them of which the first that has a value counts."""


@dataclass(frozen=True)
class EventMapping:
    """Where a producer keeps each field. A dot steps into an object, as in `order.lines`.

    The paths from `item` to `cost` start at a line, the others at the event. A field that is not mapped
    has its standard name, and may be missing. A mapped field must be there, since a mistyped name would
    otherwise give every event the default.
    """

    items: Paths = None
    item: Paths = None
    quantity: Paths = None
    price: Paths = None
    amount: Paths = None
    probability: Paths = None
    cost: Paths = None
    id: Paths = None
    timestamp: Paths = None
    key: Paths = None
    """Not read unless it is mapped, since a Kafka message's key travels beside the event."""
    line_id: Paths = None
    """What tells a transaction's lines apart, where each comes as a message of its own."""
    optional: tuple[str, ...] = ()
    """The mapped fields that may be missing or null."""
    where: Conditions = field(default_factory=dict, hash=False)
    """Other events are skipped."""
    void_when: Conditions = field(default_factory=dict, hash=False)
    """Such an event takes back the transaction with its id, whether or not it passes `where`."""
    ids: str | None = None
    money_scale: float = 1.0
    timezone: str | None = None
    """Of timestamps that state no zone."""

    @classmethod
    def of(cls, stated: "Mapping[str, Any] | EventMapping") -> "EventMapping":
        """For files and Python objects, where an event may hold its `key`."""
        if not isinstance(stated, EventMapping):
            if not isinstance(stated, Mapping):
                raise SettingError('events must be a dict, as in {"ids": "unique"}')
            known = [each.name for each in fields(cls)]
            for name in stated.keys() - known:
                nearest = difflib.get_close_matches(str(name), known, n=1)
                hint = f"; did you mean {nearest[0]}?" if nearest else ""
                raise SettingError(f"events has no setting {name!r}{hint}")
            stated = cls(**stated)
        return stated if stated.key else replace(stated, key="key", optional=(*stated.optional, "key"))

    def __post_init__(self) -> None:
        for name in _FIELDS:
            if isinstance(paths := getattr(self, name), list):
                object.__setattr__(self, name, tuple(paths))
        for name in ("where", "void_when"):
            object.__setattr__(self, name, checked_conditions(name, getattr(self, name)))
        object.__setattr__(self, "optional", tuple(self.optional))
        for name in self.optional:
            if name not in _MAY_BE_OPTIONAL:
                raise SettingError(f"optional cannot hold {name!r}: use {', '.join(_MAY_BE_OPTIONAL)}")
        for names in (LINE_FIELDS, EVENT_FIELDS, ("line_id",)):
            self.paths_of(names)
        self._check_units()

    def _check_units(self) -> None:
        if self.ids not in (None, *ID_RULES):
            raise SettingError(option("ids") + f" must be one of {', '.join(ID_RULES)}, not {self.ids!r}")
        scale = self.money_scale
        if isinstance(scale, bool) or not isinstance(scale, int | float) or not 1e-12 <= scale <= 1e12:
            raise SettingError(option("money_scale") + f" must be a number such as 0.01, not {scale!r}")
        try:
            _ = self.zone
        except (KeyError, ValueError, OSError, TypeError):
            raise SettingError(
                option("timezone") + f" must be a name such as Europe/Berlin, not {self.timezone!r}"
            ) from None

    def paths_of(self, names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """The paths of these fields of one object. Raises SettingError unless they can all be there."""
        stated = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        paths = {name: path if isinstance(path, tuple) else (path,) for name, path in stated.items()}
        unmapped = {name: (name,) for name in names if name not in paths and name != "key"}
        taken = {path.partition(".")[0] for own in paths.values() for path in own if isinstance(path, str)}
        for name in taken & {"cost", "line_id"}:  # A producer may call its price "cost", say.
            unmapped.pop(name, None)
        check_paths(unmapped | paths)
        return {name: (unmapped | paths)[name] for name in names if name in unmapped | paths}

    @property
    def all_paths(self) -> list[str]:
        return [path for name in _FIELDS for own in self.paths_of((name,)).values() for path in own]

    def path(self, name: str) -> str:
        """A field's first path."""
        stated = getattr(self, name) or name
        return str(stated[0] if isinstance(stated, tuple) else stated)

    def requires(self, name: str) -> bool:
        is_mapped = name in _FIELDS and getattr(self, name) is not None
        return name in _ALWAYS_REQUIRED or (is_mapped and name not in self.optional)

    def lenient(self) -> Self:
        """The same, with every field optional that can be."""
        return replace(self, optional=_MAY_BE_OPTIONAL)

    @property
    def id_rule(self) -> str:
        return self.ids or "timed"

    @property
    def zone(self) -> ZoneInfo | None:
        return None if self.timezone is None else ZoneInfo(self.timezone)


STANDARD = EventMapping()
WITH_KEYS = EventMapping.of({})
"""Events in files and in the library, which have no message to carry the key."""
