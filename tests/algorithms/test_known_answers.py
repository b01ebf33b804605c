"""Small cases whose answers can be checked by eye. The miner and the oracle must both give them."""

import pytest

from tests.agreement import assert_agrees
from tests.oracle import Oracle
from tidemine import Miner
from tidemine.errors import TidemineError
from tidemine.settings import QUERY_SETTINGS

PRICES = {"A": 6, "B": 10, "C": 4, "D": 7, "E": 5}


def baskets(text, *fields):
    """Events from "a:2:5 b:1:3, c:1:1": commas part the baskets, and colons an item from its fields."""

    def line(word):
        item, *numbers = word.split(":")
        return {"item": item, **dict(zip(fields, map(float, numbers), strict=False))}

    return [{"items": [line(word) for word in basket.split()]} for basket in text.split(",")]


def priced(text):
    return baskets(text, "price", "quantity")


def likely(text):
    return baskets(text, "probability")


EIGHT = baskets("B:3 C:2 D:3, A:3 D:2 E:2, B:3 E:2, A B C, A:2 B:3 D:5, A:3 B:4, E, B:2 D:2", "quantity")
RANGES = priced("a:10:1, a:10:2, a:10:3, a:10:5")
SLIDING = {"batch_size": 2, "window_batches": 2, "min_value": 1}
FORTY = [f"i{number:02}" for number in range(40)]

# name: algorithm, settings, events, total, each pattern as "items value count [ranges]"
CASES = {
    "eight baskets, average": (
        "shau",
        {"min_ratio": 0.2, "prices": PRICES},
        EIGHT,
        335,
        "B 160 6, D 84 4, B+D 75 3",
    ),
    "eight baskets, utility": (
        "hui",
        {"min_ratio": 0.25, "prices": PRICES},
        EIGHT,
        335,
        "B 160 6, B+D 150 3, A+B 116 3, D 84 4",
    ),
    "an open batch evicts": ("shau", SLIDING, priced("a:1, b:1, c:1, d:1, e:1"), 3, "c 1 1, d 1 1, e 1 1"),
    "a full batch does not": ("shau", SLIDING, priced("a:1, b:1, c:1, d:1"), 4, "a 1 1, b 1 1, c 1 1, d 1 1"),
    "decay": (
        "uds-fim",
        {"batch_size": 1, "decay": 0.5, "min_value": 0.5},
        likely("a:0.8 b:0.5, a:0.5, a b:0.4"),
        1.75,
        "a 1.45 3, b 0.525 2, a+b 0.5 2",
    ),
    "seven in a hundred": (
        "uds-fim",
        {"min_ratio": 0.07},
        likely("a") * 7 + likely("b") * 93,
        100,
        "b 93 93, a 7 7",
    ),
    "tenths tie": ("uds-fim", {"min_value": 1}, likely("a:0.1") * 10, 10, "a 1 10"),
    "cents tie": ("shau", {"min_value": 0.8}, priced("a:0.1, a:0.7"), 0.8, "a 0.8 2"),
    "an item twice in a basket": ("shau", {"min_value": 1}, priced("a:2 a:3"), 5, "a 5 1"),
    "quantity is not support": ("uds-fim", {"min_value": 2}, priced("a:1:5, a:1:2 b:1:9"), 2, "a 2 2"),
    "one shared item": (
        "uds-fim",
        {"min_value": 1},
        likely("a b, a c"),
        2,
        "a 2 2, b 1 1, c 1 1, a+b 1 1, a+c 1 1",
    ),
    "nothing qualifies": ("uds-fim", {"min_ratio": 0.9}, likely("a, b"), 2, ""),
    "items are text": ("shau", {"min_value": 1}, priced("007:3, 7:2, café:1"), 6, "007 3 1, 7 2 1, café 1 1"),
    "past 32 bits": ("shau", {"min_value": 1}, priced("a:2e9, a:2e9"), 4e9, "a 4000000000 2"),
    "a refund": ("shau", {"min_value": 1}, priced("a:2:5, a:2:-2"), 10, "a 6 2"),
    "a voided line": ("shau", {"min_value": 0.1}, priced("a:2:1 a:2:-1 b:1"), 1, "b 1 1"),
    "a return is no visit": ("uds-fim", {"min_ratio": 0.5}, priced("a, b, a:1:-1"), 2, "a 1 1, b 1 1"),
    "line totals": (
        "shau",
        {"min_value": 1},
        baskets("a:3:5 fee:0:1", "quantity", "amount"),
        6,
        "a 5 1, a+fee 3 1, fee 1 1",
    ),
    "ties in order": (
        "uds-fim",
        {"top_k": 6},
        likely("d c b a"),
        1,
        "a 1 1, b 1 1, c 1 1, d 1 1, a+b 1 1, a+c 1 1",
    ),
    "only the whole basket": (
        "hui",
        {"min_value": 12},
        priced(" ".join(f"{item}:1" for item in "abcdefghijkl")),
        12,
        "a+b+c+d+e+f+g+h+i+j+k+l 12 1",
    ),
    "the whole total": ("hui", {"min_ratio": 1}, priced("a:5 b:1"), 6, "a+b 6 1"),
    "a loss leader": ("hui", {"min_value": 10}, priced("a:10 b:-8, a:1 c:2"), 13, "a 11 2"),
    "an item goes quiet": ("sum", {"reinduction": 2, "min_value": 4}, priced("a:9, b:2, b:2"), 13, "b 4 2"),
    "an item comes back": (
        "sum",
        {"reinduction": 2, "min_value": 4},
        priced("a:9, b:2, b:2, a:1"),
        14,
        "a 10 2, b 4 2",
    ),
    "the threshold rises": (
        "sum",
        {"batch_size": 2, "min_value": 11},
        priced("a:11, b:3, b:10, c:14"),
        38,
        "c 14 1",
    ),
    "all ranges": ("ihuqi", {"min_value": 50}, RANGES, 110, "a 80 2 3-5, a 60 3 1-3, a 50 2 2-3, a 50 1 5-5"),
    "the narrowest ranges": (
        "ihuqi",
        {"min_value": 50, "combine": "min"},
        RANGES,
        110,
        "a 50 2 2-3, a 50 1 5-5",
    ),
    "a cancelled order": ("ihuqi", {"min_value": 1}, priced("a:2:500, a:2:-500, a:2:3"), 1006, "a 6 1 3-3"),
    "without postage": (
        "hui",
        {"exclude_items": ["post"], "containing": ["b"]},
        priced("a:2 b:1 post:9, c:5"),
        8,
        "a+b 3 1, b 1 1",
    ),
    "rules": (
        "uds-fim",
        {"min_ratio": 0.5, "min_confidence": 0.9},
        likely("a b, c"),
        2,
        "a 1 1, b 1 1, c 1 1, a+b 1 1",
    ),
}


