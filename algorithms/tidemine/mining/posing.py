"""Each algorithm's way of turning a window and a query into a problem for the search."""

from collections.abc import Callable, Sequence

from tidemine import hui, ihuqi, shau, uds_fim
from tidemine import sum as scented
from tidemine.mining.question import Question
from tidemine.search.problem import Problem
from tidemine.settings import Query, Settings
from tidemine.windows.batch import Batch

_POSE: dict[str, Callable[[Question], Problem]] = {
    "shau": shau.pose,
    "uds-fim": uds_fim.pose,
    "hui": hui.pose,
    "sum": scented.pose,
    "ihuqi": ihuqi.pose,
}


def pose(settings: Settings, batches: Sequence[Batch], newest: int, query: Query) -> Problem:
    weights = [settings.decay ** (newest - batch.number) for batch in batches] if settings.decay < 1 else None
    return _POSE[settings.algorithm](Question.of(batches, weights, query))
