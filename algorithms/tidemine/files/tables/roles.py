"""Which column of a line table plays which role, going by the columns' names."""

import difflib
import re
from collections.abc import Sequence

from tidemine.errors import InputError, option
from tidemine.files.options import ReadOptions


def _joined(stems: str, endings: str) -> str:
    return " ".join(stem + ending for stem in stems.split() for ending in endings.split())


_NUMBERED = "id no nr num number code ref"
_SALES = "invoice receipt transaction order basket ticket bill sale txn trans cart"
_GOODS = "item product article stock"
_SITES = "store shop branch site outlet sensor device"
_DESCRIPTIONS = f"description desc label {_joined(_GOODS, 'name description desc title')}"

# For each role, its usual names in ranks. A column of the first rank present is chosen; two are a doubt.
_RANKS = {
    "id": [f"{_joined(_SALES, _NUMBERED)} tid", "invoice receipt transaction order basket ticket bill", "id"],
    "item": [
        f"{_joined(_GOODS, _NUMBERED)} sku skuid skucode",
        "barcode ean upc gtin plu",
        "item items product article code",
        _DESCRIPTIONS,
        "name",
    ],
    "quantity": [
        f"quantity qty {_joined('quantity qty units', 'sold ordered')} "
        + _joined("item order line sales transaction", "quantity qty"),
        "units count pieces pcs",
    ],
    "price": [
        "unitprice priceeach priceperunit priceperitem itemprice pricepu",
        "price sellingprice saleprice salesprice retailprice productprice",
        "unitprofit unitmargin",
    ],
    "amount": [
        "linetotal lineamount linevalue lineprice extendedprice extprice itemtotal",
        "amount netamount salesamount salesvalue sales revenue "
        "total totalprice pricetotal totalamount totalsales subtotal",
        "utility",
    ],
    "cost": ["unitcost costeach costperunit costperitem", "costprice itemcost productcost", "cost"],
    "probability": ["probability prob", "confidence likelihood"],
    "time": [
        f"timestamp datetime {_joined(_SALES, 'datetime timestamp')} eventtime",
        f"date {_joined(_SALES + ' sales purchase', 'date')}",
        f"time {_joined(_SALES, 'time')} createdat ts",
    ],
    "key": ["key", _joined(_SITES, _NUMBERED), _SITES, _joined(_SITES, "name")],
    "label": [_DESCRIPTIONS, "item product article name"],
}
ROLES = {role: [frozenset(rank.split()) for rank in ranks] for role, ranks in _RANKS.items()}
_KNOWN = frozenset().union(*(rank for ranks in ROLES.values() for rank in ranks))

# Left unread, a column named like this would change every value without a word.
_SUSPECTS = {"quantity": re.compile("qty|quantit"), "probability": re.compile("probab")}


def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    name = re.sub(
        r"[(\[](?![^)\]]*total)[^)\]]{0,40}[)\]]|[ _](?:usd|eur|gbp)\s*$",
        "",
        name.casefold().replace("#", "no"),
    )
    return "".join(filter(str.isalnum, name))


def is_known(name: str) -> bool:
    return plain(name) in _KNOWN


def choose_columns(names: Sequence[str], options: ReadOptions, roles: Sequence[str]) -> dict[str, list[int]]:
    """The positions of each role's columns, for the roles that have any."""
    chosen = {
        role: [_named(names, name, role) for name in stated]
        for role in roles
        if (stated := options.column(role)) is not None
    }
    recognised = [role for role in roles if role not in chosen]
    # A column may tell receipts apart and still be their time or their key.
    taken = {position for role, positions in chosen.items() if role != "id" for position in positions}
    for role in recognised:
        free = {position: plain(name) for position, name in enumerate(names) if position not in taken}
        chosen[role] = _recognised(role, free, names)
        taken.update(chosen[role])
    free = {position: plain(name) for position, name in enumerate(names) if position not in taken}
    for role in recognised:
        suspects = [
            names[at] for at, name in free.items() if role in _SUSPECTS and _SUSPECTS[role].search(name)
        ]
        if suspects and not chosen[role]:
            raise unclear_role(role, suspects)
    if {"amount", "quantity"} <= set(recognised) and chosen["price"] and not chosen["quantity"]:
        _check_amount(names, chosen["amount"])
    return {role: chosen[role] for role in roles if chosen[role]}


def unclear_role(role: str, candidates: Sequence[str]) -> InputError:
    none = "" if role in ("id", "item") else ", or use " + option(f"{role}_column", "") + " for none"
    return InputError(
        f"cannot tell which column holds the {role}: name it with "
        + option(f"{role}_column")
        + none
        + f". Candidates: {listed(candidates)}"
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:30] if name) + (", ..." if len(names) > 30 else "")


def _named(names: Sequence[str], wanted: str, role: str) -> int:
    for spelling in (str, plain):
        found = [position for position, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named {wanted!r}: rename all but one")
        if found:
            return found[0]
    nearest = difflib.get_close_matches(wanted, names, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"the columns are {listed(names)}"
    raise InputError(f"there is no column {wanted!r} for " + option(f"{role}_column") + f"; {hint}")


def _recognised(role: str, free: dict[int, str], names: Sequence[str]) -> list[int]:
    ranks = [[position for position, name in free.items() if name in rank] for rank in ROLES[role]]
    best = next(filter(None, ranks), [])
    if len(best) > 1 and role != "label":
        raise unclear_role(role, [names[position] for position in best])
    if role == "time" and best is ranks[1] and len(ranks[2]) == 1:
        return best + ranks[2]
    return best[:1]


def _check_amount(names: Sequence[str], positions: list[int]) -> None:
    """Beside a price and no quantity, "amount" is as often the number of units as the line's total."""
    for position in positions:
        if plain(name := names[position]) == "amount":
            raise InputError(
                f"{name!r} may be the quantity or the line's total: "
                "use " + option("quantity_column", name) + " or " + option("amount_column", name)
            )
