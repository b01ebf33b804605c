"""`nbytes` is what the windows really hold, whatever their shape."""

import gc
import tracemalloc

import numpy as np
import pytest

from tidemine import Miner, Transactions

COUNT, AT_ONCE = 6000, 500


def arrival(start, keys, items):
    numbers = np.arange(start, start + AT_ONCE)
    names = sorted({f"item {line * 7 % items}" for line in range(2 * start, 2 * (start + AT_ONCE))})
    return Transactions(
        names,
        np.arange(AT_ONCE + 1) * 2,
        np.arange(2 * AT_ONCE, dtype=np.int32) % np.int32(len(names)),
        times=1.7e9 + numbers,
        keys=np.array([f"store {number % keys}" for number in numbers], object),
        ids=np.array(list(map(str, numbers)), object),
        are_events=True,
    )


@pytest.mark.parametrize(
    ("algorithm", "settings", "keys", "items", "most"),
    [
        ("hui", {}, 1, 50, 130),
        ("hui", {"batch_size": 1}, 1, 50, 450),
        ("ihuqi", {"batch_seconds": 3, "window_batches": 1500}, 1, 50, 250),
        ("hui", {"per_key": True, "window_batches": 2}, COUNT, 50, 800),
        ("hui", {"per_key": True, "batch_seconds": 60, "decay": 0.9}, 2000, 50, 600),
        ("sum", {"per_key": True, "batch_size": 2}, 1000, 50, 600),
        ("hui", {"window_batches": 2}, 1, 10**9, 900),
        ("hui", {}, 1, 10**9, 450),
    ],
)
def test_nbytes_is_near_the_truth_and_small(algorithm, settings, keys, items, most):
    """`most` is in bytes for each transaction that is held."""
    Miner(algorithm, default_price=1, **settings).extend(arrival(0, keys, items))  # Loads the kernels.
    miner = Miner(algorithm, default_price=1, **settings)
    tracemalloc.start()
    try:
        for start in range(0, COUNT, AT_ONCE):
            miner.extend(arrival(start, keys, items))
        counted, transactions, with_miner = (
            miner.nbytes,
            miner.transactions,
            tracemalloc.get_traced_memory()[0],
        )
        del miner
        gc.collect()
        held = with_miner - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / 1.5 < counted < held * 1.5
    assert held < most * transactions
