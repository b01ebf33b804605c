"""Structured logs: one line of JSON on standard error for each event of note.

log.info("restored", miner="baskets", transactions=10_000)
"""

import json
import logging
import sys
from collections.abc import MutableMapping
from datetime import UTC, datetime
from typing import Any

_REPEAT_SECONDS = 30


class _Fields(logging.LoggerAdapter[logging.Logger]):
    """Takes a line's fields as keywords."""

    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Any, MutableMapping[str, Any]]:
        exc_info = kwargs.pop("exc_info", None)
        return msg, {"exc_info": exc_info, "extra": {"fields": dict(kwargs)}}


log = _Fields(logging.getLogger("tidemine"))


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
        }
        fields = getattr(record, "fields", None)
        if fields is None:
            line |= {"event": "library", "logger": record.name, "message": record.getMessage()}
        else:
            line |= {"event": record.getMessage(), **fields}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        # Escaping all but ASCII keeps control characters in users' text from acting on a terminal.
        return json.dumps(line, default=str, separators=(",", ":"))


class _FewerRepeats(logging.Filter):
    """Libraries log every failed attempt to connect. One line in a while says as much."""

    def __init__(self) -> None:
        super().__init__()
        self._last_shown: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if hasattr(record, "fields"):
            return True
        origin = record.pathname, record.lineno
        if record.created - self._last_shown.get(origin, 0) < _REPEAT_SECONDS:
            return False
        self._last_shown[origin] = record.created
        return True


def configure(level: str = "info") -> None:
    """Send our logs from this level up, and libraries' warnings, to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines())
    handler.addFilter(_FewerRepeats())
    # Libraries stay at warnings whatever the level, since their debug lines can hold credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(level.upper())
