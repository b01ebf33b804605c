"""How a setting is declared and checked. Flags, configuration and requests are made from these fields."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import Field, field, fields
from datetime import date, datetime
from functools import cache
from numbers import Integral, Real
from typing import Any
from unicodedata import normalize

from tidemine.common.instants import unix_seconds
from tidemine.errors import SettingError
from tidemine.limits import EARLIEST_TIME, LATEST_TIME

_LARGEST_WHOLE = 10**15


def setting(kind: type, text: str, default: Any = None, **rules: Any) -> Any:
    """A field with its type and help. The rules: `above`, `least`, `most`, `choices`, or its own `check`."""
    return field(default=default, metadata={"kind": kind, "help": text, **rules})


def checked(name: str, value: Any, rules: Mapping[str, Any]) -> Any:
    """The value in its plain form, or an error that says what the setting takes."""
    kind = rules["kind"]
    if "check" in rules:
        return rules["check"](value)
    if kind is datetime:
        return checked_time(name, value)
    if kind is tuple:
        items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(dict.fromkeys(normalize("NFC", str(item)) for item in items))
    if kind is dict:
        if not hasattr(value, "items"):
            raise SettingError(f"{name} must map each item to a number, not be {value!r}")
        return {
            str(item): checked(f"{name}[{item!r}]", price, {"kind": float}) for item, price in value.items()
        }
    if kind is str and "choices" not in rules:
        if not isinstance(value, str) or not value:
            raise SettingError(f"{name} must be a name, not {value!r}")
        return normalize("NFC", value)
    if kind is str:
        if value not in tuple(rules["choices"]):
            raise SettingError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
        return value
    if kind is bool:
        if not isinstance(value, bool):
            raise SettingError(f"{name} must be true or false, not {value!r}")
        return value
    return _checked_number(name, value, rules)


def checked_time(name: str, value: Any) -> float:
    """Unix seconds, from those or from a date or time, as an object or in ISO 8601. No zone means UTC."""
    moment = value.isoformat() if isinstance(value, date) else value
    with suppress(ValueError):
        moment = unix_seconds(datetime.fromisoformat(moment)) if isinstance(moment, str) else moment
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(moment, bool) and EARLIEST_TIME <= float(moment) < LATEST_TIME:
            return float(moment)
    raise SettingError(
        f"{name} must be a time such as 2024-01-01T06:00+01:00, or Unix seconds, not {value!r}"
    )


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
