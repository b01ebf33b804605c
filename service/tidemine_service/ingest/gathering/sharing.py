"""Lets the miners that are at one place in a partition gather it once between them.

Each miner commits by itself, so after a crash or a reset they can be at different places, with different
open transactions. Each then has a gatherer of its own, until those agree again.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

from tidemine_service.ingest.gathering.gatherer import Gatherer


class Cursor(Protocol):
    partition: int
    position: int
    gatherer: Gatherer | None


def share_gatherers(cursors: Iterable[Cursor]) -> None:
    together: dict[tuple[int, int], list[Cursor]] = defaultdict(list)
    for cursor in cursors:
        together[cursor.partition, cursor.position].append(cursor)
    for group in together.values():
        gatherers = dict.fromkeys(cursor.gatherer for cursor in group if cursor.gatherer)
        for own in list(gatherers):
            if other := next((g for g in gatherers if g is not own and g.can_stand_for(own)), None):
                del gatherers[own]
                for cursor in group:
                    cursor.gatherer = other if cursor.gatherer is own else cursor.gatherer
