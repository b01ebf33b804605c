"""Holds a result to the oracle. The one freedom it has is the last digit of a value that lies on a half."""

from fractions import Fraction
from itertools import combinations

import pytest

from tests.oracle import as_written, ten_digits
from tidemine.queries.run import run_query
from tidemine.queries.scratch import control_for

_HAIR = Fraction(1, 10**12)


def mine_incrementally(snapshot, incremental):
    """Brute force needs a small window, which `snapshot.mine` would always search from scratch."""
    query = snapshot.settings.query
    return run_query(snapshot, query, control_for(query), incremental)


def _rounded(exact, reported):
    """`exact` at ten digits. Where the order of summing can tip it up, it follows what was reported."""
    lower, upper = ten_digits(exact - abs(exact) * _HAIR), ten_digits(exact + abs(exact) * _HAIR)
    return upper if float(upper) == reported else lower


def assert_agrees(result, window, query, patterns=None):
    """`result` is what `query` gives on the oracle's `window`, whose `patterns` may be listed already."""
    if "level" in query:
        window, patterns = window.at_level(query["level"]), None
    if patterns is None:
        patterns = window.patterns(query.get("max_length"), query.get("qrc", 3))
    assert result.transactions == len(window.rows)
    assert result.total == pytest.approx(float(window.total), rel=1e-9)

    compared, threshold = patterns, window.threshold(query)
    if window.is_rounded:
        reported = {(pattern.items, pattern.quantities): pattern.value for pattern in result}
        compared = [
            pattern._replace(value=_rounded(pattern.value, reported.get((pattern.items, pattern.quantities))))
            for pattern in patterns
        ]
        threshold = threshold and _rounded(threshold, result.threshold)
    chosen = window.select(compared, threshold, query)
    most = query.get("max_patterns", 100_000) or None
    kept = chosen[:most]
    assert [tuple(pattern) for pattern in result] == [tuple(p._replace(value=float(p.value))) for p in kept]
    if "min_affinity" in query:
        linked = window.affinities(query["min_affinity"])
        least = [float(min(map(linked.get, combinations(one.items, 2)))) for one in kept]
        assert [pattern.affinity for pattern in result] == pytest.approx(least, rel=2e-9)

    if threshold is None:
        assert result.threshold == (float(kept[-1].value) if kept else None)
    else:
        assert result.threshold == pytest.approx(float(threshold), rel=1e-9)
    is_cut = len(kept) < len(chosen)
    if "min_confidence" in query:
        is_cut |= _assert_rules(result, window.rules(kept, patterns, query), query["min_confidence"], most)
    assert result.cut_by == ("max_patterns" if is_cut else None)


def _assert_rules(result, splits, min_confidence, most):
    """Checks the result's rules, and tells whether `most` had to cut them."""
    least = Fraction(as_written(min_confidence))
    wanted = {rule[:2]: rule for rule in splits if ten_digits(rule.confidence) >= least}
    rules = list(result.rules)
    assert len({rule[:2] for rule in rules}) == len(rules) == min(len(wanted), most or len(wanted))
    for rule in rules:
        assert rule[2:] == pytest.approx([float(number) for number in wanted.pop(rule[:2])[2:]], rel=3e-9)
    place = {pattern.items: position for position, pattern in enumerate(result)}
    ranks = [(-rule.confidence, place[tuple(sorted(rule.antecedent + rule.consequent))]) for rule in rules]
    assert ranks == sorted(ranks)
    assert all(float(left.confidence) <= rules[-1].confidence * (1 + 3e-9) for left in wanted.values())
    return bool(wanted)
