"""A site's side of the joint search. No request relies on an earlier one, so any worker can take any over."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Codes, offsets_of
from tidemine.search.budget import OutOfTime
from tidemine.search.control import Control
from tidemine.search.joint.follow import PROJECT, PROPOSE, TALLY, Targets, follow
from tidemine.search.joint.request import ALL_FIELDS, COUNT, FEW_FIELDS, Answer, Request, Tree
from tidemine.search.ordering import compile_ordering
from tidemine.search.preparing import prepared
from tidemine.search.problem import Problem
from tidemine.search.records import DONE, SEARCH
from tidemine.search.top_k import NO_LIMIT, TopK
from tidemine.search.walk import compile_walk, walk
from tidemine.search.work_stealing import within_budgets
from tidemine.search.worker import Worker

_BETWEEN_CHECKS = 20_000_000
"""Effort between two looks at the clock."""
_NO_CODES = np.empty(0, np.int32)
_NO_TARGETS = Targets(
    PROJECT, _NO_CODES, np.empty(0), np.empty(0, np.int64), np.empty(0, np.bool_), np.empty((0, 0))
)


def compile_following() -> None:
    """Compile the kernels, or load them."""
    compile_walk()
    compile_ordering()
    follow(
        np.zeros(1, SEARCH),
        Tree(_NO_CODES, _NO_CODES, _NO_CODES, _NO_TARGETS.starts, _NO_CODES),
        _NO_TARGETS,
        0,
    )


class _Root(NamedTuple):
    """The projection of the empty pattern, and the arenas that hold it."""

    columns: Codes
    frame: Array
    arenas: list[Array]


class Responder:
    """Answers the requests of one search. It keeps the first projection, which is the largest."""

    def __init__(self, problem: Problem, limit: int | None) -> None:
        """`problem` has this site's rows, and the items of all sites."""
        self._problem, self._limit = prepared(problem), limit or NO_LIMIT
        self._root: _Root | None = None

    def answer(self, request: Request, control: Control) -> Answer:
        top_k = TopK(self._problem, control, request.border.value, self._limit, request.border)
        follower, targets = _Follower(top_k, request.tree), _targets(request, self._problem)

        def serve() -> None:
            self._root = follower.start_from(self._root)
            follower.serve(targets, request.alone)

        finished = within_budgets(serve, control)
        finished &= within_budgets(follower.flush, control)
        if request.shares is None:
            positions = np.flatnonzero(targets.tallies[:, COUNT])
            tallies = targets.tallies[positions]
        else:
            positions, tallies = np.flatnonzero(targets.flags), targets.tallies
        return Answer(positions.astype(np.int32), tallies, top_k.best(), None if finished else control.cut_by)


def _targets(request: Request, problem: Problem) -> Targets:
    tree, nodes = request.tree, request.targets
    widths = np.diff(tree.offsets)
    if request.shares is None:
        starts = offsets_of(widths[nodes])
        tallies = np.zeros((starts[-1], ALL_FIELDS if problem.is_limited else FEW_FIELDS))
        return _NO_TARGETS._replace(task=TALLY, nodes=nodes, starts=starts, tallies=tallies)
    starts = offsets_of(widths[tree.parents[nodes]] - tree.places[nodes] - 1)
    flags = np.zeros(starts[-1], np.bool_)
    return _NO_TARGETS._replace(task=PROPOSE, nodes=nodes, shares=request.shares, starts=starts, flags=flags)


class _Follower(Worker):
    """A worker that goes where the coordinator says."""

    def __init__(self, top_k: TopK, tree: Tree) -> None:
        # The tree may be deeper than this site's rows are long.
        super().__init__(top_k, frames=int(tree.depths.max()) + 2)
        # Arrays that have travelled may be read-only, which Numba would compile for anew.
        self._tree = Tree._make(np.require(array, requirements="W") for array in tree)
        self._hold(given=np.empty(len(self._problem.item_of), np.int32))
        self._make_input_frame()
        self._frames[0]["end"] = 0

    def start_from(self, root: _Root | None) -> _Root | None:
        """Put the root on the stack, unless it is itself the target. Returns it, for the next request."""
        columns = self._tree.columns[: self._tree.offsets[1]]
        if root is None or not np.array_equal(root.columns, columns):
            self._add_arena(self._problem.projected_bytes)
            if len(self._tree.depths) == 1:
                return None
            self._follow(_NO_TARGETS._replace(nodes=np.zeros(1, np.int32)), 1)
            root = _Root(columns.copy(), self._frames[1:2].copy(), list(self._arenas))
        self._frames[1:2], self._arenas = root.frame, list(root.arenas)
        self._frames["free"][:2] = self._frames["limit"][:2] = 0  # Later requests read these arenas too.
        self._search["depth"], self._search["target"] = 1, 0
        return root

    def serve(self, targets: Targets, alone: Codes | None) -> None:
        self._follow(
            targets._replace(nodes=targets.nodes.copy(), shares=targets.shares.copy()), len(targets.nodes)
        )
        if alone is None:
            return
        self._search["target"] = 0
        parents = _NO_TARGETS._replace(nodes=self._tree.parents[alone])
        for index, place in enumerate(self._tree.places[alone].tolist()):
            self._follow(parents, index + 1)
            self._search_below(int(self._tree.depths[parents.nodes[index]]) + 1, place)

    def _follow(self, targets: Targets, stop: int) -> None:
        self._search["guided"] = True
        self._run_to_end(lambda state: follow(state, self._tree, targets, stop))

    def _search_below(self, depth: int, place: int) -> None:
        """The frames above have no other children waiting, so the walk ends with this one."""
        frame, search = self._frames[depth], self._search
        frame["next"], frame["end"], frame["stride"] = place, place + 1, 1
        search["guided"], search["depth"] = False, depth
        self._run_to_end(walk)
        search["depth"] = depth

    def _run_to_end(self, run: Callable[[Array], int]) -> None:
        while (status := run(self._state)) != DONE:
            if not self._serve(status):
                if self._search["effort"] and self._top_k.control.is_over():
                    raise OutOfTime
                self.pause_after(_BETWEEN_CHECKS)
