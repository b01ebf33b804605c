"""A grocer's stream of sales, in which one occasion after another comes into season and fades."""

import math
import random
import time
from collections.abc import Iterator
from itertools import accumulate, count, islice
from typing import Any

import orjson

Event = tuple[bytes, bytes]
"""A message's key, which is the store, and its value."""

_STORES = ("harbour", "market", "station")
_STAPLES = {
    "milk": 1.15, "bread": 1.60, "bananas": 0.95, "eggs": 2.40, "apples": 1.80, "butter": 2.10,
    "yoghurt": 0.85, "onions": 0.70, "rice": 1.45, "crisps": 1.25, "carrots": 0.60, "tea": 2.30,
}  # fmt: skip
_OCCASIONS = (
    {"coffee": 4.90, "croissants": 2.60, "jam": 2.75},
    {"strawberries": 3.50, "cream": 1.90, "meringues": 2.80},
    {"burgers": 4.75, "buns": 1.70, "charcoal": 5.50},
    {"pasta": 1.55, "pesto": 2.95, "parmesan": 4.60},
    {"tortillas": 2.10, "avocados": 3.20, "salsa": 2.45},
    {"salmon": 6.40, "lemons": 1.10, "dill": 1.35},
    {"red wine": 7.25, "brie": 3.80, "crackers": 1.65},
    {"cocoa": 3.30, "marshmallows": 1.85, "cookies": 2.50},
)
_PRICES = _STAPLES | {item: price for occasion in _OCCASIONS for item, price in occasion.items()}
_AISLES = {
    "dairy": "milk, eggs, butter, yoghurt, cream, parmesan, brie",
    "bakery": "bread, croissants, meringues, buns, tortillas",
    "fruit and veg": "bananas, apples, onions, carrots, strawberries, avocados, lemons, dill",
    "pantry": "rice, jam, pasta, pesto, salsa",
    "snacks": "crisps, crackers, marshmallows, cookies",
    "drinks": "tea, coffee, red wine, cocoa",
    "meat and fish": "burgers, salmon",
    "garden": "charcoal",
}
CATALOGUE = {item: {"aisle": aisle} for aisle, items in _AISLES.items() for item in items.split(", ")}
_PRODUCTS = list(_PRICES)
_POPULARITY = list(accumulate(1 / rank for rank in range(2, len(_PRODUCTS) + 2)))

SEASON_SALES = 8000
_SALES_PER_FAULT = 15_000


def _demand(seasons: float) -> list[float]:
    """Each occasion's weight, which peaks once in every round of the seasons."""
    turn = 2 * math.pi / len(_OCCASIONS)
    return [math.exp(2.5 * math.cos(turn * (seasons - place))) for place in range(len(_OCCASIONS))]


def _basket(chance: random.Random, seasons: float) -> list[dict[str, Any]]:
    items = chance.choices(_PRODUCTS, cum_weights=_POPULARITY, k=chance.randint(1, 4))
    if chance.random() < 0.6:
        (occasion,) = chance.choices(_OCCASIONS, _demand(seasons))
        items += [item for item in occasion if chance.random() < 0.8]
    return [
        {"item": item, "quantity": chance.choice((1, 1, 1, 2, 2, 3)), "price": _PRICES[item]}
        for item in items
    ]


def sales(seed: int = 0) -> Iterator[Event]:
    """Endless events. Now and then a till sends a faulty one, so that there are rejections to see."""
    chance, run = random.Random(seed), time.time_ns()
    for number in count(1):
        store = chance.randrange(len(_STORES))
        lines = _basket(chance, number / SEASON_SALES + store / len(_STORES))
        if number % _SALES_PER_FAULT == 0:
            lines[0]["quantity"] = "a few"
        yield _STORES[store].encode(), orjson.dumps({"id": f"{run:x}-{number}", "items": lines})


def paced(events: Iterator[Event], rate: float, seconds: float) -> Iterator[list[Event]]:
    """The events in small chunks as they fall due: `rate` times `seconds` in all, or no end for 0 seconds."""
    start, sent = time.monotonic(), 0
    total = round(rate * seconds) if seconds else math.inf
    while sent < total:
        time.sleep(0.05)
        due = int(min(rate * (time.monotonic() - start), sent + max(rate, 1), total))
        yield list(islice(events, due - sent))
        sent = due
