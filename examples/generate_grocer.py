"""Writes generated-grocer.csv.gz and generated-products.csv: two months of an invented grocer's three stores.

Baskets are of very uneven sizes, and most hold staples that have nothing to do with each other. Some hold the
makings of a meal too, and those are the bundles to be found.
"""

import gzip
import random
from datetime import datetime, timedelta
from pathlib import Path

RECEIPTS, DAYS, START = 6000, 61, datetime(2025, 11, 1, 8)
STORES = ("harbour", "market", "station")
# Each category's items with their prices, and the part of a price that is cost.
SHELVES = {
    "dairy": ("milk 1.15, eggs 2.40, butter 2.10, yoghurt 0.85, cheddar 3.60, parmesan 4.60, brie 3.80", 0.8),
    "bakery": ("bread 1.60, croissants 2.60, buns 1.70, bagels 1.90, mince pies 2.50", 0.5),
    "produce": ("bananas 0.95, apples 1.80, onions 0.70, carrots 0.60, potatoes 1.30, lemons 1.10", 0.65),
    "meat and fish": ("chicken 5.20, ham 2.90, burgers 4.75, salmon 6.40", 0.75),
    "pantry": ("rice 1.45, cereal 2.70, beans 0.90, spaghetti 1.55, pasta sauce 2.35, salsa 2.45", 0.6),
    "snacks": ("crisps 1.25, biscuits 1.40, chocolate 1.95, tortilla chips 2.10, crackers 1.65", 0.55),
    "drinks": ("juice 1.90, tea 2.30, cola 1.75, coffee 4.90, red wine 7.25, mulled wine 5.50", 0.7),
    "household": ("kitchen roll 2.20, soap 1.35, bin bags 1.80, nappies 8.50, wipes 1.95", 0.9),
}
PRODUCTS = {
    name: (category, float(price), round(float(price) * cost, 2))
    for category, (items, cost) in SHELVES.items()
    for name, price in (item.rsplit(" ", 1) for item in items.split(", "))
}
# The share of the baskets that hold each, in November and in December.
MEALS = {
    ("nappies", "wipes"): (0.05, 0.05),
    ("spaghetti", "pasta sauce", "parmesan"): (0.07, 0.07),
    ("red wine", "brie", "crackers"): (0.04, 0.04),
    ("tortilla chips", "salsa"): (0.05, 0.05),
    ("salmon", "lemons"): (0.03, 0.03),
    ("burgers", "buns"): (0.06, 0.02),
    ("mulled wine", "mince pies"): (0.005, 0.08),
}
FAVOURITES = {"milk": 14, "bread": 10, "bananas": 9, "eggs": 5, "chicken": 3}
IN_MEALS = {item for meal in MEALS for item in meal}
POPULARITY = [FAVOURITES.get(item, 0.3 if item in IN_MEALS else 2) for item in PRODUCTS]


def basket(chance: random.Random, store: str, is_december: bool) -> list[str]:
    items = chance.choices(list(PRODUCTS), POPULARITY, k=round(1.5 * 16 ** (chance.random() ** 2)))
    for meal, shares in MEALS.items():
        if chance.random() < shares[is_december]:
            items += [item for item in meal if chance.random() < 0.85]
    if store == "station" and chance.random() < 0.15:
        items += ["coffee", "croissants"]
    return list(dict.fromkeys(items))


def sales() -> str:
    chance, rows = random.Random(1), ["receipt,store,time,item,quantity,price"]
    for receipt in range(RECEIPTS):
        day, part = divmod(receipt * DAYS, RECEIPTS)
        time, store = START + timedelta(days=day, hours=12 * part / RECEIPTS), chance.choice(STORES)
        for item in basket(chance, store, time.month == 12):
            quantity = chance.choice((1, 1, 1, 1, 2, 2, 3))
            rows.append(
                f"{receipt + 1},{store},{time:%Y-%m-%d %H:%M},{item},{quantity},{PRODUCTS[item][1]:.2f}"
            )
    return "\n".join(rows) + "\n"


def products() -> str:
    rows = [f"{item},{category},{cost:.2f}\n" for item, (category, _, cost) in PRODUCTS.items()]
    return "item,category,cost\n" + "".join(rows)


if __name__ == "__main__":
    Path(__file__).with_name("generated-grocer.csv.gz").write_bytes(gzip.compress(sales().encode(), mtime=0))
    Path(__file__).with_name("generated-products.csv").write_text(products())
