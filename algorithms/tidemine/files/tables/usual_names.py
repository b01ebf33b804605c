"""The names that tills and web shops give to the columns of a line table."""

import re
from collections.abc import Sequence


def _joined(stems: str, endings: str) -> str:
    return " ".join(stem + ending for stem in stems.split() for ending in endings.split())


_NUMBERED = "id no nr num number code ref"
_SALES = "invoice receipt transaction order basket ticket bill sale txn trans cart"
_GOODS = "item product article stock"
_SITES = "store shop branch site outlet sensor device"
_DESCRIPTIONS = f"description desc label {_joined(_GOODS, 'name description desc title')}"

# For each role, its usual names in ranks. A column of the first rank present is chosen.
_RANKS = {
    "id": [
        "#order",  # Only `_EXPORTS` gives this name.
        f"{_joined(_SALES, _NUMBERED)} tid",
        "invoice receipt transaction order basket ticket bill",
        "id",
        _joined("check", _NUMBERED),
    ],
    "item": [
        f"{_joined(_GOODS, _NUMBERED)} sku skuid skucode itemsku productsku",
        "barcode ean upc gtin plu",
        "item items product article code",
        _DESCRIPTIONS,
        "menuitem products",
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
        "netsales",
        "grosssales",
    ],
    "cost": ["unitcost costeach costperunit costperitem", "costprice itemcost productcost", "cost"],
    "probability": ["probability prob", "confidence likelihood"],
    "time": [
        f"timestamp datetime {_joined(_SALES, 'datetime timestamp')} eventtime",
        f"date {_joined(_SALES + ' sales purchase', 'date')}",
        f"time {_joined(_SALES, 'time')} createdat ts",
    ],
    "key": ["key", _joined(_SITES, _NUMBERED), _SITES, _joined(_SITES, "name")],
    "void": ["void voided isvoid isvoided"],
    "label": [_DESCRIPTIONS, "item product article menuitem name"],
}
ROLES = {role: [frozenset(rank.split()) for rank in ranks] for role, ranks in _RANKS.items()}
CUSTOMERS = frozenset(_joined("member customer client user household card", _NUMBERED).split()) | {
    "member",
    "customer",
}
_KNOWN = frozenset().union(*(rank for ranks in ROLES.values() for rank in ranks))

# Exports that give usual names another meaning, each known by a column of its own.
_EXPORTS = {
    # Shopify: Name is the order's, and so are the totals.
    "lineitemname": {"name": "#order", "total": "", "subtotal": ""},
    # Toast: these prices are for the whole line.
    "menuitem": {"netprice": "netsales", "grossprice": "grosssales"},
}
TOTAL = re.compile(r"(?:grand |sub ?-?)?totals?:?|sum|all", re.IGNORECASE)
"""What spreadsheets and pivots call a row or column of sums."""
_UNIT = re.compile(r"[(\[](?![^)\]]*total)[^)\]]{0,40}[)\]]|[ _](?:usd|eur|gbp)\s*$")


def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name.casefold().replace("#", "no"))))


def _usual(plain_name: str) -> str:
    return plain_name.removeprefix("line") if plain_name.startswith("lineitem") else plain_name


def is_known(name: str) -> bool:
    return _usual(plain(name)) in _KNOWN


def meanings(names: Sequence[str]) -> list[str]:
    """A header's names as `ROLES` spells them, allowing for the exports in `_EXPORTS`."""
    plains = list(map(plain, names))
    renamed = {old: new for mark in _EXPORTS.keys() & set(plains) for old, new in _EXPORTS[mark].items()}
    return [renamed.get(name, _usual(name)) for name in plains]


def fits(role: str, meaning: str) -> bool:
    return any(meaning in rank for rank in ROLES[role])
