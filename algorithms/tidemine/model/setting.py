"""How a setting is declared and checked. Flags, configuration and requests are made from these fields."""

from collections.abc import Iterable, Mapping
from dataclasses import Field, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any

from tidemine.errors import SettingError

_LARGEST_WHOLE = 10**15


def setting(kind: type, text: str, default: Any = None, **rules: Any) -> Any:
    """A field with its type and help. The rules: `above`, `least`, `most`, `choices`."""
    return field(default=default, metadata={"kind": kind, "help": text, **rules})


def checked(name: str, value: Any, rules: Mapping[str, Any]) -> Any:
    """The value in its plain form, or an error that says what the setting takes."""
    kind = rules["kind"]
    if kind is tuple:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(dict.fromkeys(map(str, items)))
    if kind is dict:
        if not hasattr(value, "items"):
            raise SettingError(f"{name} must map each item to a number, not be {value!r}")
        return {
            str(item): checked(f"{name}[{item!r}]", price, {"kind": float}) for item, price in value.items()
        }
    if kind is str:
        if value not in tuple(rules["choices"]):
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


@cache
def declared(kind: type) -> dict[str, Field[Any]]:
    """The fields of a dataclass that are settings, by name."""
    return {one.name: one for one in fields(kind) if one.metadata}


def check_fields(settings: Any) -> None:
    for name, one in declared(settings.__class__).items():
        value = getattr(settings, name)
        if value is not None and value is not one.default:
            object.__setattr__(settings, name, checked(name, value, one.metadata))
