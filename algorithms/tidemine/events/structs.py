"""Builds the type of a producer's JSON object, on which each field is an attribute with its standard name."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec

from tidemine.events.paths import check_paths, tree_of


class Member(NamedTuple):
    """A field to read from a producer's object."""

    paths: tuple[str, ...]
    """The first that has a value counts. With none, the attribute is always None."""
    kind: Any
    required: bool = False
    description: str = ""


class _Leaf(NamedTuple):
    attribute: str
    kind: Any
    required: bool


def choice_names(name: str, paths: tuple[str, ...]) -> list[str]:
    """The attribute that holds the value at each of a member's paths."""
    return [name] if len(paths) == 1 else [f"{name}_choice{position}" for position in range(len(paths))]


def struct_of(title: str, members: Mapping[str, Member]) -> Any:
    check_paths({name: member.paths for name, member in members.items() if member.paths})
    leaves = {}
    for name, member in members.items():
        required = member.required and len(member.paths) == 1
        kind = member.kind if required else member.kind | None
        for path, attribute in zip(member.paths, choice_names(name, member.paths), strict=True):
            leaves[path] = _Leaf(
                attribute, Annotated[kind, msgspec.Meta(description=member.description)], required
            )
    choices = {name: member for name, member in members.items() if len(member.paths) != 1}
    needed = {name: member.paths for name, member in choices.items() if member.required}
    struct = _struct(title, tree_of(leaves), {"__post_init__": _requirer(needed)} if needed else {})
    for name, member in choices.items():
        attributes = choice_names(name, member.paths)
        setattr(struct, name, property(_first_of(attributes)) if attributes else None)
    return struct


def _struct(title: str, tree: dict[str, Any], namespace: dict[str, Any]) -> Any:
    members: list[Any] = []
    getters: dict[str, Callable[[Any], Any]] = {}
    for position, (written, branch) in enumerate(tree.items()):
        if isinstance(branch, dict):
            part, inner = f"part{position}", _struct(f"{title}_{position}", branch, {})
            required = any(leaf.required for leaf in _leaves(branch))
            for leaf in _leaves(branch):
                path = f"{part}.{leaf.attribute}"
                getters[leaf.attribute] = attrgetter(path) if required else _if_there(part, leaf.attribute)
            branch = _Leaf(part, inner if required else inner | None, required)
        default = msgspec.NODEFAULT if branch.required else None
        members.append((branch.attribute, branch.kind, msgspec.field(default=default, name=written)))
    # Events hold no cycles, so the collector need not follow them.
    struct = msgspec.defstruct(
        title, members, namespace=namespace, kw_only=True, frozen=True, gc=False, omit_defaults=True
    )
    for attribute, getter in getters.items():
        setattr(struct, attribute, property(getter))
    return struct


def _leaves(tree: dict[str, Any]) -> list[_Leaf]:
    return [leaf for each in tree.values() for leaf in (_leaves(each) if isinstance(each, dict) else [each])]


def _if_there(part: str, attribute: str) -> Callable[[Any], Any]:
    return lambda struct: getattr(getattr(struct, part), attribute, None)


def _first_of(attributes: list[str]) -> Callable[[Any], Any]:
    choices = attrgetter(*attributes)

    def first(struct: Any) -> Any:
        for value in choices(struct):
            if value is not None and value != "":
                return value
        return None

    return first


def _requirer(needed: Mapping[str, tuple[str, ...]]) -> Callable[[Any], None]:
    def require(struct: Any) -> None:
        for name, paths in needed.items():
            if getattr(struct, name) is None:
                raise ValueError(f"object missing required field {' or '.join(paths)}")

    return require
