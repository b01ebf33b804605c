"""The graph of pairs that may be in one pattern. Patterns are its cliques.

Two items may meet if they are neighbours (when the problem lists any) and have no group in common. A
frame's columns already suit its pattern, so a step has only to test them against the items that it adds.
It tests a column when it first meets it, so it costs no more for a window of many items.

Marks hold `search.epoch`, which each step advances, so they never need clearing.
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.memory import ints, longs
from tidemine.search.records import column_at

NO_GROUP = -1


@step
def begin_step(search: Any) -> None:
    search.epoch += 1
    search.added, search.masked = 0, False


@step
def add_item(search: Any, item: int) -> None:
    """Note that this step adds an item to the pattern."""
    if search.neighbours:
        linked, before = longs(search.linked), search.link_mark
        search.link_mark += 1
        for place in range(longs(search.neighbour_offsets)[item], longs(search.neighbour_offsets)[item + 1]):
            other = ints(search.neighbours)[place]
            if not search.added or linked[other] == before:
                linked[other] = before + 1
    if search.groups:
        for place in range(longs(search.group_offsets)[item], longs(search.group_offsets)[item + 1]):
            longs(search.taken_groups)[ints(search.groups)[place]] = search.epoch
    search.added += 1
    search.masked |= search.has_pairs


@step
def may_join(search: Any, item: int) -> bool:
    """May the item be in one pattern with all that this step has added?"""
    if search.neighbours and search.added and longs(search.linked)[item] != search.link_mark:
        return False
    if search.groups:
        for place in range(longs(search.group_offsets)[item], longs(search.group_offsets)[item + 1]):
            if longs(search.taken_groups)[ints(search.groups)[place]] == search.epoch:
                return False
    return True


@step
def is_open(search: Any, parent: Any, index: int) -> bool:
    """May this step tally the parent's column? A verdict is twice the epoch, plus 1 if so."""
    verdicts = longs(search.verdicts)
    if verdicts[index] < 2 * search.epoch:
        item = ints(search.item_of)[column_at(parent.columns, index).code]
        verdicts[index] = 2 * search.epoch + may_join(search, item)
        if search.groups:
            first, stop = longs(search.group_offsets)[item], longs(search.group_offsets)[item + 1]
            ints(search.column_groups)[index] = ints(search.groups)[first] if first < stop else NO_GROUP
    return bool(verdicts[index] & 1)


@step
def shut(search: Any, index: int) -> None:
    """Leave one of the parent's columns out of this step's tallies."""
    longs(search.verdicts)[index], search.masked = 2 * search.epoch, True
