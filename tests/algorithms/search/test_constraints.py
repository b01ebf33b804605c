"""The pair graph, closed patterns and barred items, alone and together, against brute force."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from math import prod

import numpy as np
import pytest

from tests import streams
from tidemine.common.arrays import offsets_of
from tidemine.model.scale import Scale
from tidemine.search.control import Control
from tidemine.search.driver import find_patterns
from tidemine.search.problem import Lists, Problem
from tidemine.search.quantities import spelled_out, with_ranges

MEASURES = ("utility", "average", "support", "certain")


def lists(members):
    codes = np.array([code for each in members for code in each], np.int32)
    return Lists(offsets_of(np.array([len(each) for each in members], np.int64)), codes)


def problem_of(measure, rows, items, **fields):
    """`rows` map item codes to values."""
    multiplies = measure in ("support", "certain")
    offsets, columns = lists(rows)
    return Problem(
        offsets=offsets.astype(np.int32),
        columns=columns,
        values=np.array([value for row in rows for value in row.values()], float),
        bases=np.full(len(rows), float(multiplies)),
        items=[f"{code:05}" for code in range(items)],
        item_of=np.arange(items, dtype=np.int32),
        scale=Scale(1, averages=measure == "average", exact=not multiplies),
        multiplies=multiplies,
        **fields,
    )


def random_rows(rng, measure):
    """A few common items that imply each other, and at times more rare ones than a table has bits for."""
    choices = {"support": [0.5, 1, 1], "certain": [1]}.get(measure) or rng.choice(
        [[1], [1, 2, 9], [-4, 0, 1, 5]]
    )
    rare = rng.choice([0, 0, 30, 2000])
    shapes = [rng.sample(range(10), rng.randint(0, 7)) for _ in range(rng.choice([2, 6, 40]))]
    always = rng.sample(range(10), rng.choice([0, 0, 1, 2]))
    rows = []
    for _ in range(rng.choice([1, 5, 40, 330 if rare > 30 else 130])):
        held = {*always, *(item for item in rng.choice(shapes) if rng.random() < 0.9)}
        if rare:
            held = {*list(held)[:5], *rng.sample(range(10, 10 + rare), 2)}
        rows.append({item: rng.choice(choices) for item in rng.sample(sorted(held), len(held))})
    return rows, 10 + rare


def random_fields(rng, items):
    fields = {
        "closed": rng.random() < 0.6,
        "min_count": rng.choice([1, 1, 3]),
        "min_length": rng.choice([1, 2, 3]),
    }
    if rng.random() < 0.4:
        linked = [set() for _ in range(items)]
        for one, other in combinations(range(min(items, 25)), 2):
            if rng.random() < 0.75:
                linked[one].add(other), linked[other].add(one)
        fields["neighbours"] = lists(linked)
    if rng.random() < 0.4:
        fields["groups"] = lists([rng.sample(range(9), rng.choice([0, 1, 1, 2])) for _ in range(items)])
    if rng.random() < 0.3:
        fields["barred"] = np.array([rng.random() < 0.15 for _ in range(items)])
    if rng.random() < 0.3:
        fields["max_length"] = rng.randint(3, 5)
    if rng.random() < 0.25:
        fields["required"] = tuple(rng.sample(range(-1, 10), rng.randint(1, 2)))
    return fields


def is_allowed(problem, pattern):
    def members(of, item):
        return set(of.codes[of.offsets[item] : of.offsets[item + 1]].tolist())

    for one, other in combinations(pattern, 2):
        if problem.neighbours and other not in members(problem.neighbours, one):
            return False
        if problem.groups and members(problem.groups, one) & members(problem.groups, other):
            return False
    return problem.barred is None or not problem.barred[list(pattern)].any()


def holders_of(rows):
    holders = {}
    for row in rows:
        for length in range(1, len(row) + 1):
            for pattern in combinations(sorted(row), length):
                holders.setdefault(pattern, []).append(row)
    return holders


def brute_force(problem, holders):
    """(value, pattern, count), in order."""
    found, combine = [], prod if problem.multiplies else sum
    for pattern, rows in holders.items():
        if not problem.min_length <= len(pattern) <= (problem.max_length or 99):
            continue
        if len(rows) < problem.min_count or not set(problem.required) <= set(pattern):
            continue
        if problem.closed and set(rows[0]).intersection(*rows) != set(pattern):
            continue
        value = Fraction(sum(combine(row[item] for item in pattern) for row in rows))
        if value > 0 and is_allowed(problem, pattern):
            found.append((value / (len(pattern) if problem.scale.averages else 1), pattern, len(rows)))
    return sorted(found, key=lambda each: (-each[0], len(each[1]), each[1]))


def searched(problem, threshold=0, limit=None, **control):
    patterns, finished = find_patterns(problem, Fraction(threshold), limit, Control(**control))
    assert finished
    return listed(problem, patterns)


def listed(problem, patterns):
    return [
        (problem.scale.value(total, len(codes)), tuple(codes.tolist()), count)
        for total, codes, count in zip(
            patterns.sums, np.split(patterns.codes, patterns.offsets[1:-1]), patterns.counts, strict=False
        )
    ]


@pytest.mark.parametrize("seed", streams.seeds(25))
@pytest.mark.parametrize("measure", MEASURES)
def test_constraints_agree_with_brute_force(measure, seed, small_steps):
    rng = streams.seeded("constraints", measure, seed)
    rows, items = random_rows(rng, measure)
    holders = holders_of(rows)
    for _ in range(4):
        problem = problem_of(measure, rows, items, **random_fields(rng, items))
        expected = brute_force(problem, holders)
        assert searched(problem) == expected
        for limit in (3, 20):
            assert searched(problem, limit=limit, threads=rng.choice([1, 3])) == expected[:limit]
        threshold = rng.choice(expected)[0] if expected else 1
        parts = [found for part in range(2) for found in searched(problem, threshold, part=(part, 2))]
        assert sorted(parts) == sorted(each for each in expected if each[0] >= threshold)


@pytest.mark.parametrize("seed", streams.seeds(8))
def test_the_pair_graph_only_filters_quantity_ranges(seed):
    rng = streams.seeded("ranges", seed)
    rows = [dict.fromkeys(rng.sample(range(10), rng.randint(1, 5)), 1) for _ in range(40)]
    plain = problem_of("utility", rows, 10)
    quantities = np.array([rng.randint(1, 4) for _ in plain.columns])
    plain = with_ranges(replace(plain, values=quantities * 1.0), quantities, 3, narrowest=rng.random() < 0.5)
    fields = random_fields(rng, 10) | {"groups": lists([[item % 7] for item in range(10)])}
    limited = replace(plain, **{name: fields.get(name) for name in ("neighbours", "groups", "barred")})
    everything = searched(plain, 6)
    expected = [each for each in everything if is_allowed(limited, spelled_out(plain, np.array(each[1]))[0])]
    assert 0 < len(expected) < len(everything)
    assert searched(limited, 6) == expected


@pytest.mark.parametrize("measure", MEASURES)
def test_one_long_basket_is_one_closed_pattern(measure):
    rows = [dict.fromkeys(range(3000), 1), {0: 1, 1: 1}, {3000: 1}]
    found = searched(problem_of(measure, rows, 3001, closed=True), max_seconds=30)
    assert sorted(len(pattern) for _, pattern, _ in found) == [1, 2, 3000]


def test_groups_bound_the_search_of_a_long_basket():
    """There are 11^20 patterns. The best takes the dearest item of each group."""
    rows = [{item: 1 + item for item in range(200)}]
    groups = lists([[item % 20] for item in range(200)])
    found = searched(problem_of("utility", rows, 200, groups=groups), limit=10, max_seconds=30)
    assert found[0][1] == tuple(range(180, 200))
