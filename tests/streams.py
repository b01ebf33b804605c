"""Seeded streams of events and queries, full of the cases that miners get wrong."""

import os
import random

from tests.oracle import ten_digits

NAMES = ["a", "A", "b", "7", "007", "café", "z", "\uff5e", "\U0001f35e"]
KEYS = ["north", "south", "west", None]
PRICES = [0, 0.1, 0.7, 1, 1, 2, 2.5, 3.39, 10, 40, 0.00005, 0.33335, -1, -6]
QUANTITIES = [1, 1, 1, 2, 2, 3, 4, 5, 7, 0.5, 2.25, 0, -1, -2, -1.5]
PROBABILITIES = [1, 1, 0.9, 0.8, 0.5, 0.5, 0.25, 0.1, 0]


def seeds(count):
    """The seeds of a test. TIDEMINE_TEST_ROUNDS=50 runs fifty times as many."""
    return range(count * int(os.environ.get("TIDEMINE_TEST_ROUNDS", "1")))


def seeded(*names):
    return random.Random(repr(names))


def plain_lines(rng, item):
    return [{"item": item, "quantity": rng.randint(1, 5), "price": 1 + sum(item.encode()) % 9}]


def uncertain_lines(rng, item):
    return [plain_lines(rng, item)[0] | {"probability": rng.randint(1, 10) / 10}]


def likely_lines(rng, item):
    return [plain_lines(rng, item)[0] | {"probability": rng.randint(7, 10) / 10}]


def tied_lines(rng, item):
    return [{"item": item, "price": 1}]


def returned_lines(rng, item):
    return [
        line | {"price": -line["price"]} if rng.random() < 0.2 else line
        for line in uncertain_lines(rng, item)
    ]


def messy_lines(rng, item):
    """Losses, returns, fractions, totals, zero prices, and lines that repeat or void the one before."""
    line = {"item": item, "quantity": rng.choice(QUANTITIES), "probability": rng.choice(PROBABILITIES)}
    line |= {rng.choice(["price", "price", "price", "amount"]): rng.choice(PRICES)}
    luck = rng.random()
    if luck < 0.06:
        return [line, line | {name: -line[name] for name in ("quantity", "amount") if name in line}]
    if luck < 0.16:
        return [line, *messy_lines(rng, item)]
    return [line]


STYLES = [plain_lines, uncertain_lines, tied_lines, returned_lines, messy_lines, messy_lines]


def event_of(rng, items, style):
    lines = [line for item in items for line in style(rng, item)]
    rng.shuffle(lines)
    return {"items": lines}


def dense(rng, count, style=None, longest=5):
    """Baskets of a few items, so that most patterns recur."""
    style = style or rng.choice(STYLES)
    names = rng.sample(NAMES, rng.randint(2, len(NAMES)))
    longest = min(longest, len(names))
    return [event_of(rng, rng.sample(names, rng.randint(0, longest)), style) for _ in range(count)]


def sparse(rng, count, items, drift=0.0, style=None):
    """Short baskets of popular and rare items. The popular ones move on by `drift` items a basket."""
    style = style or rng.choice(STYLES)
    events = []
    for position in range(count):
        ranks = {int(items * rng.random() ** 2.5) for _ in range(rng.randint(1, 5))}
        events.append(event_of(rng, [f"i{rank + int(position * drift)}" for rank in sorted(ranks)], style))
    return events


def with_bundles(rng, count, style=None):
    """Short baskets in which some items of NAMES go together, so that a few hundred show their links."""
    style, names = style or rng.choice(STYLES), rng.sample(NAMES, len(NAMES))
    bundles, others = [names[:2], names[2:5], names[4:6], names[6:8]], [names[8], "x", "y"]
    baskets = [
        {item for item in rng.choice(bundles) if rng.random() < 0.95}
        | set(rng.sample(others, rng.choice([0, 0, 1])))
        for _ in range(count)
    ]
    return [event_of(rng, sorted(basket), style) for basket in baskets]


def catalogue(rng):
    """Some items have no value in a column, and some no row. One group has an item's name."""
    columns = {"kind": ["a", "tea", "jam", "nut", "oil"], "brand": ["1", "2", "3", "4", "5", "6"]}
    return {
        item: {name: rng.choice(values) for name, values in columns.items() if rng.random() < 0.85}
        for item in [*rng.sample(NAMES, 8), "unsold"]
    } | {"listed": {"kind": "tea", "brand": "1"}}


def answer_settings(rng, algorithm):
    """Each setting for answers that people act on by itself, and then some of them together."""
    options = {
        "min_affinity": rng.choice([1, 1.5, 2, 3]),
        "distinct": True,
        "across": "brand",
        "level": "kind",
    }
    options |= {} if algorithm == "ihuqi" else {"closed": True}
    yield from ({name: value} for name, value in options.items())
    yield {"min_affinity": 1.5, "distinct": True}
    for _ in range(4):
        yield dict(rng.sample(sorted(options.items()), rng.randint(2, len(options))))


