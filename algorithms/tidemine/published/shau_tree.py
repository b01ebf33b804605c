"""SHAU: the SHAU-Tree, with a batch list in each node, and the RUG strategy.

An average is at most its largest term, so a transaction's largest utility bounds the average of any
pattern in it. Patterns grow from an item towards the root, so RUG gives a node only the largest
utility on the path down to it. Pattern growth finds candidates, and the transactions then value them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import ClassVar

from tidemine.constraints.length import Length
from tidemine.published.prefix_tree import Node, PrefixTree
from tidemine.published.structure import Candidate, Line
from tidemine.settings import Query


class ShauTree:
    """SHAU's structure: a tree of upper bounds by batch, and the transactions that value its candidates."""

    lacks: ClassVar[tuple[str, ...]] = ("decay",)

    def __init__(self) -> None:
        self.tree: PrefixTree[float] = PrefixTree()
        self.transactions: dict[int, list[list[Line]]] = {}

    def add(self, batch: int, lines: list[Line]) -> None:
        self.transactions.setdefault(batch, []).append(lines)
        largest: float = 0
        for node, line in zip(self.tree.insert(line.item for line in lines), lines, strict=True):
            largest = max(largest, line.value)
            node.batches[batch] = node.batches.get(batch, 0) + largest

    def search(self, threshold: float, weights: Mapping[int, float], query: Query) -> Iterator[Candidate]:
        self.tree.keep(weights)
        self.transactions = {batch: held for batch, held in self.transactions.items() if batch in weights}
        utilities: dict[str, dict[int, float]] = defaultdict(dict)
        for tid, lines in enumerate(chain.from_iterable(self.transactions.values())):
            for line in lines:
                utilities[line.item][tid] = line.value
        for items in _grow(self.tree, threshold, query.constraint(Length).max_length):
            columns = sorted((utilities[item] for item in items), key=len)
            tids = set(columns[0])
            for column in columns[1:]:
                tids = column.keys() & tids
            yield Candidate(items, sum(column[tid] for column in columns for tid in tids), len(tids))


def _grow(tree: PrefixTree[float], threshold: float, max_length: int | None) -> Iterator[tuple[str, ...]]:
    """The patterns whose upper bound reaches the threshold."""
    stack: list[tuple[tuple[str, ...], list[Node[float]]]]
    stack = [((item,), nodes) for item, nodes in tree.bottom_up()]
    while stack:
        items, nodes = stack.pop()
        if sum(map(_bound, nodes)) >= threshold:
            yield items
            if len(items) != max_length:
                header = _conditional_tree(nodes, threshold).bottom_up()
                stack += [((item, *items), nodes) for item, nodes in header]


def _bound(node: Node[float]) -> float:
    return sum(node.batches.values())


def _conditional_tree(nodes: list[Node[float]], threshold: float) -> PrefixTree[float]:
    base = [(node.prefix(), _bound(node)) for node in nodes]
    bounds: dict[str, float] = defaultdict(int)
    for prefix, bound in base:
        for item in prefix:
            bounds[item] += bound
    tree: PrefixTree[float] = PrefixTree()
    for prefix, bound in base:
        for node in tree.insert(item for item in prefix if bounds[item] >= threshold):
            node.batches[0] = _bound(node) + bound
    return tree
