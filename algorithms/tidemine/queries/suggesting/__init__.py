"""What to offer with a basket.

`counts` holds what was bought together, and `index` keeps that current as the window moves. `excesses` and
`chances` are the model.
"""

import threading
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from tidemine.constraints.affinity import Affinity
from tidemine.constraints.constraint import column_of
from tidemine.errors import SettingError
from tidemine.model.catalogue import item_name
from tidemine.model.setting import checked
from tidemine.model.suggestion_data import Suggestion
from tidemine.queries.suggesting.chances import Estimates
from tidemine.queries.suggesting.index import PartnerIndex
from tidemine.settings import SETTINGS, bundle_settings
from tidemine.suggestions import Suggestions
from tidemine.windows.data import WindowData, WindowId

MOST_ITEMS = 2000
"""In a basket, and in an answer."""
_TOP_K = {"kind": int, "least": 1, "most": MOST_ITEMS}
_BY = {"kind": str, "choices": ("gain", "chance")}
_BUNDLE_AFFINITY = bundle_settings({})["min_affinity"]

# An entry goes with the window and its last snapshot, since an index holds batches but never the id.
_INDEXES: WeakKeyDictionary[WindowId, dict[str | None, PartnerIndex]] = WeakKeyDictionary()
_FILING = threading.Lock()


def suggest(
    window: WindowData, items: Any, top_k: int, by: str, level: str | None, min_affinity: float | None
) -> Suggestions:
    """The miner's own `level` and `min_affinity` stand for those that are None."""
    top_k, by, query = checked("top_k", top_k, _TOP_K), checked("by", by, _BY), window.settings.query
    if min_affinity is None:
        min_affinity = query.constraint(Affinity).min_affinity or _BUNDLE_AFFINITY
    min_affinity = checked("min_affinity", min_affinity, SETTINGS["min_affinity"].metadata)
    level = query.level if level is None else checked("level", level, SETTINGS["level"].metadata)
    groups = {} if level is None else column_of(window.catalogue, "level", level)
    names = {name: groups.get(name, name) for name in _names_of(items)}
    index = _index_of(window, level)
    with index.lock:
        index.follow(window, groups)
        basket = tuple(sorted(filter(index.holds, set(names.values()))))
        rows = _best(index.estimate(basket, by == "gain", top_k, min_affinity), index.items, basket, top_k)
    return Suggestions(
        window.settings.algorithm,
        rows,
        basket,
        unknown=tuple(name for name, group in names.items() if group not in basket),
        by=by,
        level=level,
        key=window.key,
        transactions=window.transactions,
        labels=window.labels if level is None else {},  # A group may have the name of an item.
    )


def _names_of(items: Any) -> list[str]:
    names = list(items) if isinstance(items, Iterable) and not isinstance(items, str | bytes) else [items]
    if len(names) > MOST_ITEMS:
        raise SettingError(f"a basket to suggest for holds at most {MOST_ITEMS:,} items, not {len(names):,}")
    for name in names:
        if not isinstance(name, str) and (isinstance(name, bool) or not hasattr(name, "__index__")):
            raise SettingError(f"a basket to suggest for is a list of item names, and {name!r:.60} is none")
    return list(map(item_name, names))


def _index_of(window: WindowData, level: str | None) -> PartnerIndex:
    with _FILING:
        by_level = _INDEXES.setdefault(window.window_id, {})
        return by_level.get(level) or by_level.setdefault(level, PartnerIndex(level))


def _best(found: Estimates, items: list[str], basket: tuple[str, ...], top_k: int) -> list[Suggestion]:
    """Ties go by name, so the answer does not depend on the order in which items were first seen."""
    best = sorted(found.best.tolist(), key=lambda row: (-row[0], items[int(row[1])]))[:top_k]
    reasons: dict[float, list[str]] = {}
    for code, place, _ in sorted(found.links.tolist(), key=lambda link: (-link[2], link[1])):
        reasons.setdefault(code, []).append(basket[int(place)])
    return [
        Suggestion(items[int(code)], chance, usual, gain, tuple(reasons.get(code, ())))
        for _, code, chance, usual, gain in best
    ]
