"""Reads the file and the environment, and says where a mistake is."""

import difflib
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from tidemine.errors import SettingError
from tidemine_service.config.service import Config

_PREFIX = "TIDEMINE_"
_WORDING = {
    "missing": "is required",
    "model_type": "must be a table",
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
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise SettingError(_explained(path, first)) from None
    return config.model_copy(update={"kafka": config.kafka.relative_to(path.parent)})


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
        return EnvSettingsSource(model, env_prefix=_PREFIX, env_nested_delimiter="__")()
    except (SettingsError, ValueError) as error:
        raise SettingError(f"a {_PREFIX} variable holds a list or table that is not JSON: {error}") from None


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
    source = f"the variable {variable}" if variable in os.environ else str(path)
    if details["type"] == "extra_forbidden":
        return f"{source}: unknown key {'.'.join(map(str, keys))}{_hint(keys)}"
    message = _WORDING.get(details["type"], details["msg"]).removeprefix("Value error, ")
    message = message.replace("Input should be", "must be")
    return ": ".join(filter(None, [source, ".".join(map(str, keys)), message]))


def _tables(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """The models of the tables inside a table."""
    return {
        name: inner
        for name, field in model.model_fields.items()
        for inner in (field.annotation, *get_args(field.annotation))
        if isinstance(inner, type) and issubclass(inner, BaseModel)
    }


def _hint(keys: Sequence[str | int]) -> str:
    model: type[BaseModel] = Config
    for key in keys[:-1]:
        model = _tables(model).get(str(key), model)
    unknown = str(keys[-1])
    for table, other in {"": Config, **_tables(Config)}.items():
        if unknown in other.model_fields:
            table += ".NAME" if table == "miners" else ""
            return f"; it belongs {f'under [{table}]' if table else 'at the top, before any table'}"
    nearest = difflib.get_close_matches(unknown.lower(), model.model_fields, n=1)
    return f"; did you mean {nearest[0]}?" if nearest else f"; the keys here are {', '.join(model.model_fields)}"
