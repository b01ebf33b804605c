"""Many small windows mined at once give what each gives by itself."""

import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.oracle import Oracle
from tidemine import Miner
from tidemine.output.json import header_fields
from tidemine.queries.bulk import mine_small_windows
from tidemine.search import bulk
from tidemine.settings import ALGORITHMS


def keyed(rng, keys):
    events = streams.dense(rng, 120) + streams.sparse(rng, 80, items=40)
    return [event | {"key": f"k{int(keys * rng.random() ** 2)}"} for event in rng.sample(events, len(events))]


@pytest.mark.parametrize("seed", streams.seeds(3))
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_window_agrees_with_brute_force(algorithm, seed):
    rng = streams.seeded("bulk", algorithm, seed)
    settings = {"per_key": True, "batch_size": 4, **rng.choice([{}, {"decay": 0.8}, {"window_batches": 3}])}
    events, miner = keyed(rng, 12), Miner(algorithm, **settings)
    miner.extend(events)
    windows = Oracle(algorithm, **settings).extend(events).windows
    patterns = {key: window.patterns() for key, window in windows.items()}
    snapshots, mined = [miner.snapshot(key) for key in windows], 0
    for query in streams.queries(rng, windows["k0"], patterns["k0"]):
        asked = miner.settings.ask(**query)
        for snapshot, result in zip(snapshots, mine_small_windows(snapshots, asked), strict=True):
            if result is not None:
                assert_agrees(result, windows[snapshot.key], query, patterns[snapshot.key])
                assert header_fields(result) == pytest.approx(header_fields(snapshot.mine(asked)))
                mined += 1
    assert (mined > 0) == (algorithm not in ("sum", "ihuqi"))


def test_a_window_that_is_not_small_is_left_out_and_spoils_no_other():
    miner = Miner("shau", per_key=True, default_price=1, min_value=1, max_patterns=0)
    lengths = {"first": 14, "endless": 60, **{f"k{number}": 14 for number in range(6)}, "last": 2}
    for key, length in lengths.items():
        miner.extend([{"key": key, "items": [f"i{number}" for number in range(length)]}])
    results = mine_small_windows([miner.snapshot(key) for key in lengths], miner.settings.query)
    sizes = [None if result is None else len(result) for result in results]
    assert sizes == [None if length == 60 else 2**length - 1 for length in lengths.values()]
    assert sum(filter(None, sizes)) > bulk._PATTERNS
    assert list(results[-2]) == list(miner.mine("k5"))
