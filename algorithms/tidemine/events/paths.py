"""Paths into a JSON object, such as `order.lines`."""

from collections.abc import Mapping
from typing import Any

from tidemine.errors import SettingError


def is_path(path: object) -> bool:
    return isinstance(path, str) and all(
        step and step.isprintable() and not {'"', "\\"} & set(step) for step in path.split(".")
    )


def check_paths(paths: Mapping[str, tuple[str, ...]]) -> None:
    """Raises SettingError unless these fields of one object can all be there together."""
    taken: list[str] = []
    for name, own in paths.items():
        for path in own or [""]:
            if not is_path(path):
                raise SettingError(f"{name} cannot be mapped to {path!r}: write a path like order.lines")
            if any(f"{path}.".startswith(other) or other.startswith(f"{path}.") for other in taken):
                raise SettingError(
                    f"{name} is mapped to {path!r}, which another field uses: map that one elsewhere"
                )
            taken.append(f"{path}.")


def value_at(document: Any, path: str) -> Any:
    """None where the path leads nowhere."""
    for step in path.split("."):
        document = document.get(step) if type(document) is dict else None
    return document


def put_at(document: dict[str, Any], path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for step in parents:
        document = document.setdefault(step, {})
    document[last] = value


def tree_of(leaves: Mapping[str, Any]) -> dict[str, Any]:
    """Nested dicts, from each leaf's path."""
    tree: dict[str, Any] = {}
    for path, leaf in leaves.items():
        put_at(tree, path, leaf)
    return tree
