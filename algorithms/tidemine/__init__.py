"""Exact mining of the item combinations that matter in a window of transactions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tidemine.errors import InputError, SettingError, TidemineError

if TYPE_CHECKING:
    from tidemine.distributed import mine_sites
    from tidemine.files import read
    from tidemine.miner import Miner
    from tidemine.model.suggestion_data import Suggestion
    from tidemine.model.transactions import Transactions
    from tidemine.result import Pattern, Result, Rule
    from tidemine.suggestions import Suggestions

__all__ = [
    "InputError",
    "Miner",
    "Pattern",
    "Result",
    "Rule",
    "SettingError",
    "Suggestion",
    "Suggestions",
    "TidemineError",
    "Transactions",
    "mine_sites",
    "read",
]

# Loaded on first use, so that reading the settings (as `--help` does) costs no NumPy or Numba import.
_MODULES = {
    "Miner": "miner",
    "Pattern": "result",
    "Result": "result",
    "Rule": "result",
    "Suggestion": "model.suggestion_data",
    "Suggestions": "suggestions",
    "Transactions": "model.transactions",
    "mine_sites": "distributed",
    "read": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tidemine' has no attribute {name!r}")
    return getattr(import_module(f"tidemine.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