def written(pattern):
    ranges = [f"{low}-{high}" for low, high in pattern.quantities or ()]
    return " ".join(["+".join(pattern.items), f"{pattern.value:.15g}", str(pattern.count), *ranges])


def mined(algorithm, settings, events):
    miner = Miner(algorithm, **settings)
    miner.extend(events)
    return miner.mine()


@pytest.mark.parametrize("name", CASES)
def test_known_answer(name):
    algorithm, settings, events, total, patterns = CASES[name]
    result = mined(algorithm, settings, events)
    assert (result.total, ", ".join(map(written, result))) == (total, patterns)
    query = {setting: value for setting, value in settings.items() if setting in QUERY_SETTINGS}
    assert_agrees(result, Oracle(algorithm, **settings).extend(events).windows[None], query)


def test_forty_tied_items_in_one_basket_are_cut_in_order():
    settings = {"min_value": 1, "max_patterns": 40, "default_price": 1}
    result = mined("shau", settings, [{"items": FORTY}])
    assert [pattern.items for pattern in result] == [(item,) for item in FORTY]
    assert result.cut_by == "max_patterns"


@pytest.mark.parametrize(
    ("algorithm", "settings", "events", "named"),
    [
        ("uds-fim", {"min_value": 0}, likely("a"), "min_value"),
        ("shau", {}, priced("a:1 saffron"), "saffron"),
        ("uds-fim", {}, likely("a, a:1.5"), "probability"),
    ],
)
def test_an_error_names_its_cause(algorithm, settings, events, named):
    with pytest.raises(TidemineError, match=named):
        mined(algorithm, settings, events)
