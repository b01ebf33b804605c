"""A new measure and a new constraint, each one file and one line, work in every way of mining."""

import pytest

from tests import streams
from tests.agreement import assert_agrees, mine_incrementally
from tests.extensions.capped import CAPPED
from tests.extensions.even_count import EvenCount
from tests.oracle import Oracle
from tidemine import Miner, constraints, measures, mine_sites
from tidemine.queries.incremental import IncrementalMiner


@pytest.fixture(autouse=True)
def registered():
    measures.register(CAPPED)
    constraints.register(EvenCount)
    yield
    del measures.MEASURES["capped"], constraints.CONSTRAINT_SETTINGS["even_count"]
    constraints.CONSTRAINTS.remove(EvenCount)


class CappedOracle(Oracle):
    def _transaction(self, event):
        transaction = super()._transaction(event)
        held = {item: one._replace(value=min(one.value, 5)) for item, one in transaction.holdings.items()}
        return transaction._replace(holdings=held)


def oracle_of(algorithm, **window):
    return (CappedOracle if algorithm == "capped" else Oracle)(algorithm, **window)


def check(result, window, query):
    patterns = [one for one in window.patterns() if not (query.get("even_count") and one.count % 2)]
    assert_agrees(result, window, query, patterns)


cases = pytest.mark.parametrize(
    ("algorithm", "toy"),
    [("capped", {}), ("capped", {"even_count": True}), ("shau", {"even_count": True})],
    ids=["measure", "both", "constraint"],
)


@cases
def test_from_scratch_and_across_sites(client, write_sites, algorithm, toy):
    rng = streams.seeded(algorithm, toy)
    events = streams.dense(rng, 60, streams.returned_lines)
    window, miner = oracle_of(algorithm).extend(events).windows[None], Miner(algorithm)
    miner.extend(events)
    files = write_sites(events[:3], events[3:40], events[40:])
    for query in streams.queries(rng, window, window.patterns()):
        check(miner.mine(**query, **toy), window, query | toy)
        check(mine_sites(files, algorithm, client, **query, **toy), window, query | toy)


@cases
@pytest.mark.parametrize("query", [{"top_k": 8}, {"min_ratio": 0.04}])
def test_incrementally(algorithm, toy, query):
    rng, settings = streams.seeded(algorithm, toy, query), {"batch_size": 5, "window_batches": 20}
    events = streams.sparse(rng, 200, items=12, drift=0.02, style=streams.returned_lines)
    miner, oracle = Miner(algorithm, **settings, **query, **toy), oracle_of(algorithm, **settings)
    incremental = IncrementalMiner(eager=True)
    for start, snapshot in zip(range(0, len(events), 5), miner.play(events), strict=True):
        window = oracle.extend(events[start : start + 5]).windows[None]
        check(mine_incrementally(snapshot, incremental), window, query | toy)
    assert incremental.incremental_answers > 20