def long_baskets(rng, count, length):
    style = rng.choice(STYLES)
    names = [f"i{number}" for number in range(length + 20)]
    return [event_of(rng, rng.sample(names, length), style) for _ in range(count)]


def delivered(rng, events):
    """The events with keys, times and ids: some are late, some come twice and some ids recur."""
    stream, clock = [], 1_700_000_000
    for event in events:
        clock += rng.choice([0, 0, 1, 1, 2, 2.5, 3, 5, 45 * (rng.random() < 0.2)])
        delay = rng.choice([4, 10, 25, 300]) if rng.random() < 0.15 else 0
        event = event | {"timestamp": clock - delay, "key": rng.choice(KEYS)}
        stream.append(event | {"id": str(len(stream) // 2)} if rng.random() < 0.7 else event)
        if rng.random() < 0.1:
            stream.append(rng.choice(stream[-12:]))
    return stream


def threshold(rng, window, patterns):
    """A selector that one of the patterns ties with, or nearly."""
    values = sorted((pattern.value for pattern in patterns if pattern.value > 0), reverse=True)
    if not values:
        return rng.choice([{"min_value": 1}, {"min_ratio": 0.5}])
    value = values[int(len(values) * rng.random() ** 2)]
    if rng.random() < 0.3:
        return {"min_ratio": float(ten_digits(value / window.total))}
    return {"min_value": float(ten_digits(value))}


def filters(rng, patterns):
    items = rng.choice(patterns).items if patterns else ("a",)
    options = {
        "min_count": rng.randint(2, 4),
        "min_length": 2,
        "max_length": rng.randint(2, 3),
        "containing": rng.sample(items, min(len(items), rng.randint(1, 2))),
    }
    return dict(rng.sample(sorted(options.items()), rng.randint(1, 3)))


def queries(rng, window, patterns):
    """One query of each kind that the window's algorithm takes."""

    def either():
        return threshold(rng, window, patterns) if rng.random() < 0.6 else {"top_k": rng.randint(1, 30)}

    yield {}
    yield threshold(rng, window, patterns)
    yield {"min_ratio": rng.choice([0.01, 0.05, 0.2, 0.5, 1])}
    yield {"top_k": rng.choice([1, 2, 5, 20, 1000])}
    yield threshold(rng, window, patterns) | filters(rng, patterns)
    yield {"top_k": rng.randint(1, 12)} | filters(rng, patterns)
    yield either() | {"max_patterns": rng.choice([0, 1, 3, 10])}
    yield either() | {"min_length": 3}
    if window.algorithm == "uds-fim":
        yield either() | {"min_confidence": rng.choice([0, 0.25, 0.5, 0.8, 1])}
        yield either() | filters(rng, patterns) | {"min_confidence": 0.3, "max_patterns": rng.choice([0, 6])}
        rules = {"top_k": 60, "min_confidence": rng.choice([0, 0.3]), "max_patterns": rng.choice([0, 0, 20])}
        concluding = {"consequent": rng.sample(NAMES, rng.randint(1, 5))}
        improving = {"min_improvement": rng.choice([0, 0.01, 0.05, 0.25])}
        yield from (rules | concluding, rules | improving, rules | concluding | improving)
    if window.algorithm == "sum":
        yield threshold(rng, window, patterns) | {"raise_threshold": False}
        yield either() | {"reinduction": rng.choice([1, 2, 5, 12])}
        yield either() | filters(rng, patterns) | {"reinduction": rng.randint(1, 8)}
    if window.algorithm == "ihuqi":
        yield threshold(rng, window, patterns) | {"combine": "min"}
        yield threshold(rng, window, patterns) | filters(rng, patterns) | {"combine": "min"}
        yield threshold(rng, window, patterns) | {"combine": "min", "max_patterns": 4}


def corrected(rng, events, recent=25):
    """The events with times and ids, among edits, voids and copies of recent ones. Some ids recur."""
    stream = []
    for event in delivered(rng, events):
        stream.append(
            {name: value for name, value in event.items() if name != "id"} | {"id": str(len(stream) // 2)}
        )
        while rng.random() < 0.35:
            earlier = rng.choice(stream[-recent:])
            edit = {name: earlier[name] for name in ("key", "id", "timestamp")} | rng.choice(events)
            edit["timestamp"] += rng.choice([0, 0, 0, 1, 30])
            stream.append(
                rng.choice(
                    [edit, edit, earlier, edit | {"action": "revise"}, edit | {"action": "void", "items": []}]
                )
            )
    return stream
