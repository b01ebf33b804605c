"""Saved results as Markdown tables and as a plot."""

from pathlib import Path
from typing import Any

from benchmarks.bench import Row, figure, shown

Results = dict[str, Any]
"""Each section's findings, with the command, date and machine that gave them."""

_COLOURS = ("#0b7285", "#5f3dc4", "#2b8a3e", "#d9480f", "#a61e4d", "#5c940d")
_VERDICTS = {True: "yes", False: "**no**", None: "not shown"}


def _table(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    rules = ["---" if any(isinstance(row.get(column), str) for row in rows) else "---:" for column in columns]
    lines = [columns, rules, *([shown(row.get(column)) for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def markdown(results: Results) -> str:
    sections = results.values()
    parts = []
    if targets := [target for section in sections for target in section["targets"]]:
        parts += ["## Targets", _table([target | {"met": _VERDICTS[target["met"]]} for target in targets])]
    for machine in dict.fromkeys(f"{section['date']} on {section['machine']}" for section in sections):
        parts.append(f"Measured {machine}.")
    for section in sections:
        for table in section["tables"]:
            if table["rows"]:
                parts += [f"## {table['title']}", table["method"], _table(table["rows"])]
    return "\n\n".join(parts)


def plot(results: Results, path: Path) -> None:
    """Each mining case's lead over its fastest peer, beside the target."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    from benchmarks.cases import FAMILIES
    from benchmarks.mining import comparable

    measured = results["mining"]["tables"][0]["rows"]
    rows = comparable(measured, measured)[::-1]
    colours = dict(zip(FAMILIES, _COLOURS, strict=True))
    chart = Figure(figsize=(8, 1.3 + 0.27 * len(rows)), layout="constrained")
    axes = chart.subplots()
    for place, row in enumerate(rows):
        kind, ratio = row["case"].split("-")[0], figure(row["ratio"])
        opacity = 0.45 if isinstance(row["ratio"], dict) else 0.9
        axes.barh(place, ratio - 1, left=1, height=0.7, color=colours[kind], alpha=opacity)
        (target,) = axes.plot([FAMILIES[kind].least] * 2, [place - 0.5, place + 0.5], "k", linewidth=1)
        label = f"  {shown(row['ratio'])}×  {row['fastest peer']}"
        axes.text(max(ratio, FAMILIES[kind].least), place, label, va="center", fontsize=8)
    axes.set_xscale("log")
    axes.set_xlim(right=5 * max(figure(row["ratio"]) for row in rows))
    axes.set_ylim(-0.7, len(rows) - 0.3)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows], fontsize=9)
    axes.set_title(
        "Times faster than the fastest peer, warm, from a file to all patterns as text", fontsize=11
    )
    axes.spines[["top", "right"]].set_visible(False)
    labels = ["target for each case", "pale: the peer was stopped, so the lead is larger"]
    handles = [target, Patch(color="grey", alpha=0.45)]
    chart.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    chart.savefig(path, dpi=120)
