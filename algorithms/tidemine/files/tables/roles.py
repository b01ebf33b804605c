"""Which column plays which role: the one that the user names, or else the best usual name that is filled."""

import difflib
import re
from collections.abc import Iterable, Sequence

from tidemine.errors import InputError, Message, option
from tidemine.files.options import ReadOptions
from tidemine.files.tables.table import Table, listed, text_of
from tidemine.files.tables.usual_names import ROLES, meanings, plain

Chosen = dict[str, list[int]]
"""The positions of each role's columns, for the roles that have any."""

# Left unread, a column named like this would change every value without a word.
_SUSPECTS = {"quantity": re.compile("qty|quantit"), "probability": re.compile("probab")}
# A column may tell receipts apart and still be their time or their key.
_MAY_SHARE = ({"id", "time"}, {"id", "key"}, {"item", "label"})


def assign_roles(table: Table, options: ReadOptions, roles: Sequence[str]) -> Chosen:
    chosen = named_roles(table, options, roles)
    names = dict(enumerate(meanings(table.names)))
    open_roles = [role for role in roles if role not in chosen]
    # Text is parsed once for each call, so ask at once for all that will most likely be used.
    likely = [at for role in open_roles for at in next(filter(None, _ranked(role, names)), [])]
    table.columns([*likely, *positions_of(chosen)])
    for role in open_roles:
        shares = {other for other in chosen if {role, other} in _MAY_SHARE[:2] and other == "id"}
        taken = {at for other in chosen.keys() - shares for at in chosen[other]}
        chosen[role] = _recognised(table, role, {at: name for at, name in names.items() if at not in taken})
    for role in _SUSPECTS.keys() & open_roles:
        unused = sorted(names.keys() - positions_of(chosen))
        suspects = [] if chosen[role] else [at for at in unused if _SUSPECTS[role].search(names[at])]
        if suspects := _filled(table, suspects):
            raise unclear_role(table, role, suspects)
    return {role: chosen[role] for role in roles if chosen[role]}


def named_roles(table: Table, options: ReadOptions, roles: Sequence[str]) -> Chosen:
    """The roles that the user has settled; one that they ruled out has no positions."""
    chosen = {
        role: [_named(table, name, role) for name in stated]
        for role in roles
        if (stated := options.column(role)) is not None
    }
    for role, positions in chosen.items():
        for other in chosen.keys() - {role}:
            if (both := set(positions) & set(chosen[other])) and {role, other} not in _MAY_SHARE:
                raise table.error(f"{table.names[both.pop()]} cannot be both the {role} and the {other}")
    return chosen


def positions_of(chosen: Chosen) -> set[int]:
    return {at for positions in chosen.values() for at in positions}


def unclear_role(table: Table, role: str, candidates: Iterable[int]) -> InputError:
    none = "" if role in ("id", "item") else ", or use " + option(f"{role}_column", "") + " for none"
    template = "cannot tell which column holds the {}: name it with {}{}. Candidates: {}"
    names = listed([table.names[at] for at in candidates])
    return table.error(Message.of(template, role, option(f"{role}_column"), none, names))


def described(table: Table, chosen: Chosen) -> str:
    told = (f"{role} = {' + '.join(table.names[at] for at in chosen[role])}" for role in chosen)
    used = positions_of(chosen)
    unused = [name for at, name in enumerate(table.names) if name and at not in used]
    return f"{table.source}: columns {', '.join(told)}" + (f"; not used: {listed(unused)}" if unused else "")


def _named(table: Table, wanted: str, role: str) -> int:
    for spelling in (str, plain):
        found = [at for at, name in enumerate(table.names) if spelling(name) == spelling(wanted)]
        if len(found) > 1:
            raise table.error(f"{len(found)} columns are named {wanted!r}: rename all but one")
        if found:
            return found[0]
    nearest = difflib.get_close_matches(wanted, table.names, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"the columns are {listed(table.names)}"
    if wanted.isdecimal() and table.header.row >= 0 and not table.has_schema:
        hint = option("header", False) + " numbers the columns of a table that has no header"
    raise table.error(f"there is no column {wanted!r} for " + option(f"{role}_column") + "; " + hint)


def _ranked(role: str, names: dict[int, str]) -> list[list[int]]:
    return [[at for at, name in names.items() if name in rank] for rank in ROLES[role]]


def _filled(table: Table, positions: list[int]) -> list[int]:
    """Those that hold anything. In a table with no rows, all do."""
    pairs = zip(positions, table.columns(positions), strict=True)
    return [at for at, column in pairs if any(map(text_of, column.cells)) or not table.sample]


def _recognised(table: Table, role: str, free: dict[int, str]) -> list[int]:
    ranks = _ranked(role, free)
    for rank, positions in enumerate(ranks):
        best = _filled(table, positions)
        if len(best) > 1 and role in ("id", "item"):
            best = _most_exact(table, best, free)
        if len(best) > 1 and role not in ("label", "cost"):
            raise unclear_role(table, role, best)
        if best and role == "time" and rank == 1 and len(clock := _filled(table, ranks[2])) == 1:
            return best + clock
        if best:
            return best[:1]
    return []


def _most_exact(table: Table, positions: list[int], names: dict[int, str]) -> list[int]:
    """Of columns that fit equally, those with the fewest gaps; then an order's id before its number."""
    gaps = [int(column.is_empty().sum()) for column in table.columns(positions)]
    positions = [at for at, count in zip(positions, gaps, strict=True) if count == min(gaps)]
    for at in positions:
        stem = names[at].removesuffix("id")
        if stem != names[at] and all(names[other].startswith(stem) for other in positions):
            return [other for other in positions if names[other] == names[at]]
    return positions
