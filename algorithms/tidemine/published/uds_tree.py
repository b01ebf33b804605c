"""UDS-FIM: the tail-node tree, with lazy decay.

Only the last node of a transaction's path keeps its probabilities, under its batch. A new batch
touches no older data: weights are applied when mining. Items are mined from the last, and each
node then passes what it holds up to its parent.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import ClassVar

from tidemine.constraints.length import Length
from tidemine.published.prefix_tree import Node, PrefixTree
from tidemine.published.structure import Candidate, Line
from tidemine.settings import Query

Entry = tuple[float, dict[str, float]]
"""What a transaction adds to the support of the pattern so far, and its items' probabilities."""
Tree = PrefixTree[list[Entry]]


class UdsTree:
    """UDS-FIM's structure: a prefix tree whose tail nodes hold the transactions' probabilities."""

    lacks: ClassVar[tuple[str, ...]] = ()

    def __init__(self) -> None:
        self.tree = Tree()

    def add(self, batch: int, lines: list[Line]) -> None:
        probabilities = {line.item: line.value for line in lines}
        _append(self.tree, list(probabilities), batch, [(1.0, probabilities)])

    def search(self, threshold: float, weights: Mapping[int, float], query: Query) -> Iterator[Candidate]:
        self.tree.keep(weights)
        stack = [_extensions((), self.tree, weights)]
        while stack:
            for items, paths in stack[-1]:
                supports = [support for _, entries in paths for support, _ in entries]
                yield Candidate(items, sum(supports), len(supports))
                if sum(supports) >= threshold and len(items) != query.constraint(Length).max_length:
                    stack.append(_extensions(items, _prefix_tree(paths, threshold), {0: 1.0}))
                    break
            else:
                stack.pop()


Paths = list[tuple[Node[list[Entry]], list[Entry]]]


def _append(tree: Tree, items: list[str], batch: int, entries: list[Entry]) -> None:
    if items:
        tree.insert(items)[-1].batches.setdefault(batch, []).extend(entries)


def _extensions(
    suffix: tuple[str, ...], tree: Tree, weights: Mapping[int, float]
) -> Iterator[tuple[tuple[str, ...], Paths]]:
    """The suffix with each item of the tree, and the transactions that hold both, node by node."""
    passed_up: dict[Node[list[Entry]] | None, list[Entry]] = defaultdict(list)
    for item, nodes in tree.bottom_up():
        paths: Paths = []
        for node in nodes:
            entries = passed_up.pop(node, [])
            for batch, stored in node.batches.items():
                entries += [(weights[batch] * support, chances) for support, chances in stored]
            paths.append((node, [(support * chances[item], chances) for support, chances in entries]))
            passed_up[node.parent] += entries
        yield (item, *suffix), paths


def _prefix_tree(paths: Paths, threshold: float) -> Tree:
    """The tree of what lies above the paths' nodes, without the items that are not frequent there."""
    base = [(node.prefix(), entries) for node, entries in paths]
    supports: dict[str, float] = defaultdict(float)
    for prefix, entries in base:
        for item in prefix:
            supports[item] += sum(support * chances[item] for support, chances in entries)
    tree = Tree()
    for prefix, entries in base:
        _append(tree, [item for item in prefix if supports[item] >= threshold], 0, entries)
    return tree
