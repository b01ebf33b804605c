"""One shard's requests, from the moment that they are read until their answers are committed."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from tidemine.snapshot import Snapshot
from tidemine_service.checkpoint.documents import REQUESTS, RequestsState, WaitingRequest
from tidemine_service.checkpoint.output import GLOBAL, Output
from tidemine_service.ingest.dead_letters import DeadLetters
from tidemine_service.ingest.events import RejectedRecord
from tidemine_service.ingest.records import Record
from tidemine_service.messages import BadRequest, Request, decode_request
from tidemine_service.queries.missed import Missed
from tidemine_service.queries.responder import Addressed, Responder
from tidemine_service.queries.routing import Router, passed_on, unsearched
from tidemine_service.queries.runner import SearchError


@dataclass(eq=False)
class Waiting:
    """A request whose answer has not been committed."""

    request: Request
    stored: WaitingRequest
    ends: Mapping[int, int] | None = None
    """The input's end offsets, looked up after the request was read. Its answer waits for them."""
    answer: Future[list[Addressed]] | None = None
    on_answer: Callable[[], None] = lambda: None
    _watermark: float | None = None

    def needs_watermark(self, when_drained: float) -> float:
        """The watermark to wait for. It is fixed at the first call, or later events would keep moving it."""
        if self._watermark is None:
            self._watermark = when_drained
        return self._watermark


class RequestQueue:
    def __init__(
        self,
        shard: int,
        router: Router,
        responder: Responder,
        dead_letters: DeadLetters,
        stop: threading.Event,
        state: RequestsState,
    ) -> None:
        self._shard, self._router, self._stop = shard, router, stop
        self._responder, self._dead_letters, self._config = responder, dead_letters, responder.config
        self._settings = self._config.miner_settings
        self.positions = dict(state.positions)
        self.waiting: list[Waiting] = []
        self.is_changed = True
        self._output = Output()
        self._second, self._in_second = 0.0, 0
        for stored in state.waiting:
            try:
                self.waiting.append(Waiting(decode_request(stored.value, self._settings), stored))
            except BadRequest as error:  # The configuration has changed since.
                self._turn_away(error, 0, Record(None, stored.value, 0, -1))

    def read(self, partition: int, records: Sequence[Record], position: int) -> None:
        """Every shard reads every request, and takes those that are its own."""
        start = self.positions.get(partition, 0)
        for record in records:
            if record.offset >= start:
                self._take(partition, record)
        self.positions[partition] = max(start, position)

    def keep_within(self, partition: int, earliest: int, end: int) -> None:
        """Go on from the earliest request, if the position is no longer in the topic."""
        if not earliest <= self.positions.get(partition, 0) <= end:
            self.positions[partition] = earliest

    @property
    def needs_ends(self) -> bool:
        return any(waiting.ends is None for waiting in self.waiting)

    def see_ends(self, ends: Mapping[int, int]) -> None:
        for waiting in self.waiting:
            waiting.ends = ends if waiting.ends is None else waiting.ends

    def _take(self, partition: int, record: Record) -> None:
        try:
            request = decode_request(record.value, self._settings)
        except BadRequest as error:
            if self._shard == GLOBAL:
                self._turn_away(error, partition, record)
            return
        partitions = unsearched(record, self._router.partitions)
        per_key = self._settings[request.miner].per_key
        if self._shard != (self._router.shard_for(request.key, partitions) if per_key else GLOBAL):
            return
        self.is_changed = True
        self.waiting.append(
            waiting := Waiting(request, WaitingRequest(value=record.value or b"", partitions=partitions))
        )
        if reason := self._past_limit(record):
            self.refuse(waiting, reason)

    def _past_limit(self, record: Record) -> str | None:
        limits = self._config.limits
        # The rate goes by when requests were sent, so that a backlog after a restart is not refused.
        second = record.timestamp // 1000
        self._second, self._in_second = second, self._in_second + 1 if second == self._second else 1
        if self._in_second > limits.requests_per_second:
            return (
                f"over {limits.requests_per_second:,} requests came in a second (limits.requests_per_second)"
            )
        if len(self.waiting) > limits.waiting_requests:
            return f"{limits.waiting_requests:,} requests are already waiting (limits.waiting_requests)"
        return None

    def _turn_away(self, error: BadRequest, partition: int, record: Record) -> None:
        if error.miner is None:
            rejection = RejectedRecord(record, error.reason, str(error))
            message = self._dead_letters.letter(rejection, self._config.requests_topic, partition)
        else:
            message = self._responder.error(
                error.miner, error.request_id, error.key, str(error), error.reply_to
            )
        self._close(None, [message], "bad")

    def refuse(self, waiting: Waiting, reason: str, outcome: str = "refused") -> None:
        request = waiting.request
        error = self._responder.error(request.miner, request.id, request.key, reason, request.reply_to)
        self._close(waiting, [error], outcome)

    def pass_on(self, waiting: Waiting, partitions: list[int]) -> None:
        message = passed_on(waiting.stored.value, partitions)
        self._close(waiting, [(self._config.requests_topic, message)], "passed_on")

    def answer(
        self, waiting: Waiting, snapshot: Snapshot, others: Sequence[Snapshot], missed: Missed
    ) -> None:
        if problem := self._responder.reply_problem(waiting.request.reply_to):
            return self.refuse(waiting, problem, "bad")
        waiting.on_answer = partial(missed.tell, missed.total)
        waiting.answer = self._responder.runner.requested.submit(
            self._run, waiting.request, snapshot, others, missed.untold
        )
        return None

    def _run(
        self, request: Request, snapshot: Snapshot, others: Sequence[Snapshot], missed: int
    ) -> list[Addressed]:
        answer = self._responder.runner.run(
            request.miner, "request", snapshot, request.task, self._stop, others
        )
        return self._responder.answer(request, answer, missed)

    def _close(self, waiting: Waiting | None, messages: list[Addressed], outcome: str) -> None:
        if waiting is not None:
            self.waiting.remove(waiting)
        self._output.messages += messages
        self._responder.runner.monitor.metrics.requests.labels(outcome).inc()

    @property
    def searching(self) -> int:
        return sum(waiting.answer is not None for waiting in self.waiting)

    def collect(self) -> Output:
        """The answers that are ready."""
        for waiting in list(self.waiting):
            if waiting.answer is not None and waiting.answer.done():
                try:
                    self._close(waiting, waiting.answer.result(), "answered")
                    waiting.on_answer()
                except SearchError as error:
                    self.refuse(waiting, str(error), "bad" if error.is_bad_request else "refused")
        output, self._output = self._output, Output()
        return output

    def checkpoint(self) -> Output:
        """Must go into the transaction of what was last collected."""
        state = RequestsState(positions=self.positions, waiting=[waiting.stored for waiting in self.waiting])
        self.is_changed = False
        return Output(documents={REQUESTS: state.encode()})
