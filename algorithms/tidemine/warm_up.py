"""Compile the kernels, or load them from Numba's cache, before anyone is waiting for them.

`python -m tidemine.warm_up` does it for all of them, as an install or image build should.
"""

import numpy as np

from tidemine.events import decode_events
from tidemine.files.warm_up import warm_up_reading
from tidemine.measures import MEASURES
from tidemine.miner import Miner
from tidemine.output.json import json_patterns
from tidemine.queries.bulk import mine_small_windows
from tidemine.queries.valuing import value_itemsets
from tidemine.settings import ALGORITHMS

_EVENTS = [
    {"id": str(quantity), "timestamp": 0, "items": [{"item": "a", "quantity": quantity, "price": 1}]}
    for quantity in (1, 2)
]


def warm_up(algorithm: str) -> None:
    """Run what a miner of this algorithm can need, from taking events to mining them."""
    query = {"combine": "min", "min_value": 1} if MEASURES[algorithm].has_ranges else {}
    for miner in (Miner(algorithm, batch_size=1), Miner(algorithm, batch_seconds=1)):
        miner.extend(_EVENTS)
        result = miner.mine(None, threads=1, **query)
        value_itemsets(miner.snapshot(), result.itemsets)
        json_patterns(result)
        mine_small_windows([miner.snapshot()], miner.settings.query)
    decode_events([b"{}"])
    _warm_up_changes(algorithm)
    _warm_up_answers(algorithm)


def _warm_up_changes(algorithm: str) -> None:
    """A price that changes and lies on a tie, a revision, many ids, part of a batch, and freed names."""
    miner = Miner(algorithm, catalogue={"a": {"price": 0.00005}})
    miner.update_catalogue({"a": {"price": 1}}, since=1)
    miner.extend([*_EVENTS, _EVENTS[0] | {"items": ["a"]}])
    miner.extend([{"id": number, "items": []} for number in range(1000)])
    part = miner.snapshot().batches[0].part(0, 1)
    part.recoded(part.rows(), np.zeros(1, np.int32))


def _warm_up_answers(algorithm: str) -> None:
    miner = Miner(algorithm, catalogue={item: {"price": 1, "kind": item} for item in "abcd"})
    miner.extend([["a", "b"], ["c", "d"]] * 40)
    miner.bundles(level="kind", threads=1)
    miner.suggest(["a"])


if __name__ == "__main__":
    warm_up_reading()
    for name in ALGORITHMS:
        warm_up(name)
