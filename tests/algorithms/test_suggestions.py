"""Suggestions against a plain twin of the model on the oracle's windows, and as a shop would use them."""

import copy
import gc
import pickle
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import streams
from tests.algorithms.test_revisions import columns
from tests.oracle import Oracle
from tidemine import Miner, SettingError, Suggestions
from tidemine.queries import suggesting
from tidemine.queries.suggesting import index

WINDOWS = {
    "landmark": {"batch_size": 50},
    "sliding": {"batch_size": 40, "window_batches": 6},
    "damped": {"batch_size": 20, "decay": 0.9},
    "fading": {"batch_size": 100, "decay": 0.2},
    "timed": {"batch_seconds": 100, "window_batches": 8},
}


def plain_estimates(window, basket):
    """For each item of a transaction of several: its chance, usual chance and gain."""
    uncertain, rows = window.algorithm == "uds-fim", [(float(w), one.holdings) for w, one in window.rows]
    of_class, of_item, together = defaultdict(float), defaultdict(float), defaultdict(float)

    def damping(size):
        return round(4096 * 0.5 ** ((size - 2) / 2)) / 4096

    for weight, held in rows:
        if len(held) > 1:
            size, p = len(held).bit_length(), {i: float(h.value) if uncertain else 1 for i, h in held.items()}
            of_class[size] += weight
            for a in p:
                of_item[a, size] += weight * p[a]
                for b in p:
                    together[a, b] += weight * p[a] * p[b] * damping(size)

    def excess(a, b):
        expected = sum(damping(s) * of_item[a, s] * of_item[b, s] / of_class[s] for s in of_class)
        return (together[a, b] - expected) / (5 + sum(damping(s) * of_item[a, s] for s in of_class))

    estimates, wanted = {}, max(len(basket) + 1, 2).bit_length()
    for b in {item for item, _ in of_item} - set(basket):
        size = min(of_class, key=lambda size: (abs(size - wanted), size))
        usual = of_item[b, size] / of_class[size]
        added = sum(
            excess(a, b) / (1 + 2 * sum(max(excess(c, a), 0) for c in basket if c != a)) for a in basket
        )
        chance = min(max(usual + (added + max([0, *(excess(a, b) for a in basket)])) / 2, 0), 1)
        own = [(weight, float(held[b].value)) for weight, held in rows if b in held]
        worth = 1 if uncertain else sum(w * value for w, value in own) / sum(w for w, _ in own)
        estimates[b] = chance, usual, (chance - usual) * worth
    return estimates


def assert_suggests(snapshot, window, basket, level=None):
    """Returns how many linked items it checked."""
    window = window.at_level(level)
    present = {item for _, one in window.rows for item in one.holdings}
    groups = {item: row[level] for item, row in window.settings["catalogue"].items() if level in row}
    known = sorted({groups.get(item, item) for item in basket} & present)
    estimates, linked = plain_estimates(window, known), window.affinities(1.5)
    reasons = {b: {a for a in known if (min(a, b), max(a, b)) in linked} for b in estimates}
    wanted = {
        "chance": {b for b, (chance, _, _) in estimates.items() if chance > 1e-9},
        "gain": {
            b
            for b, (chance, usual, gain) in estimates.items()
            if reasons[b] and min(gain, chance - usual) > 1e-9
        },
    }
    for by, items in wanted.items():
        found = snapshot.suggest(basket, 100, by, level=level, min_affinity=1.5)
        assert (list(found.basket), {row.item for row in found}) == (known, items)
        for row in found:
            assert row[1:4] == pytest.approx(estimates[row.item], rel=1e-8, abs=1e-8)
            assert set(row.because) == reasons[row.item]
        assert list(found) == sorted(found, key=lambda row: (-getattr(row, by), row.item))
        assert list(snapshot.suggest(basket, 2, by, level=level, min_affinity=1.5)) == found[:2]
    return len(wanted["gain"])


@pytest.mark.parametrize("algorithm", ["hui", "uds-fim", "ihuqi"])
@pytest.mark.parametrize("window", WINDOWS)
def test_suggestions_follow_a_window_with_revisions_forwards_and_back(algorithm, window):
    rng = streams.seeded("suggest", algorithm, window)
    style = streams.likely_lines if algorithm == "uds-fim" else streams.returned_lines
    events = streams.corrected(rng, streams.with_bundles(rng, 500, style))
    settings = WINDOWS[window] | {"catalogue": streams.catalogue(rng)}
    miner, oracle, states, checked = Miner(algorithm, **settings), Oracle(algorithm, **settings), [], 0
    while events:
        size = rng.choice([1, 5, 30, 90])
        miner.extend(columns(events[:size], "timed"))
        oracle.extend(events[:size])
        events, window = events[size:], oracle.windows[None]
        states.append((miner.snapshot(), window.part({n: list(rows) for n, rows in window.batches.items()})))
        for state in (states[-1], rng.choice(states[-3:])):
            basket = rng.sample([*streams.NAMES, "unsold"], rng.choice([0, 1, 1, 2, 4]))
            checked += assert_suggests(*state, basket, rng.choice([None, None, "kind"]))
    assert checked


