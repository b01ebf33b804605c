"""The prefix tree under SHAU and UDS-FIM: transactions share paths, and nodes keep data by batch."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Data = TypeVar("Data")


@dataclass(eq=False, slots=True)
class Node(Generic[Data]):
    item: str
    parent: "Node[Data] | None"
    children: "dict[str, Node[Data]]" = field(default_factory=dict)
    batches: dict[int, Data] = field(default_factory=dict)

    def prefix(self) -> list[str]:
        """The items above this node, from the root down."""
        items, node = [], self.parent
        while node and node.parent:
            items.append(node.item)
            node = node.parent
        return items[::-1]


class PrefixTree(Generic[Data]):
    """A tree as in FP-growth, with a header table that lists each item's nodes."""

    def __init__(self) -> None:
        self.root: Node[Data] = Node("", None)
        self.header: dict[str, list[Node[Data]]] = {}

    def insert(self, items: Iterable[str]) -> list[Node[Data]]:
        """The path that spells the sorted `items`, made where it is missing."""
        path, node = [], self.root
        for item in items:
            if item not in node.children:
                node.children[item] = Node(item, node)
                self.header.setdefault(item, []).append(node.children[item])
            node = node.children[item]
            path.append(node)
        return path

    def bottom_up(self) -> list[tuple[str, list[Node[Data]]]]:
        """The header table from its last item, so that children come before their parents."""
        return sorted(self.header.items(), reverse=True)

    def keep(self, batches: Container[int]) -> None:
        """Forget the other batches, and prune the nodes that served them alone."""
        for item, nodes in self.bottom_up():
            for node in nodes:
                node.batches = {batch: data for batch, data in node.batches.items() if batch in batches}
                if node.parent and not node.batches and not node.children:
                    del node.parent.children[item]
            nodes[:] = [node for node in nodes if node.batches or node.children]
            if not nodes:
                del self.header[item]
