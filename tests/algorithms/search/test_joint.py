"""The joint search of rows at several sites finds what one search of all the rows does."""

from fractions import Fraction
from itertools import pairwise

import pytest

from tests import streams
from tests.algorithms.search.test_constraints import (
    MEASURES,
    listed,
    problem_of,
    random_fields,
    random_rows,
    searched,
)
from tidemine.search.control import Control
from tidemine.search.joint import coordinator, one_row
from tidemine.search.joint.coordinator import find_jointly
from tidemine.search.joint.site import Responder


def jointly(measure, sites, items, threshold=0, limit=None, rounds=None, **fields):
    responders = [Responder(problem_of(measure, rows, items, **fields), limit) for rows in sites]
    outline = problem_of(measure, [dict.fromkeys(range(items), 1)], items, **fields)

    def ask(name, requests):
        if rounds is not None:
            rounds.append(name)
        return [one.answer(request, Control()) for one, request in zip(responders, requests, strict=True)]

    patterns, finished = find_jointly(
        outline, Fraction(threshold), limit, Control(max_seconds=100), len(sites), ask
    )
    assert finished
    return listed(outline, patterns)


@pytest.mark.parametrize("seed", streams.seeds(12))
@pytest.mark.parametrize("measure", MEASURES)
def test_any_split_gives_the_same_patterns(measure, seed, monkeypatch, small_steps):
    rng = streams.seeded("joint", measure, seed)
    monkeypatch.setattr(coordinator, "_FIRST_BATCH", rng.choice([1, 64]))
    monkeypatch.setattr(one_row, "_MANY_COLUMNS", rng.choice([2, 12]))
    rows, items = random_rows(rng, measure)
    rows = sorted(rows, key=len) if rng.random() < 0.5 else rows
    cuts = sorted(
        rng.choice([0, len(rows) - 1, *rng.choices(range(len(rows)), k=3)]) for _ in range(rng.randint(1, 3))
    )
    sites = [rows[start:stop] for start, stop in pairwise([0, *cuts, len(rows)])]
    for fields in ({}, random_fields(rng, items) | {"closed": False}):
        expected = searched(problem_of(measure, rows, items, **fields))
        threshold = rng.choice(expected)[0] if expected else 1
        assert jointly(measure, sites, items, threshold, **fields) == [
            one for one in expected if one[0] >= threshold
        ]
        assert jointly(measure, sites, items, limit=15, **fields) == expected[:15]


@pytest.mark.parametrize("measure", ["utility", "average", "certain"])
@pytest.mark.parametrize("overlap", [0, 300])
def test_long_baskets_take_few_rounds_at_one_site_or_at_both(measure, overlap):
    pairs = [{item: 1, item + 1: 1} for item in range(0, 300, 7)]
    sites = [
        [dict.fromkeys(range(300), 1), *pairs],
        [dict.fromkeys(range(300 - overlap, 600 - overlap), 1), *pairs],
    ]
    rounds = []
    found = jointly(measure, sites, 600, limit=50, rounds=rounds, min_length=3)
    assert found == searched(problem_of(measure, sites[0] + sites[1], 600, min_length=3), limit=50)
    assert len(rounds) < 20