def test_counts_that_outgrow_their_room_are_forgotten_and_counted_again(monkeypatch):
    monkeypatch.setattr(index, "_PARTNERS_FOR_A_LINE", 0)
    monkeypatch.setattr(index, "_FEWEST_PARTNERS", 1)
    rng = random.Random(1)
    events = streams.sparse(rng, 300, 60, style=streams.plain_lines)
    miner, oracle = Miner("hui"), Oracle("hui", catalogue={}).extend(events)
    miner.extend(events)
    for _ in range(8):
        assert_suggests(miner.snapshot(), oracle.windows[None], [f"i{n}" for n in rng.sample(range(60), 6)])


def grocer(rng, count, partner="sauce"):
    for _ in range(count):
        basket = {f"other {rng.randrange(40)}" for _ in range(rng.randint(1, 6))}
        basket |= {"milk"} if rng.random() < 0.5 else set()
        if rng.random() < 0.1:
            basket |= {"spaghetti", partner} if rng.random() < 0.6 else {"spaghetti"}
        yield sorted(basket)


def test_sauce_is_offered_for_spaghetti_and_milk_is_merely_likely():
    miner = Miner("hui", default_price=1, prices={"sauce": 3}, catalogue={"sauce": {"label": "Pesto"}})
    miner.extend(grocer(random.Random(0), 4000))
    offers = miner.suggest(["spaghetti", "caviar"])
    ((item, chance, usual, gain, because),) = offers
    assert (item, because, offers.unknown) == ("sauce", ("spaghetti",), ("caviar",))
    assert chance == pytest.approx(0.5, abs=0.1)
    assert gain == pytest.approx(3 * (chance - usual))
    assert {row.item for row in miner.suggest("spaghetti", 2, "chance")} == {"sauce", "milk"}
    assert miner.suggest([], 1, "chance")[0].item == "milk"
    assert list(Suggestions.from_dict(offers.to_dict())) == list(offers)
    assert offers.to_dict()["labels"] == {"sauce": "Pesto"}


def test_a_move_of_the_window_costs_only_the_rows_that_moved(monkeypatch):
    rng, miner, added = random.Random(0), Miner("uds-fim", batch_size=100, window_batches=30), []
    append = index.append
    monkeypatch.setattr(index, "append", lambda *given: added.append(len(given[-2])) or append(*given))
    miner.extend(grocer(rng, 3000))
    assert miner.suggest("spaghetti")[0].item == "sauce"
    miner.extend(grocer(rng, 10))
    for _ in range(2):
        miner.suggest("spaghetti")
    assert added == [3000, 10, 100]
    for _ in range(30):
        miner.extend(grocer(rng, 100, "pesto"))
        offers = miner.suggest("spaghetti")
    assert [row.item for row in offers] == ["pesto"]


def test_threads_copies_and_the_order_of_arrival_change_nothing():
    baskets = list(grocer(random.Random(0), 2000))
    miner, backwards = Miner("uds-fim", batch_size=100), Miner("uds-fim")
    snapshots = list(miner.play(baskets))
    backwards.extend(baskets[::-1])

    def ask(source):
        return list(source.suggest(["spaghetti", "other 3"], by="chance"))

    alone = [ask(copy.deepcopy(snapshot)) for snapshot in snapshots]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, snapshots * 3)) == alone * 3
    assert ask(backwards) == ask(pickle.loads(pickle.dumps(miner))) == alone[-1]


def test_keys_have_their_own_and_an_index_goes_with_its_window():
    gc.collect()
    before, miner = len(suggesting._INDEXES), Miner("uds-fim", per_key=True)
    miner.extend({"key": key, "items": ["tea", key]} for key in ("north", "south"))
    assert [row.item for row in miner.suggest("tea", by="chance", key="south")] == ["south"]
    assert not miner.suggest("tea", by="chance", key="east")
    del miner
    gc.collect()
    assert len(suggesting._INDEXES) <= before


def test_a_level_follows_the_catalogue():
    aisles = {"spaghetti": "pasta", "sauce": "jars"} | {f"other {n}": str(n // 2) for n in range(40)}
    miner = Miner("uds-fim", catalogue={item: {"aisle": aisle} for item, aisle in aisles.items()})
    miner.extend(grocer(random.Random(0), 3000))
    assert miner.suggest("spaghetti", level="aisle")[0].item == "jars"
    miner.update_catalogue({"sauce": {"aisle": "tins"}})
    assert miner.suggest("pasta", level="aisle")[0][::4] == ("tins", ("pasta",))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"by": "lift"}, "by must be one of gain, chance"),
        ({"top_k": 0}, "top_k must be at least 1"),
        ({"level": "aisle"}, "needs a catalogue"),
        ({"min_affinity": 0.5}, "min_affinity must be at least 1"),
        ({"items": [["a"]]}, "list of item names"),
        ({"items": range(3000)}, "at most 2,000 items"),
    ],
)
def test_a_bad_question_is_refused(asked, message):
    with pytest.raises(SettingError, match=message):
        Miner("uds-fim").suggest(**{"items": ["a"]} | asked)
