"""Comparisons, against brute force."""

import json
import math
from fractions import Fraction

import pytest

from tests import streams
from tests.algorithms.test_conformance import every_algorithm, noting
from tests.oracle import Oracle, ten_digits
from tidemine import InputError, Miner, SettingError
from tidemine.output.json import json_chunks
from tidemine.queries import valuing
from tidemine.result import from_json


def selected(side, query):
    patterns, threshold = side.patterns(), side.threshold(query)
    if side.is_rounded:
        patterns = [one._replace(value=ten_digits(one.value)) for one in patterns]
    return {(one.items, one.quantities) for one in side.select(patterns, threshold, query)}


def valued(side, items, ranges):
    combine, total, count = math.prod if side.algorithm == "uds-fim" else sum, Fraction(0), 0
    for weight, one in side.rows:
        held = [one.holdings.get(item) for item in items]
        ends = ranges or [(0, math.inf)] * len(items)
        if all(line and low <= line.quantity <= high for line, (low, high) in zip(held, ends, strict=True)):
            total, count = (
                total + Fraction(weight) * combine(Fraction(line.value) for line in held),
                count + 1,
            )
    return total / (len(items) if side.algorithm == "shau" else 1), count


def assert_compares(result, now, before, query):
    now, before = now.at_level(query.get("level")), before.at_level(query.get("level"))
    rows = [(one.items, one.quantities) for one in result]
    if query.keys() - {"level"}:
        assert sorted(rows) == sorted(selected(now, query) | selected(before, query))
    else:
        items = {(item,) for side in (now, before) for _, one in side.rows for item in one.holdings}
        assert sorted(items for items, _ in rows) == sorted(items)
    assert (result.transactions, result.before.transactions) == (len(now.rows), len(before.rows))
    assert (result.total, result.before.total) == pytest.approx((float(now.total), float(before.total)))
    s = len(now.rows) / (len(now.rows) + len(before.rows))
    for row in result:
        (value, count), (before_value, before_count) = (
            valued(one, row.items, row.quantities) for one in (now, before)
        )
        change = value - before_value * now.total / before.total
        assert (row.count, row.before_count) == (count, before_count)
        assert (row.value, row.before_value) == pytest.approx((value, before_value), rel=2e-9, abs=1e-12)
        assert row.change == pytest.approx(change, abs=1e-8 * float(abs(value) + abs(change) + 1))
        n = count + before_count
        evidence = sum(
            own * math.log(own / (n * part)) for own, part in [(count, s), (before_count, 1 - s)] if own
        )
        assert row.significant == (evidence >= math.log(2 * len(rows) / 0.05))
    ranks = [(-row.change, -row.value, len(row.items), row.items, row.quantities) for row in result]
    assert ranks == sorted(ranks)


def drifting(rng):
    style = rng.choice([streams.plain_lines, streams.returned_lines, streams.messy_lines])
    events = streams.with_bundles(rng, 60, style) + streams.dense(rng, 60, style, longest=3)
    return [
        event | {"timestamp": 1000 + place, "key": "nsw"[place % 3]} for place, event in enumerate(events)
    ]


def some_queries(rng):
    return [{}, {"level": "kind"}, {"top_k": 7}, {"min_ratio": 0.0513, "min_count": 2}, *(
        stated | {"top_k": 5} for stated in rng.sample(list(streams.answer_settings(rng, "ihuqi")), 2)
    )]  # fmt: skip


