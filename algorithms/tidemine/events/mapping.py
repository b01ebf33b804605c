"""How a producer writes its events: the names that it gives to the fields."""

from dataclasses import dataclass, replace
from typing import Self

from tidemine.errors import SettingError

FIELDS = ("items", "item", "quantity", "price", "amount", "probability", "id", "timestamp", "key", "line_id")
_ALWAYS_REQUIRED = ("items", "item")
_MAY_BE_OPTIONAL = (*(name for name in FIELDS if name not in _ALWAYS_REQUIRED), "error")


@dataclass(frozen=True)
class EventMapping:
    """Where a producer keeps each field. A dot steps into an object, as in `order.lines`.

    The paths from `item` to `probability` start at a line, the others at the event. A field that is
    not mapped has its standard name, and may be missing. A mapped field must be there, since a
    mistyped name would otherwise give every event the default.
    """

    items: str | None = None
    item: str | None = None
    quantity: str | None = None
    price: str | None = None
    amount: str | None = None
    probability: str | None = None
    id: str | None = None
    timestamp: str | None = None
    key: str | None = None
    """Not read unless it is mapped, since a Kafka message's key travels beside the event."""
    line_id: str | None = None
    """What tells a transaction's lines apart, where each comes as a message of its own."""
    optional: tuple[str, ...] = ()
    """The mapped fields that may be missing or null."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "optional", tuple(self.optional))
        for name in self.optional:
            if name not in _MAY_BE_OPTIONAL:
                raise SettingError(f"optional cannot hold {name!r}: use {', '.join(_MAY_BE_OPTIONAL)}")
        paths = self.paths
        check_paths({name: paths[name] for name in ("item", "quantity", "price", "amount", "probability")})
        check_paths({name: paths[name] for name in ("id", "timestamp", "key", "items") if name in paths})

    @property
    def paths(self) -> dict[str, str]:
        """The path of each field that is read."""
        stated = {name: path for name in FIELDS if (path := getattr(self, name)) is not None}
        return {name: name for name in FIELDS if name != "key"} | stated

    def requires(self, name: str) -> bool:
        is_mapped = name in FIELDS and getattr(self, name) is not None
        return name in _ALWAYS_REQUIRED or (is_mapped and name not in self.optional)

    def lenient(self) -> Self:
        """The same, with every field optional that can be."""
        return replace(self, optional=_MAY_BE_OPTIONAL)


def check_paths(paths: dict[str, str]) -> None:
    """Raises SettingError unless these fields of one object can all be there together."""
    taken: list[str] = []
    for name, path in paths.items():
        if not all(step and step.isprintable() and not {'"', "\\"} & set(step) for step in path.split(".")):
            raise SettingError(f"{name} cannot be mapped to {path!r}: write a path like order.lines")
        if any(f"{path}.".startswith(other) or other.startswith(f"{path}.") for other in taken):
            raise SettingError(
                f"{name} is mapped to {path!r}, which another field uses: map that one elsewhere"
            )
        taken.append(f"{path}.")


STANDARD = EventMapping()
WITH_KEYS = EventMapping(key="key", optional=("key",))
"""Events in files and in the library, which have no message to carry the key."""
