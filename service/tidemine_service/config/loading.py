"""Reads the file and the environment, and says where a mistake is."""

import difflib
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from tidemine.errors import SettingError
from tidemine_service.config.service import Config

_PREFIX = "TIDEMINE_"
_UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")
_WORDING = {
    "missing": "is required",
    "model_type": "must be a table",
    "dataclass_type": "must be a table",
    "dict_type": "must be a table",
    "list_type": 'must be a list, as in ["a", "b"]',
}


def load_config(path: str | Path) -> Config:
    path = Path(path)
    stated = _merged(_read(path), _overrides())
    try:
        config = Config.model_validate(stated, context={"folder": path.parent})
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better thing to point at.
        first = min(error.errors(), key=lambda details: details["type"] not in _UNKNOWN)
        raise SettingError(_explained(path, first)) from None
    registry = config.schema_registry and config.schema_registry.relative_to(path.parent)
    return config.model_copy(
        update={"schema_registry": registry, "kafka": config.kafka.relative_to(path.parent)}
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingError(f"cannot read the configuration {path}: {error.strerror}") from None
    except UnicodeError:
        raise SettingError(f"{path} is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from None


def _overrides() -> dict[str, Any]:
    model: Any = Config
    try:
        known = EnvSettingsSource(model, env_prefix=_PREFIX, env_nested_delimiter="__")()
    except (SettingsError, ValueError) as error:
        raise SettingError(f"a {_PREFIX} variable holds a list or table that is not JSON: {error}") from None
    # The library passes over a misspelt table in silence, and the service would run on its defaults.
    nested = (name.removeprefix(_PREFIX) for name in os.environ if name.startswith(_PREFIX) and "__" in name)
    return {name.partition("__")[0].lower(): {} for name in nested} | known


def _spelling(name: object) -> str:
    """A key as the name of an environment variable has to spell it."""
    return str(name).upper().replace("-", "_").replace(".", "_")


def _merged(stated: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(stated)
    names = {_spelling(name): name for name in stated}
    for spelt, value in overrides.items():
        name = names.get(_spelling(spelt), spelt)
        both_tables = isinstance(value, dict) and isinstance(stated.get(name), dict)
        merged[name] = _merged(stated[name], value) if both_tables else value
    return merged


def _explained(path: Path, details: ErrorDetails) -> str:
    keys = [key for key in details["loc"] if key != "[key]"]
    variable = _PREFIX + "__".join(map(_spelling, keys))
    is_unknown = details["type"] in _UNKNOWN
    setting = [
        name for name in os.environ if name == variable or (is_unknown and name.startswith(f"{variable}__"))
    ]
    source = f"the variable {setting[0]}" if setting else str(path)
    if is_unknown:
        return f"{source}: unknown key {'.'.join(map(str, keys))}{_hint(keys)}"
    message = _WORDING.get(details["type"], details["msg"]).removeprefix("Value error, ")
    message = message.replace("Input should be", "must be")
    return ": ".join(filter(None, [source, ".".join(map(str, keys)), message]))


def _fields(table: Any) -> dict[str, Any]:
    """The keys of a table and their types; none if it is no table."""
    if isinstance(table, type) and issubclass(table, BaseModel):
        return {name: field.annotation for name, field in table.model_fields.items()}
    return {field.name: field.type for field in fields(table)} if is_dataclass(table) else {}


def _tables(table: Any) -> dict[str, Any]:
    """The tables inside a table."""
    return {
        name: inner
        for name, kind in _fields(table).items()
        for inner in (kind, *get_args(kind))
        if _fields(inner)
    }


def _hint(keys: Sequence[str | int]) -> str:
    table: Any = Config
    for key in keys[:-1]:
        table = _tables(table).get(str(key), table)
    unknown, known = str(keys[-1]), _fields(table)
    if nearest := difflib.get_close_matches(unknown.lower(), known, n=1, cutoff=0.8):
        return f"; did you mean {nearest[0]}?"
    for name, other in {"": Config, **_tables(Config)}.items():
        if unknown in _fields(other):
            name += ".NAME" if name == "miners" else ""
            return f"; it belongs {f'under [{name}]' if name else 'at the top, before any table'}"
    nearest = difflib.get_close_matches(unknown.lower(), known, n=1)
    return f"; did you mean {nearest[0]}?" if nearest else f"; the keys here are {', '.join(known)}"
