"""What every section is given, and what it gives back. A section is a module with `run(bench)`."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

Row = dict[str, Any]
"""Column name to text, number, None, or a bound made by `over`."""


class Unavailable(Exception):
    """Something that a measurement needs is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Bench:
    folder: Path
    """For scratch files; removed at the end."""
    data: Path | None = None
    """The folder of the public data sets, or None to generate data."""
    quick: bool = False
    cap: float = 20.0
    """Seconds after which a peer is stopped, and its time reported as a bound."""
    cases: tuple[str, ...] = ()
    all_peers: bool = False
    seed: int = 1

    def wants(self, case: str) -> bool:
        return not self.cases or any(fnmatch(case, pattern) for pattern in self.cases)

    def sized(self, full: int) -> int:
        """A size for this run: a fifth of the full one in quick mode."""
        return full // 5 if self.quick else full

    @property
    def repeats(self) -> int:
        return 3 if self.quick else 5


@dataclass
class Table:
    title: str
    method: str
    rows: list[Row] = field(default_factory=list)

    def add(self, row: Row) -> None:
        """Keep a row, and show it as progress."""
        self.rows.append(row)
        print(" ", " | ".join(map(shown, row.values())), file=sys.stderr, flush=True)

    def faults(self) -> list[str]:
        """The rows whose two sides found different patterns."""
        differing = filter(patterns_differ, self.rows)
        return [f"{self.title}, {row['case']}, same patterns: {row['same patterns']}" for row in differing]


def patterns_differ(row: Row) -> bool:
    return row.get("same patterns", "").startswith("no")


@dataclass
class Target:
    work: str
    target: str
    measured: str
    met: bool | None
    """None where the measurement cannot tell: a peer is missing, or a bound is below the target."""


@dataclass
class Findings:
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Patterns that differ between the two sides, or a crash. Any of them fails the run."""


def over(number: float, is_bound: bool = True) -> Any:
    """A figure that is only known to be larger than this."""
    return {"over": number} if is_bound else number


def figure(cell: Any) -> float:
    return cell["over"] if isinstance(cell, dict) else cell


def all_reach(cells: Iterable[tuple[Any, float]]) -> bool | None:
    """Whether each figure reaches the least one beside it; None if only bounds fall short."""
    short = [cell for cell, least in cells if figure(cell) < least]
    return not short or (None if all(isinstance(cell, dict) for cell in short) else False)


def ratio_target(work: str, least: float, against: str, ratios: Sequence[Any]) -> list[Target]:
    """The target that every one of these ratios is at least `least`; none if nothing was measured."""
    if not ratios:
        return []
    ends = dict.fromkeys(f"{shown(end(ratios, key=figure))}×" for end in (min, max))
    met = all_reach((ratio, least) for ratio in ratios)
    return [Target(work, f"{least:g}× {against}", " to ".join(ends), met)]


def shown(cell: Any) -> str:
    if isinstance(cell, dict):
        return f"> {shown(cell['over'])}"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:#.3g}".rstrip(".")
    return f"{cell:,}" if isinstance(cell, int) else cell or ""
