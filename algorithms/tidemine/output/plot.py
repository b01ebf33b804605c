"""A result's first patterns as bars, or a comparison's risers and fallers. Matplotlib is loaded on use."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from textwrap import fill
from typing import Any

import numpy as np

from tidemine.common.text import printable
from tidemine.errors import SettingError
from tidemine.model.result_data import ResultData
from tidemine.model.setting import checked
from tidemine.output.describe import headings, spell_items, spell_number, value_name
from tidemine.output.listings import movers

_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "date.converter": "concise",
}
_RISE, _FALL = "#1b7f5c", "#c2482b"


def check_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise SettingError("a plot needs Matplotlib: pip install matplotlib")


@contextmanager
def drawing(width: float, height: float) -> Iterator[Any]:
    """A new figure of this size in inches, and our style while the block lasts."""
    from matplotlib import rc_context

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield _figure_class()(figsize=(width, height), layout="constrained")


def figure_of(result: ResultData, rows: int) -> Any:
    check_matplotlib()
    rows = checked("rows", rows, {"kind": int, "least": 1, "most": 200})
    with drawing(9.5, 1.5 + 0.36 * max(min(rows, len(result)), 3)) as figure:
        draw_title(figure, result)
        draw_bars(figure.subplots(), result, rows)
    return figure


def draw_title(figure: Any, result: ResultData) -> None:
    lines = [fill(printable(line), 120) for line in headings(result)]
    figure.suptitle("\n".join(lines), fontweight="bold", fontsize=9)


def draw_bars(axes: Any, result: ResultData, rows: int, colors: Any = "C0") -> None:
    """A comparison's rows are shared between its significant risers and fallers."""
    label = value_name(result.algorithm)
    if result.before is None:
        parts, column = [result.select(slice(rows))], "value"
    else:
        risers, fallers = movers(result).values()
        risers = risers.select(slice(max(rows - len(fallers), (rows + 1) // 2)))
        fallers = fallers.select(np.arange(min(len(fallers), rows - len(risers)))[::-1])
        parts, column, label = [risers, fallers], "change", f"change in {label}"
        colors = [_RISE] * len(risers) + [_FALL] * len(fallers)
    names = [name for part in parts for name in _names(part)]
    lengths = [value for part in parts if len(part) for value in part.columns()[column].tolist()]
    bars = axes.barh(range(len(names)), lengths, color=colors)
    axes.bar_label(bars, list(map(spell_number, lengths)), padding=3)
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.set_xlabel(label)


def _names(result: ResultData) -> list[str]:
    columns = result.columns()
    ranges = columns["quantities"].tolist() if "quantities" in columns else [None] * len(result)
    return [
        fill(printable(spell_items(items, result.labels, quantities)), 55, max_lines=2)
        for items, quantities in zip(columns["items"].tolist(), ranges, strict=True)
    ]


@cache
def _figure_class() -> type:
    from matplotlib.figure import Figure

    class ShownFigure(Figure):
        """A notebook shows a plain figure only once pyplot has been set up."""

        def _repr_png_(self) -> bytes:
            self.savefig(image := BytesIO(), format="png", dpi=110)
            return image.getvalue()

    return ShownFigure
