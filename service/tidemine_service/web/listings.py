"""What the service holds, as the paths list it: miners, the spans of their windows, keys and items."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from tidemine.common.instants import iso_time
from tidemine.model.setting import declared
from tidemine.queries.levels import at_level
from tidemine.settings import Query, Settings
from tidemine.snapshot import Snapshot

_TABLES = ("prices", "catalogue")
_PAGE = 100


def miner_fields(name: str, settings: Settings) -> dict[str, Any]:
    holders: list[Any] = [settings, settings.query, *settings.query.constraints]
    stated = {one: getattr(holder, one) for holder in holders for one in declared(holder.__class__)}
    return {
        "name": name,
        "algorithm": settings.algorithm,
        "per_key": settings.per_key,
        "multiplies": settings.measure.multiplies,
        "averages": settings.measure.averages,
        "settings": {one: value for one, value in stated.items() if one not in _TABLES and value is not None},
    }


def plain(settings: Settings) -> Settings:
    """With the default query, but for the budgets and what says which patterns there are at all."""
    own = settings.query
    kept = {name: getattr(own, name) for name in ("max_patterns", "max_seconds", "max_megabytes", "qrc")}
    constraints = tuple(one for one in own.constraints if one.is_always_on or not declared(one.__class__))
    return replace(settings, query=Query(**kept, constraints=constraints))


def span_of(window: Snapshot) -> dict[str, Any]:
    start, end = window.time_span
    return {
        "transactions": window.transactions,
        "first_batch": int(window.batches[0].number) if window.batches else None,
        "last_batch": int(window.newest) if window.batches else None,
        "start_time": iso_time(start),
        "end_time": iso_time(end),
    }


def joined(windows: Sequence[Snapshot]) -> Snapshot:
    """All their rows as one window, to count them. Its weights mean nothing."""
    batches = sorted(
        (batch for window in windows for batch in window.batches), key=lambda batch: batch.number
    )
    newest = max(window.newest for window in windows)
    return replace(windows[0], key=None, batches=tuple(batches), newest=newest)


def joined_spans(spans: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def end(pick: Any, name: str, order: Any = None) -> Any:
        return pick((span[name] for span in spans if span[name] is not None), key=order, default=None)

    return {
        "transactions": sum(span["transactions"] for span in spans),
        "first_batch": end(min, "first_batch"),
        "last_batch": end(max, "last_batch"),
        "start_time": end(min, "start_time", datetime.fromisoformat),
        "end_time": end(max, "end_time", datetime.fromisoformat),
    }


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def matching(texts: Sequence[str], sought: str) -> Sequence[int]:
    """The positions of the texts that hold every word."""
    places: Sequence[int] = range(len(texts))
    folded = list(map(_folded, texts)) if sought else texts
    for word in set(_folded(sought).split()):
        places = [place for place in places if word in folded[place]]
    return places


def paged(rows: Sequence[Any], stated: Mapping[str, Any]) -> tuple[Sequence[Any], dict[str, Any]]:
    start = stated.get("offset", 0)
    stop = start + stated.get("limit", _PAGE)
    return rows[start:stop], {"total": len(rows), "next_offset": stop if stop < len(rows) else None}


def keys_page(keys: Iterable[str | None], stated: Mapping[str, Any]) -> dict[str, Any]:
    """In code point order, with the window of events that had no key last."""
    held, sought = set(keys), stated.get("q", "")
    names = sorted(key for key in held if key is not None)
    found = [names[place] for place in matching(names, sought)]
    page, paging = paged([*found, None] if None in held and not sought else found, stated)
    return {"keys": page, **paging}


def items_page(window: Snapshot, stated: Mapping[str, Any]) -> dict[str, Any]:
    """The most bought first, but an item whose code is the text sought leads."""
    viewed, sought = at_level(window, stated.get("level")), stated.get("q", "")
    rows, labels = viewed.view().rows, viewed.labels
    counts = np.bincount(rows.codes, minlength=len(rows.items)).tolist()
    texts = [f"{item} {labels.get(item, '')}" for item in rows.items] if sought else rows.items
    codes = sorted(matching(texts, sought), key=lambda code: (rows.items[code] != sought, -counts[code]))
    page, paging = paged(codes, stated)
    items = [{"item": rows.items[c], "label": labels.get(rows.items[c]), "count": counts[c]} for c in page]
    return {"items": items, **paging, **span_of(window)}
