"""The two rounds of a step: who is asked about which nodes, and how the answers add up."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.search.budget import OutOfMemory, OutOfTime
from tidemine.search.joint.levels import Level, Nodes, tree_of
from tidemine.search.joint.request import BOUND, COUNT, SUBTREE_BOUND, Answer, Request
from tidemine.search.top_k import TopK

Ask = Callable[[str, Sequence[Request]], Sequence[Answer]]
"""Runs a round of this name, with one request for each site."""

_MARGIN = 1 - 1e-6
"""Covers the rounding of the shares."""
_LEAST_WEIGHT = 1e-30


def propose(ask: Ask, top_k: TopK, stack: list[Level], columns: Ints) -> tuple[Nodes, Codes, Bools]:
    """Enter these columns of the top level.

    Returns their nodes with the extensions that any site proposes, those extensions' items, and for each
    node the sites that must tally it. A node that a site has alone is finished there, and gets none.
    """
    level = stack[-1]
    nodes, weights = level.children(columns), level.weights[columns]
    tree, first = tree_of(stack, nodes)
    is_alone = np.count_nonzero(weights, axis=1)[:, None] == 1
    jointly, alone = (weights > 0) & ~is_alone, (weights > 0) & is_alone
    shares = _MARGIN * weights / weights.sum(axis=1, keepdims=True, dtype=np.float64)
    targets = list(map(_places, jointly.T))
    requests = [
        Request(tree, top_k.border, first + own, shares[own, site], first + _places(alone[:, site]))
        for site, own in enumerate(targets)
    ]

    # All the nodes' later columns, end to end. A site's positions skip the nodes that it was not asked about.
    starts = offsets_of(level.later(columns))
    is_proposed = np.zeros(starts[-1], np.bool_)
    for own, answer in zip(targets, _answers(ask, top_k, "proposals", requests), strict=True):
        own_starts = offsets_of(np.diff(starts)[own])
        skipped = starts[own] - own_starts[:-1]
        is_proposed[
            answer.positions + skipped[np.searchsorted(own_starts, answer.positions, "right") - 1]
        ] = True
    proposed = np.flatnonzero(is_proposed)
    offsets = np.searchsorted(proposed, starts)
    owners = np.repeat(np.arange(len(columns)), np.diff(offsets))
    steps = proposed - starts[owners] + 1  # How far after its node's own column each lies.
    nodes = replace(nodes, offsets=offsets, columns=(nodes.places[owners] + steps).astype(np.int32))
    return nodes, level.items[columns[owners] + steps], jointly


def tally(ask: Ask, top_k: TopK, stack: list[Level], nodes: Nodes, holders: Bools) -> tuple[Floats, Array]:
    """The tallies of the nodes' columns over all sites, and each site's weight in them (see `Level`)."""
    tree, first = tree_of(stack, nodes)
    targets = [_places(own & (np.diff(nodes.offsets) > 0)) for own in holders.T]
    answers = _answers(ask, top_k, "tallies", [Request(tree, top_k.border, first + own) for own in targets])
    tallies = np.zeros((len(nodes.columns), answers[0].tallies.shape[1]))
    weights = np.zeros((len(nodes.columns), len(answers)), np.float32)
    for site, (own, answer) in enumerate(zip(targets, answers, strict=True)):
        rows = np.asarray(select_rows(nodes.offsets, own)[1])[answer.positions]
        tallies[rows] += answer.tallies
        # A table leaves the bounds of an average open, so counts stand in for them.
        fields = [COUNT] if top_k.problem.scale.averages else [BOUND, SUBTREE_BOUND]
        weights[rows, site] = np.maximum(answer.tallies[:, fields].min(axis=1), _LEAST_WEIGHT)
    return tallies, weights


def _answers(ask: Ask, top_k: TopK, name: str, requests: Sequence[Request]) -> Sequence[Answer]:
    answers = ask(name, requests)
    for answer in answers:
        top_k.add(answer.patterns)
    if cuts := {answer.cut_by for answer in answers} - {None}:
        raise OutOfMemory if "max_megabytes" in cuts else OutOfTime
    return answers


def _places(chosen: Bools) -> Codes:
    return np.flatnonzero(chosen).astype(np.int32)
