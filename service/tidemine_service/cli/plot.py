"""`--plot`: the top patterns of the last result, and their course over the results before it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.output.describe import value_name
from tidemine.output.plot import check_matplotlib, draw_bars, draw_title, drawing
from tidemine.output.writers import check_destination
from tidemine.result import Pattern, Result

_PATTERNS = 10
_KEPT = 200
_KEYS = 6


class _Point(NamedTuple):
    time: float | None
    values: dict[Any, float]


class Plotter:
    def __init__(self, path: Path) -> None:
        check_destination(path, (".png", ".svg", ".pdf"))
        check_matplotlib()
        self.path = path
        self._last: dict[str | None, Result] = {}
        self._courses: dict[str | None, dict[int | None, _Point]] = {}

    def add(self, result: Result) -> None:
        self._last[result.key] = result
        values = {_identity(pattern): pattern.value for pattern in result[:_KEPT]}
        self._courses.setdefault(result.key, {})[result.last_batch] = _Point(result.end_time, values)

    def draw(self) -> bool:
        """Save the plot, with a row for each of the largest keys. False if there was no result."""
        if not self._last:
            return False
        results = sorted(self._last.values(), key=lambda result: -result.total)[:_KEYS]
        columns = 1 + any(len(self._courses[one.key]) > 1 and one.before is None for one in results)
        with drawing(4.5 + 5 * columns, 5 * len(results)) as figure:
            for result, row in zip(
                results, figure.subfigures(len(results), squeeze=False)[:, 0], strict=True
            ):
                draw_title(row, result)
                axes = row.subplots(1, columns, squeeze=False)[0]
                draw_bars(axes[0], result, _PATTERNS, [f"C{rank}" for rank in range(_PATTERNS)])
                if columns == 2:
                    _draw_courses(axes[1], result, self._courses[result.key])
            figure.savefig(self.path, dpi=130)
        return True


def _identity(pattern: Pattern) -> Any:
    return pattern.items, pattern.quantities


def _draw_courses(axes: Any, result: Result, course: dict[int | None, _Point]) -> None:
    """A line in each bar's colour, broken where the pattern was not in the result."""
    places = _lay_out(axes, course)
    for rank, pattern in enumerate(result[:_PATTERNS]):
        values = [point.values.get(_identity(pattern), np.nan) for point in course.values()]
        axes.plot(places, values, color=f"C{rank}", marker=".")
    axes.ticklabel_format(axis="y", style="plain", useOffset=False)
    axes.set(ylabel=value_name(result.algorithm), ylim=(0, None))
    axes.grid(alpha=0.3)


def _lay_out(axes: Any, course: dict[int | None, _Point]) -> Array:
    """Each result's place along the axis: its time if the times ascend, and otherwise its batch."""
    times = np.array([point.time for point in course.values()], float)
    if not (np.diff(times) > 0).all() or len(times) < 2:
        axes.locator_params(axis="x", integer=True, nbins=6)
        axes.set_xlabel("batch")
        return np.array(list(course), float)
    axes.set_xlabel("end of the window, UTC")
    return np.asarray(times * 1000).astype("datetime64[ms]")
