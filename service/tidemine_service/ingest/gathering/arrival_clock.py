"""How far a partition's Kafka times have come, such that one producer's wrong clock moves nothing.

Producers stamp their own messages, so the highest time may be a fast clock's. Only the key that leads
is judged by it. The others are judged by the time that a second key has reached too.
"""

from math import inf

import msgspec

_STEPS_ALONE = 2
"""One step may be a clock that was set wrong. A second shows that the other keys are really silent."""


class ArrivalClock(msgspec.Struct, array_like=True):
    agreed: float = -inf
    lead: float = -inf
    leader: str | None = None
    step_start: float = -inf
    steps_alone: int = 0
    """How many periods the leader has moved on since another key was heard."""

    def hear(self, key: str | None, arrival: float, period: float) -> float:
        """Take a message's Kafka time. Returns the time by which its key is now judged."""
        if key == self.leader:
            if arrival > self.lead:
                self.lead = arrival
                if arrival >= self.step_start + period:
                    self.steps_alone += self.step_start > -inf
                    self.step_start = arrival
                if self.steps_alone >= _STEPS_ALONE:
                    self.agreed = arrival
            return self.lead
        self.steps_alone = 0
        if arrival > self.lead:
            self.agreed, self.leader = self.lead, key
            self.lead = self.step_start = arrival
            return arrival
        self.step_start = self.lead
        if arrival > self.agreed:
            self.agreed = arrival
        return self.agreed

    def run_on(self, seconds: float) -> None:
        self.agreed += seconds
        self.lead += seconds
        self.step_start += seconds
