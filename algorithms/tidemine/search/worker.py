"""One thread's search: it owns the memory that `walk` works in, and serves it when it stops."""

import numpy as np

from tidemine.common.arrays import Array
from tidemine.search.budget import OutOfTime
from tidemine.search.memory import ALIGNMENT, as_block
from tidemine.search.patterns import FoundPatterns
from tidemine.search.preparing import constraint_arrays
from tidemine.search.records import COLUMN, DONE, FRAME, INPUT, NEEDS_SPACE, OUTPUT_FULL, SEARCH, TALLY
from tidemine.search.top_k import TopK
from tidemine.search.walk import walk

_SMALLEST_ARENA = 1 << 17
_SMALLEST_OUTPUT = 1024, 8192
"""Patterns, and codes."""
_LARGEST_OUTPUT = 1 << 18
_EFFORT_OF_A_FLUSH = 20_000
"""Raising the border costs about this much, so it waits until as much has been spent."""
_ROOT = 1
"""The frame of the empty pattern, whose children are the first-level branches."""


class Worker:
    """Searches some branches of a problem, and hands the patterns that it finds to a `TopK`."""

    def __init__(self, top_k: TopK, frames: int = 0) -> None:
        self._problem = problem = top_k.problem
        self._top_k = top_k
        self._state = np.zeros(1, SEARCH)
        self._search = search = self._state[0]
        self._arenas: list[Array] = []
        self._blocks: dict[str, Array] = {}
        width = len(problem.item_of)
        self._hold(
            frames=np.zeros(max(frames, problem.longest + 2), FRAME),
            tallies=_zeros_on_cache_lines(width + 1, TALLY),
            slots=np.zeros(width + 1, np.int32),
            touched=np.empty(width + 1, np.int32),
            required=np.array(problem.required, np.int32),
            item_of=problem.item_of,
            quantity_of=problem.item_of if problem.quantity_of is None else problem.quantity_of,
        )
        if problem.closed or problem.neighbours or problem.groups:
            self._hold(**constraint_arrays(problem))
            search["closed"], search["has_pairs"] = problem.closed, bool(problem.neighbours or problem.groups)
        self._frames = self._blocks["frames"]
        top_k.memory.count(self._blocks["tallies"])
        for name in ("multiplies", "certain", "min_count", "qrc", "spans"):
            search[name] = getattr(problem, name)
        search["averages"], search["max_length"] = problem.scale.averages, problem.longest
        search["limited"] = problem.is_limited
        search["required_count"] = len(problem.required)
        search["min_length"] = max(problem.min_length, len(problem.required))
        search["depth"], search["quota"], search["flush_at"] = -1, top_k.quota, _EFFORT_OF_A_FLUSH
        self._output_sizes = _SMALLEST_OUTPUT
        self._make_output(*self._output_sizes)
        top_k.subscribe(search)

    @property
    def is_busy(self) -> bool:
        return bool(self._search["depth"] >= 0)

    def start(self) -> None:
        """Project the whole input, and take on its first-level branches, or the control's part of them."""
        search, control = self._search, self._top_k.control
        self._make_input_frame()
        self._add_arena(self._problem.projected_bytes)
        part, parts = control.part
        first_border = int(search["border"])
        while self.is_busy and not self._frames[0]["next"]:
            if search["tallied"] and control.is_over():
                raise OutOfTime
            if parts > 1:  # All parts must agree on the branches, so none may prune more than the others.
                search["border"] = first_border
            self.pause_after(1)
            status = walk(self._state)
            if part:  # The first part reports the single items.
                search["found"] = 0
            self._serve(status)
        self._top_k.publish_border()
        self._frames[_ROOT]["next"], self._frames[_ROOT]["stride"] = part, parts

    def pause_after(self, effort: int) -> None:
        self._search["pause_at"] = self._search["effort"] + effort

    def run(self) -> None:
        """Search until the work is done or the pause comes."""
        while self._serve(walk(self._state)):
            pass

    def flush(self) -> None:
        """Move the patterns found from the output buffer to the top-k."""
        found = int(self._search["found"])
        if not found:
            return
        patterns, search = self._output(found), self._search
        if 2 * found > search["capacity"] or 2 * len(patterns.codes) > search["code_capacity"]:
            sizes = min(4 * found, _LARGEST_OUTPUT), min(4 * len(patterns.codes), 16 * _LARGEST_OUTPUT)
            self._output_sizes = self._top_k.memory.buffer_sizes(*sizes)
            search["capacity"] = 0  # The top-k keeps this buffer, and the next step gets a new one.
        else:
            patterns = patterns.copy()
        search["found"], search["flush_at"] = 0, search["effort"] + _EFFORT_OF_A_FLUSH
        self._top_k.add(patterns)

    def give_branches(self, other: "Worker") -> bool:
        """Give an idle worker every other one of the largest branches that are waiting, if there are any."""
        frames = self._frames[: self._search["depth"] + 1]
        waiting = np.flatnonzero(frames["next"] + frames["stride"] < frames["end"])
        if not len(waiting):
            return False
        depth = waiting[0]
        # Both now read these frames, so neither may build in their arenas again.
        frames["free"] = frames["limit"] = 0
        other._arenas = list(self._arenas)
        other._frames[: depth + 1] = frames[: depth + 1]
        other._frames["end"][:depth] = 0
        other._frames["next"][depth] += frames["stride"][depth]
        other._frames["stride"][depth] = frames["stride"][depth] = 2 * frames["stride"][depth]
        other._search["depth"] = depth
        return True

    def fraction_left(self) -> float:
        """The fraction of all first-level branches that this worker has yet to finish."""
        root = self._frames[_ROOT]
        if self._search["depth"] < _ROOT or not root["end"]:
            return 0.0
        return float(max(0, root["end"] - root["next"]) / root["stride"] / root["end"])

    def _serve(self, status: int) -> bool:
        """Do what `walk` stopped for. False if it has paused or is done."""
        if status == NEEDS_SPACE:
            self._add_arena(2 * int(self._search["wanted_space"]))
        elif status == OUTPUT_FULL:
            self.flush()
            self._grow_output()
        elif status == DONE:
            self._arenas = []
        return status in (NEEDS_SPACE, OUTPUT_FULL)

    def _output(self, found: int) -> FoundPatterns:
        offsets, codes, sums, counts = (self._blocks[f"found_{name}"] for name in FoundPatterns._fields)
        return FoundPatterns(offsets[: found + 1], codes[: offsets[found]], sums[:found], counts[:found])

    def _hold(self, **arrays: Array) -> None:
        """Keep the arrays alive, and put their addresses in the search's fields of the same names."""
        for name, array in arrays.items():
            self._blocks[name], self._search[name] = as_block(array)

    def _make_input_frame(self) -> None:
        problem, frame = self._problem, self._frames[0]
        columns = np.zeros(len(problem.item_of) + 1, COLUMN)
        columns["code"] = np.arange(len(columns))
        frame["kind"], frame["rows"], frame["width"] = INPUT, len(problem.bases), len(problem.item_of)
        frame["end"] = frame["stride"] = 1
        for name, array in (
            ("columns", columns),
            ("starts", problem.offsets),
            ("line_columns", problem.columns),
            ("line_values", problem.values),
            ("bases", problem.bases),
            ("origins", np.arange(len(problem.bases) if problem.closed else 0, dtype=np.int32)),
        ):
            self._blocks[f"input_{name}"], frame[name] = as_block(array)
        self._search["depth"] = 0

    def _add_arena(self, size: int) -> None:
        arena = self._top_k.memory.empty(max(size, _SMALLEST_ARENA << min(len(self._arenas), 4)), np.uint8)
        self._arenas.append(arena)
        frames, start = self._frames[: self._search["depth"] + 1], arena.ctypes.data
        frames["free"], frames["limit"] = start + -start % ALIGNMENT, start + len(arena)

    def _grow_output(self) -> None:
        search = self._search
        capacities = (int(search["capacity"]), int(search["code_capacity"])) if search["capacity"] else (0, 0)
        wanted = 2 * int(search["wanted_patterns"]), 2 * int(search["wanted_codes"])
        sizes = tuple(map(max, capacities, wanted, self._output_sizes, _SMALLEST_OUTPUT))
        if sizes != capacities:
            self._make_output(*sizes)

    def _make_output(self, patterns: int, codes: int) -> None:
        empty = self._top_k.memory.empty
        self._hold(
            found_offsets=empty(patterns + 1, np.int64),
            found_codes=empty(codes, np.int32),
            found_sums=empty(patterns, np.float64),
            found_counts=empty(patterns, np.int64),
        )
        self._blocks["found_offsets"][0] = 0
        self._search["capacity"], self._search["code_capacity"] = patterns, codes


def _zeros_on_cache_lines(size: int, dtype: np.dtype[np.void]) -> Array:
    """A tally is one cache line long, so that each line of a row touches only one."""
    raw = np.zeros(size * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(size, dtype, raw, -raw.ctypes.data % ALIGNMENT)
