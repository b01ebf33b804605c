"""One thread's search: the memory that the walk works in, and the errands that it stops for."""

from collections.abc import Callable
from functools import cache

import numpy as np

from tidemine.common.arrays import Array
from tidemine.search.budget import OutOfTime
from tidemine.search.memory import address_of, aligned
from tidemine.search.ordering import compile_ordering
from tidemine.search.patterns import FoundPatterns
from tidemine.search.records import COLUMN, DONE, FINDS_FULL, FRAME, INPUT, NEEDS_SPACE, SEARCH, TALLY
from tidemine.search.top_k import TopK
from tidemine.search.walk import walk

_SMALLEST_BLOCK = 1 << 17
_MOST_FINDS = 1 << 18
_ROOT = 1


@cache
def compile_search() -> None:
    """Compile the kernels, or load them."""
    finished = np.zeros(1, SEARCH)
    finished["depth"] = -1
    walk(finished)
    compile_ordering()


class Worker:
    def __init__(self, board: TopK) -> None:
        self._problem = problem = board.problem
        self._board = board
        width = len(problem.item_of)
        self._frames = np.zeros(problem.longest + 2, FRAME)
        self._state = np.zeros(1, SEARCH)
        self.search = search = self._state[0]
        self._blocks: list[Array] = []
        self._fixed = {
            "frames": self._frames,
            "tallies": np.zeros(width + 1, TALLY),
            "slots": np.zeros(width + 1, np.int32),
            "touched": np.empty(width + 1, np.int32),
            "required": np.array(problem.required, np.int32),
            "item_of": problem.item_of,
            "quantity_of": problem.item_of if problem.quantity_of is None else problem.quantity_of,
        }
        board.memory.count(self._fixed["tallies"])
        for name, array in self._fixed.items():
            search[name] = address_of(array)
        search["tallies"] = aligned(self._fixed["tallies"])
        for name in ("multiplies", "certain", "min_count", "min_length", "qrc", "spans"):
            search[name] = getattr(problem, name)
        search["averages"], search["max_length"] = problem.scale.averages, problem.longest
        search["limited"] = not problem.multiplies and (
            problem.scale.averages or problem.max_length is not None
        )
        search["required_count"] = len(problem.required)
        search["min_length"] = max(problem.min_length, len(problem.required))
        search["depth"], search["quota"] = -1, board.quota
        self._next_size = 1024, 8192
        self._make_finds(*self._next_size)
        board.subscribe(search)

    @property
    def is_busy(self) -> bool:
        return bool(self.search["depth"] >= 0)

    def start(self, share: tuple[int, int], is_over: Callable[[], bool]) -> None:
        """Project the whole input, and take on one share of its first-level branches."""
        problem, frame = self._problem, self._frames[0]
        columns = np.zeros(len(problem.item_of), COLUMN)
        columns["code"] = np.arange(len(columns))
        self._blocks = [columns]
        frame["kind"], frame["rows"], frame["width"] = INPUT, len(problem.bases), len(columns)
        frame["end"] = frame["stride"] = 1
        frame["columns"], frame["starts"] = address_of(columns), address_of(problem.offsets)
        frame["line_columns"], frame["line_values"] = address_of(problem.columns), address_of(problem.values)
        frame["bases"] = address_of(problem.bases)
        self.search["depth"] = 0
        self._add_block(problem.projected_bytes)
        # All shares must agree on the branches, so their bar stands still until those are known.
        first_bar = int(self.search["bar"])
        while self.is_busy and not frame["next"]:
            if self.search["tallied"] and is_over():
                raise OutOfTime
            if share[1] > 1:
                self.search["bar"] = first_bar
            self.pause_after(1)
            status = walk(self._state)
            if share[0]:
                self.search["found"] = 0  # The first share reports the single items.
            self._attend(status)
        self._board.publish()
        self._frames[_ROOT]["next"], self._frames[_ROOT]["stride"] = share

    def pause_after(self, effort: int) -> None:
        self.search["pause_at"] = self.search["effort"] + effort

    def run(self) -> None:
        """Search until the work is done or the pause comes."""
        while self._attend(walk(self._state)):
            pass

    def _attend(self, status: int) -> bool:
        """Do what the walk stopped for. False if it has paused or is done."""
        if status == NEEDS_SPACE:
            self._add_block(2 * int(self.search["wanted_space"]))
        elif status == FINDS_FULL:
            self._make_room_for_finds()
        elif status == DONE:
            self._blocks = []
        return status in (NEEDS_SPACE, FINDS_FULL)

    def hand_in(self) -> None:
        """Give the board what has been found."""
        found = int(self.search["found"])
        if not found:
            return
        sums, counts, offsets, codes = self._finds
        finds = FoundPatterns(offsets[: found + 1], codes[: offsets[found]], sums[:found], counts[:found])
        finds = FoundPatterns._make(map(np.ndarray.copy, finds))
        if 2 * found > len(sums) or 2 * len(finds.codes) > len(codes):
            self._next_size = self._board.memory.buffer_sizes(
                min(4 * found, _MOST_FINDS), min(4 * len(finds.codes), 16 * _MOST_FINDS)
            )
        self.search["found"] = 0
        self._board.add(finds)

    def share_with(self, other: "Worker") -> bool:
        """Give an idle worker every other one of the largest branches that are waiting."""
        frames = self._frames[: self.search["depth"] + 1]
        waiting = np.flatnonzero(frames["next"] + frames["stride"] < frames["end"])
        if not len(waiting):
            return False
        depth = waiting[0]
        # Both now read these frames, so neither may build in their blocks again.
        frames["free"] = frames["limit"] = 0
        other._blocks = list(self._blocks)
        other._frames[: depth + 1] = frames[: depth + 1]
        other._frames["end"][:depth] = 0
        other._frames["next"][depth] += frames["stride"][depth]
        other._frames["stride"][depth] = frames["stride"][depth] = 2 * frames["stride"][depth]
        other.search["depth"] = depth
        return True

    def branches_left(self) -> float:
        """The share of all first-level branches that this worker has yet to finish."""
        root = self._frames[_ROOT]
        if self.search["depth"] < _ROOT or not root["end"]:
            return 0.0
        return float(max(0, root["end"] - root["next"]) / root["stride"] / root["end"])

    def _add_block(self, size: int) -> None:
        block = self._board.memory.empty(max(size, _SMALLEST_BLOCK << min(len(self._blocks), 4)), np.uint8)
        self._blocks.append(block)
        frames = self._frames[: self.search["depth"] + 1]
        frames["free"] = aligned(block)
        frames["limit"] = address_of(block) + len(block)

    def _make_room_for_finds(self) -> None:
        self.hand_in()
        capacities = int(self.search["capacity"]), int(self.search["code_capacity"])
        wanted = 2 * int(self.search["wanted_finds"]), 2 * int(self.search["wanted_codes"])
        sizes = tuple(map(max, capacities, wanted, self._next_size))
        if sizes != capacities:
            self._make_finds(*sizes)

    def _make_finds(self, patterns: int, codes: int) -> None:
        empty = self._board.memory.empty
        offsets = empty(patterns + 1, np.int64)
        offsets[0] = 0
        self._finds: tuple[Array, ...] = (
            empty(patterns, np.float64),
            empty(patterns, np.int64),
            offsets,
            empty(codes, np.int32),
        )
        for name, array in zip(("sums", "counts", "offsets", "codes"), self._finds, strict=True):
            self.search[f"found_{name}"] = address_of(array)
        self.search["capacity"], self.search["code_capacity"] = patterns, codes
