"""How to read a file, where the file itself leaves a doubt. The flags are made from these fields."""

import codecs
import difflib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from tidemine.errors import SettingError

Report = Callable[[str], None]
"""Takes a remark on how a file was read, such as the columns chosen."""


def ignore(remark: str) -> None:
    """The `Report` of the library, which prints nothing."""


def _option(kind: type, text: str, **rules: Any) -> Any:
    return field(default=None, metadata={"kind": kind, "help": text, **rules})


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read`. A column left as None is recognised by its name; one set to "" is not used."""

    format: str | None = _option(
        str, "The file's form, if it is in doubt.", choices=("events", "table", "spmf", "baskets")
    )
    id_column: tuple[str, ...] | None = _option(tuple, "The column that says which rows are one transaction.")
    item_column: str | None = _option(str, "The column of items.")
    quantity_column: str | None = _option(str, "The column of quantities.")
    price_column: str | None = _option(str, "The column of unit prices.")
    amount_column: str | None = _option(str, "The column of line totals.")
    cost_column: str | None = _option(str, "The column of unit costs, for profit.")
    probability_column: str | None = _option(str, "The column of probabilities.")
    time_column: tuple[str, ...] | None = _option(
        tuple, "The column of times, or of dates and then of times."
    )
    key_column: str | None = _option(str, "The column of keys, such as stores.")
    label_column: str | None = _option(str, "The column that describes items to people.")
    void_column: str | None = _option(str, "The column that is true for voided lines, which are left out.")
    header: bool | None = _option(
        bool, "Whether the first row names the columns. With none, they are 1, 2, ...", negated=True
    )
    item_separator: str | None = _option(
        str, "What parts the items in a cell with a whole basket.", shown="TEXT"
    )
    skip_bad_rows: bool | None = _option(bool, "Skip rows that cannot be used, and count them.")
    sheet: str | None = _option(str, "The workbook's sheet.")
    decimal: str | None = _option(str, "The decimal mark, if it is in doubt.", choices=("point", "comma"))
    date_order: str | None = _option(
        str, "The order in dates like 01/02/03, if it is in doubt.", choices=("dmy", "mdy", "ymd")
    )
    encoding: str | None = _option(str, "The text's encoding, such as cp1252 or utf-16, if it is not UTF-8.")
    where: tuple[str, ...] | None = _option(
        tuple, "Keep only the events with this value, such as type=purchase.", shown="FIELD=VALUE"
    )
    void_when: tuple[str, ...] | None = _option(
        tuple, "An event with this value takes back the one with its id.", shown="FIELD=VALUE"
    )
    ids: str | None = _option(
        str, "When an event's known id makes it a revision.", choices=("timed", "unique", "repeat")
    )
    money_scale: str | None = _option(
        str, "What events' money is multiplied by: 0.01 for cents.", shown="NUMBER"
    )
    timezone: str | None = _option(str, "The zone of events' times that state none, such as Europe/Berlin.")
    since: str | None = _option(str, "Keep transactions from this time on, such as 2024-03-01.", shown="TIME")
    until: str | None = _option(str, "Keep transactions before this time.", shown="TIME")
    key: str | None = _option(str, "Keep the transactions of this key, such as a store.")

    @classmethod
    def of(cls, **stated: Any) -> "ReadOptions":
        return cls(**{name: _checked(name, value) for name, value in stated.items()})

    def column(self, role: str) -> tuple[str, ...] | None:
        """The columns named for a role: None if the user left it open, none if they ruled it out."""
        named = getattr(self, f"{role}_column")
        return None if named is None else tuple(filter(None, [named] if isinstance(named, str) else named))

    @property
    def names_columns(self) -> bool:
        return any(getattr(self, name) is not None for name in READ_OPTIONS if name.endswith("_column"))


EVENT_OPTIONS = ("where", "void_when", "ids", "money_scale", "timezone")
READ_OPTIONS = {option.name: option for option in fields(ReadOptions)}


def _checked(name: str, value: Any) -> Any:
    if name not in READ_OPTIONS:
        nearest = difflib.get_close_matches(name, READ_OPTIONS, n=1)
        raise SettingError(f"unknown option {name!r}" + (f"; did you mean {nearest[0]}?" if nearest else ""))
    if value is None:
        return None
    rules = READ_OPTIONS[name].metadata
    if "choices" in rules and value not in rules["choices"]:
        raise SettingError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
    if name == "encoding":
        try:
            codecs.decode(b"", value) + ""
        except (LookupError, TypeError, ValueError):
            raise SettingError(f"unknown encoding {value!r}: try utf-8, cp1252 or utf-16") from None
    if name in ("where", "void_when") and isinstance(value, Mapping):
        return value
    if rules["kind"] is bool:
        if not isinstance(value, bool):
            raise SettingError(f"{name} must be True or False, not {value!r}")
        return value
    if rules["kind"] is tuple:
        return tuple(map(str, value)) if isinstance(value, list | tuple) else (str(value),)
    return str(value)
