"""Bundles, closed patterns, levels, comparisons and suggestions: from scratch, and on a moving window."""

import random
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import tidemine
from benchmarks import generate, measure
from benchmarks.bench import Bench, Findings, Row, Table
from benchmarks.cases import public_file
from tidemine.model.transactions import Transactions
from tidemine.warm_up import warm_up

_WINDOW, _SLIDES, _BASKETS = 100, 20, 1000
_QUESTIONS: dict[str, Callable[[tidemine.Miner], object]] = {
    "top 100": lambda miner: miner.mine(min_count=5),
    "bundles": lambda miner: miner.bundles(),
    "closed": lambda miner: miner.mine(closed=True, min_count=5),
    "level": lambda miner: miner.mine(level="category", max_length=3),
    "bundles at a level": lambda miner: miner.bundles(level="category"),
    "compare items": lambda miner: miner.compare(recent_batches=_WINDOW // 4),
    "compare bundles": lambda miner: miner.compare(
        recent_batches=_WINDOW // 4, min_affinity=2, distinct=True
    ),
}


def _streams(bench: Bench) -> Iterator[tuple[str, Transactions]]:
    makers = {
        "sparse": lambda: generate.sparse(bench.sized(120_000), bench.seed),
        "sparse, 70,000 items": lambda: generate.sparse(bench.sized(120_000), bench.seed, 70_000),
        "sparse, 70,000 items, ×10": lambda: generate.sparse(bench.sized(1_200_000), bench.seed, 70_000),
    }
    if bench.data:
        makers["online_retail"] = lambda: tidemine.read(bench.data / "online_retail.csv.gz")
        makers["fruithut"] = lambda: tidemine.read(public_file(bench, "fruithut"))
    return ((name, make()) for name, make in makers.items() if bench.wants(name))


def _filled(stream: Transactions) -> tuple[tidemine.Miner, list[Transactions]]:
    """A full window, and the batches that follow. Each category has about twenty items."""
    size, kinds = len(stream) // (_WINDOW + _SLIDES), len(stream.items) // 20 + 1
    catalogue = {item: {"category": str(code % kinds)} for code, item in enumerate(stream.items)}
    miner = tidemine.Miner("hui", batch_size=size, window_batches=_WINDOW, catalogue=catalogue)
    miner.extend(stream[: size * _WINDOW])
    return miner, [stream[size * n : size * (n + 1)] for n in range(_WINDOW, _WINDOW + _SLIDES)]


def _first_and_moving(stream: Transactions, ask: Callable[[tidemine.Miner], object]) -> Row:
    miner, batches = _filled(stream)
    first, later = measure.once(partial(ask, miner)), []
    for batch in batches:
        miner.extend(batch)
        later.append(measure.once(partial(ask, miner)))
    return {"first, ms": 1000 * first, "after a slide, ms": 1000 * statistics.mean(later)}


def _suggesting(stream: Transactions, seed: int, by: str) -> Row:
    miner, batches = _filled(stream)
    later = stream[len(stream) * _WINDOW // (_WINDOW + _SLIDES) :]
    rows = random.Random(seed).choices(range(len(later)), k=_BASKETS)
    codes = (later.codes[later.offsets[row] : later.offsets[row + 1]][:10] for row in rows)
    baskets = [[later.items[code] for code in basket] for basket in codes]
    first, moving = measure.once(partial(miner.suggest, baskets[0], by=by)), []
    for number, basket in enumerate(baskets):
        if number % (_BASKETS // _SLIDES) == 0:
            miner.extend(batches.pop(0))
        moving.append(measure.once(partial(miner.suggest, basket, by=by)))
    still = [measure.once(partial(miner.suggest, basket, by=by)) for basket in baskets * 2][_BASKETS:]
    return {
        "by": by,
        "first, ms": 1000 * first,
        "still, ms": 1000 * statistics.mean(still),
        "moving, ms": 1000 * statistics.mean(moving),
        "moving, 99th percentile, ms": 1000 * float(np.percentile(moving, 99)),
    }


def run(bench: Bench) -> Findings:
    answers = Table(
        "Answers",
        f"`hui` on a window of {_WINDOW} batches: the first answer, and the mean of those after each of "
        f"{_SLIDES} slides. The top 100 are there for scale.",
    )
    suggestions = Table(
        "Suggestions",
        f"The mean for {_BASKETS:,} later baskets of up to 10 items, in the library: on a window that is "
        f"still, and on one that slides {_SLIDES} times meanwhile. The first call builds the index.",
    )
    warm_up("hui")
    for ask in _QUESTIONS.values():
        ask(_filled(generate.sparse(6000, bench.seed, 200))[0])
    for case, stream in _streams(bench):
        facts = {"case": case, "lines": len(stream.codes) * _WINDOW // (_WINDOW + _SLIDES)}
        for question, ask in _QUESTIONS.items():
            answers.add(facts | {"question": question} | _first_and_moving(stream, ask))
        for by in ("gain", "chance"):
            suggestions.add(facts | _suggesting(stream, bench.seed, by))
    return Findings([answers, suggestions])
