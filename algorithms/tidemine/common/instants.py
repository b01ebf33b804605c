"""Times as Unix seconds. A time without a zone is UTC."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import sub

_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)


def unix_seconds(moment: datetime) -> float:
    return (moment - (_EPOCH if moment.tzinfo is None else _EPOCH_UTC)).total_seconds()


def iso_seconds(texts: Sequence[str]) -> list[float]:
    """Many ISO 8601 times at once. Raises ValueError or TypeError unless all have a zone, or none has."""
    moments = list(map(datetime.fromisoformat, texts))
    epoch = _EPOCH_UTC if moments and moments[0].tzinfo else _EPOCH
    return list(map(timedelta.total_seconds, map(sub, moments, repeat(epoch))))


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else (_EPOCH + timedelta(seconds=seconds)).isoformat() + "Z"
