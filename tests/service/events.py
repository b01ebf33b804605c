"""Events for the service's tests, and what the library makes of them."""

import json
import os
import random

import tidemine
from tidemine.output.json import header_fields, json_patterns
from tidemine.stream import Stream

LAST_YEAR = 1_700_006_400  # A midnight.
_COMPARED = ("key", "transactions", "total", "threshold", "first_batch", "last_batch", "complete")


def baskets(count, seed=0, *, seconds_apart=1.0, items=12, ids=False):
    """Events with prices, probabilities and some returns, so that every algorithm can use them."""
    rng = random.Random(seed)
    return [
        {
            "timestamp": LAST_YEAR + number * seconds_apart,
            "items": [
                {
                    "item": f"item{item}",
                    "quantity": rng.choice((1, 1, 1, 2, 3, 4, -1)),
                    "price": 0.25 + item,
                    "probability": rng.choice((1, 0.5, 0.25)),
                }
                for item in rng.sample(range(items), rng.randint(1, 4))
            ],
        }
        | ({"id": f"{seed}-{number}"} if ids else {})
        for number in range(count)
    ]


def at(seconds, item="bread"):
    """An event so long after LAST_YEAR."""
    return {"timestamp": LAST_YEAR + seconds, "items": [{"item": item, "price": 1}]}


def encoded(event):
    return event if isinstance(event, bytes) else json.dumps(event).encode()


def essence(result):
    """What must be equal between a published result and the library's."""
    if not isinstance(result, dict):
        result = header_fields(result) | {"patterns": json.loads(json_patterns(result))}
    return {name: result[name] for name in (*_COMPARED, "patterns")}


def library(settings, events, key=None, **query):
    miner = Stream(settings)
    miner.offer(tidemine.events.to_transactions(events))
    return essence(miner.snapshot(key).mine(settings.ask(**query)))


def library_batches(settings, events):
    """The result of every batch that these events fill or close."""
    results = []
    transactions = tidemine.events.to_transactions(events)
    Stream(settings).offer(transactions, lambda snapshot: results.append(essence(snapshot.mine())))
    return results


def examples(count):
    """How many cases a fuzzing test tries. TIDEMINE_TEST_ROUNDS makes it a longer run."""
    return count * int(os.environ.get("TIDEMINE_TEST_ROUNDS", "1"))
