"""`--plot`: the top patterns of the last result, and their course over the results before it."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.errors import SettingError
from tidemine.output.describe import spell_number, spell_pattern, summary, value_name
from tidemine.output.writers import check_destination
from tidemine.result import Pattern, Result
from tidemine_service.cli.terminal import printable

_PATTERNS = 10
_KEPT = 200
_KEYS = 6


class _Point(NamedTuple):
    time: float | None
    values: dict[Any, float]


class Plotter:
    def __init__(self, path: Path) -> None:
        check_destination(path, (".png", ".svg", ".pdf"))
        if find_spec("matplotlib") is None:
            raise SettingError("--plot needs Matplotlib: pip install matplotlib")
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
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        results = sorted(self._last.values(), key=lambda result: -result.total)[:_KEYS]
        columns = 2 if any(len(self._courses[result.key]) > 1 for result in results) else 1
        style: Any = {
            "text.parse_math": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "font.size": 9,
            "date.converter": "concise",
        }
        with rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure = Figure(figsize=(4.5 + 5 * columns, 5 * len(results)), layout="constrained")
            for result, row in zip(
                results, figure.subfigures(len(results), squeeze=False)[:, 0], strict=True
            ):
                row.suptitle(fill(printable(summary(result)), 120), fontweight="bold", fontsize=9)
                axes = row.subplots(1, columns, squeeze=False)[0]
                _draw_bars(axes[0], result)
                if columns == 2:
                    _draw_courses(axes[1], result, self._courses[result.key])
            figure.savefig(self.path, dpi=130)
        return True


def _identity(pattern: Pattern) -> Any:
    return pattern.items, pattern.quantities


def _draw_bars(axes: Any, result: Result) -> None:
    top = list(result[:_PATTERNS])
    names = [
        fill(printable(spell_pattern(pattern.items, pattern.quantities, result.labels)), 55, max_lines=2)
        for pattern in top
    ]
    ranks = range(len(top))
    bars = axes.barh(ranks, [pattern.value for pattern in top], color=[f"C{rank}" for rank in ranks])
    axes.bar_label(bars, [spell_number(pattern.value) for pattern in top], padding=3)
    axes.set_yticks(ranks, names)
    axes.invert_yaxis()
    axes.margins(x=0.18)
    axes.set_xlabel(value_name(result.algorithm))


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