@every_algorithm
@pytest.mark.parametrize("decay", [1, 0.9])
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_recent_batches_and_a_span_of_time(algorithm, decay, seed):
    rng = streams.seeded("compare", algorithm, decay, seed)
    events, settings = drifting(rng), {"batch_size": 10, "window_batches": 11, "decay": decay}
    settings["catalogue"] = streams.catalogue(rng)
    miner, window = Miner(algorithm, **settings), Oracle(algorithm, **settings).extend(events).windows[None]
    miner.extend(events)

    def between(start, stop):
        side = window.part({})
        for place in range(start, stop):
            side.batches.setdefault(place // 10, []).append(window.batches[place // 10][place % 10])
        side.newest = max(side.batches)
        return side

    for query in some_queries(rng):
        with noting(query=query):
            assert_compares(
                miner.compare(recent_batches=4, **query), between(80, 120), between(10, 80), query
            )
            assert_compares(
                miner.compare(since=1065, until=1102, **query), between(65, 102), between(28, 65), query
            )


@every_algorithm
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_one_key_against_the_others_and_one_miner_against_another(algorithm, seed):
    rng = streams.seeded("keys", algorithm, seed)
    events, settings = drifting(rng), {"catalogue": streams.catalogue(rng)}
    sides = [[event for event in events if (event["key"] == "n") == is_now] for is_now in (True, False)]
    now, before = (Oracle(algorithm, **settings).extend(side).windows[None] for side in sides)
    miners = [
        Miner(algorithm, **settings),
        Miner(algorithm, **settings),
        Miner(algorithm, per_key=True, **settings),
    ]
    for miner, own in zip(miners, [*sides, events], strict=True):
        miner.extend(own)
    for query in some_queries(rng):
        with noting(query=query):
            assert_compares(miners[0].compare(miners[1], **query), now, before, query)
            assert_compares(miners[2].compare(key="n", **query), now, before, query)


def test_other_keys_are_weighted_by_their_own_ages():
    miner = Miner("uds-fim", per_key=True, batch_size=1, decay=0.5)
    miner.extend({"key": key, "items": ["a"]} for key in "nssswn")
    assert miner.compare(key="n")[0].before_value == (1 + 0.5 + 0.25) + 1


def test_a_miner_with_recent_batches_gives_comparisons_which_survive_json():
    miner = Miner("uds-fim", batch_size=40, recent_batches=1)
    miner.extend([["old"]] * 40 + [["new"]] * 40)
    result = from_json(json.loads(b"".join(json_chunks(miner.mine()))))
    assert [(row.items, row.change, row.significant) for row in result] == [
        (("new",), 40, True),
        (("old",), -40, True),
    ]
    assert (result.before.transactions, result.before.last_batch, result.first_batch) == (40, 0, 1)


@pytest.mark.parametrize(
    ("asked", "error", "named"),
    [
        ({}, SettingError, "say what to compare"),
        ({"recent_batches": 2}, InputError, '"before" has no transactions.*spans 2.*recent_batches'),
        ({"since": "1971-01-01"}, InputError, '"now" has no transactions.*run from 1970-01-01'),
        ({"until": 5}, SettingError, "until needs since"),
        ({"since": 5, "until": 5}, SettingError, "later than"),
        ({"since": 5, "recent_batches": 1}, SettingError, "keep one"),
        ({"recent_batches": 1, "min_confidence": 0.5}, SettingError, "min_confidence"),
        ({"key": "north"}, SettingError, "per_key"),
    ],
)
def test_what_cannot_be_compared_is_named(asked, error, named):
    miner = Miner("uds-fim", batch_size=5)
    miner.extend({"timestamp": second, "items": ["a"]} for second in range(10))
    with pytest.raises(error, match=named):
        miner.compare(**asked)


def test_an_unknown_key_is_named_with_those_there_are():
    miner = Miner("uds-fim", per_key=True)
    miner.add({"key": "north", "items": ["a"]})
    with pytest.raises(InputError, match="'nrth' has no window; there are 'north'"):
        miner.compare(key="nrth")


@pytest.mark.parametrize("algorithm", ["hui", "uds-fim", "ihuqi"])
@pytest.mark.parametrize("decay", [1, 0.9])
def test_many_single_items_are_valued_as_few_are(algorithm, decay, monkeypatch):
    miner = Miner(algorithm, batch_size=100, decay=decay)
    miner.extend(streams.sparse(streams.seeded(algorithm), 1500, 3000, style=streams.plain_lines))
    many = miner.compare(recent_batches=5)
    monkeypatch.setattr(
        valuing, "_valued", lambda view, sets: valuing.Valuer(sets, view.multiplies).over(view)
    )
    few = {row.items: row for row in miner.compare(recent_batches=5)}
    assert len(many) == len(few) > 1024
    for row in many:
        other = few[row.items]
        assert (row.count, row.before_count) == (other.count, other.before_count)
        assert (row.value, row.before_value) == pytest.approx((other.value, other.before_value))
