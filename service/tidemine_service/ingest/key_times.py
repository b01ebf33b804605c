"""How far event time has come in one partition, such that one key's wrong clock does not decide it.

A time is agreed once a second key has reached it. A key that leads alone is trusted for its pace, but
not for how far it was ahead when the others were last heard: that is its skew.
"""

import math

import numpy as np

from tidemine.common.arrays import Array, Floats
from tidemine_service.checkpoint.documents import TimesState

_LOOKAHEAD = 1000
"""With a backlog, a lone leader's time is agreed after at least so many more of its events."""
_STEPS_KEPT = 16


class KeyTimes:
    def __init__(self, state: TimesState, tolerance: float) -> None:
        """Keys whose times are within `tolerance` seconds of each other are in step."""
        self.state, self.tolerance = state, tolerance

    @property
    def drained(self) -> float:
        """The partition's time if nothing more is to come."""
        return max(self.state.agreed, self.state.lead - self.state.skew)

    def hear(self, keys: Array, times: Floats, received: Floats, watermark: float, now: float) -> Floats:
        """Take the next events, at least one. Returns the agreed time after each, never past `now`."""
        state = self.state
        self._note_steps(times, received)
        is_first_key = state.second == -math.inf and (state.lead == -math.inf or keys[0] == state.leader)
        if is_first_key and (keys == keys[0]).all():
            agreed = np.maximum.accumulate(times)
            state.leader, state.lead = keys[0], max(state.lead, float(agreed[-1]))
        else:
            agreed = np.array(self._among_keys(keys.tolist(), times.tolist(), watermark))
        agreed = np.maximum(np.minimum(agreed, now), state.agreed)
        state.agreed = float(agreed[-1])
        return agreed

    def _among_keys(self, keys: list[str | None], times: list[float], watermark: float) -> list[float]:
        state, tolerance = self.state, self.tolerance
        leader, lead, second, skew = state.leader, state.lead, state.second, state.skew
        agreed, alone, noted = state.agreed, state.alone, state.noted
        after_each = []
        for key, time in zip(keys, times, strict=True):
            if time > lead:
                if key != leader:
                    leader, second, skew, alone, noted = key, lead, 0.0, 0, -math.inf
                lead = time
            elif (key != leader or (skew and time < lead)) and time > second:
                second, alone, noted = time, 0, -math.inf
                # An event from behind the watermark is merely late, and says nothing of the leader.
                if time >= max(agreed, watermark) - tolerance:
                    skew = lead - time if lead - time > tolerance else 0.0
            alone += 1
            if alone > _LOOKAHEAD:
                agreed, alone, noted = max(agreed, noted - skew), 0, lead
            if (shared := lead if lead - second <= tolerance else second) > agreed:
                agreed = shared
            after_each.append(agreed)
        state.leader, state.lead, state.second, state.skew = leader, lead, second, skew
        state.alone, state.noted = alone, noted
        return after_each

    def _note_steps(self, times: Floats, received: Floats) -> None:
        state = self.state
        leads = np.maximum.accumulate(np.append(max(state.lead, -1e13), times))
        steps = np.flatnonzero(np.diff(leads // self.tolerance))[-_STEPS_KEPT:]
        new = zip(received[steps].tolist(), leads[steps + 1].tolist(), strict=True)
        state.steps = [*state.steps, *new][-_STEPS_KEPT:]
        if state.first_received == -math.inf:
            state.first_received = float(received[0])
        state.last_received = float(received[-1])

    def beside(self, other: "KeyTimes") -> float:
        """`drained`, less the skew that a slower partition shows: a key can have a partition to itself."""
        mine, theirs = self.state, other.state
        if (
            mine.leader in (None, theirs.leader)
            or not -math.inf < theirs.first_received <= mine.last_received
        ):
            return self.drained
        # Only Kafka's times tell how far this one had come when the other was last heard.
        then = [lead for received, lead in mine.steps if received < theirs.last_received]
        lead = mine.lead if len(then) == len(mine.steps) > 0 else max(then, default=-math.inf)
        skew = lead - other.drained
        return (
            self.drained if skew <= self.tolerance else max(mine.second, self.drained - skew, other.drained)
        )
