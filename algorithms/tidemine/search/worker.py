"""One thread's search: the memory that the walk works in, and the errands that it stops for."""

import numpy as np

from tidemine.common.arrays import Array, Bytes
from tidemine.mining.ordering import Finds
from tidemine.search.leaderboard import Leaderboard
from tidemine.search.memory import address_of, aligned
from tidemine.search.records import COLUMN, DONE, FINDS_FULL, FRAME, INPUT, NEEDS_SPACE, SEARCH, TALLY
from tidemine.search.walk import walk

_SMALLEST_BLOCK = 1 << 17
_MOST_FINDS = 1 << 18
_ROOT = 1


class Worker:
    def __init__(self, board: Leaderboard) -> None:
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
        self._make_finds(1024, 8192)
        board.subscribe(search)

    @property
    def is_busy(self) -> bool:
        return bool(self.search["depth"] >= 0)

    def start(self, share: tuple[int, int]) -> None:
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
        self._add_block(24 * len(problem.columns) + 128 * (len(problem.bases) + len(columns)))
        self.pause_after(1)
        self.run()
        self._frames[_ROOT]["next"], self._frames[_ROOT]["stride"] = share
        if share[0]:
            self.search["found"] = 0

    def pause_after(self, effort: int) -> None:
        self.search["pause_at"] = self.search["effort"] + effort

    def run(self) -> None:
        """Search until the work is done or the pause comes."""
        while True:
            status = walk(self._state)
            if status == NEEDS_SPACE:
                self._add_block(4 * int(self.search["wanted_space"]))
            elif status == FINDS_FULL:
                self._make_room_for_finds()
            else:
                if status == DONE:
                    self._blocks = []
                return

    def hand_in(self) -> None:
        """Give the board what has been found."""
        found = int(self.search["found"])
        if not found:
            return
        sums, counts, offsets, codes = self._finds
        finds = Finds(offsets[: found + 1], codes[: offsets[found]], sums[:found], counts[:found])
        if 2 * found < len(sums) and 2 * len(finds.codes) < len(codes):
            finds = Finds._make(map(np.ndarray.copy, finds))
        else:
            self._make_finds(min(4 * found, _MOST_FINDS), min(4 * len(finds.codes), 16 * _MOST_FINDS))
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
        block: Bytes = np.empty(max(size, _SMALLEST_BLOCK << min(len(self._blocks), 4)), np.uint8)
        self._blocks.append(block)
        frames = self._frames[: self.search["depth"] + 1]
        frames["free"] = aligned(block)
        frames["limit"] = address_of(block) + len(block)

    def _make_room_for_finds(self) -> None:
        if self.search["found"]:
            self.hand_in()
        else:
            most = int(self._frames["width"][self.search["depth"]]) * self._problem.spans
            self._make_finds(max(2 * most, 1024), max(2 * most * (int(self.search["depth"]) + 1), 8192))

    def _make_finds(self, patterns: int, codes: int) -> None:
        patterns, codes = max(patterns, 1024), max(codes, 8192)
        offsets = np.empty(patterns + 1, np.int64)
        offsets[0] = 0
        self._finds: tuple[Array, ...] = (
            np.empty(patterns),
            np.empty(patterns, np.int64),
            offsets,
            np.empty(codes, np.int32),
        )
        for name, array in zip(("sums", "counts", "offsets", "codes"), self._finds, strict=True):
            self.search[f"found_{name}"] = address_of(array)
        self.search["capacity"], self.search["code_capacity"] = patterns, codes
