"""Decodes a backlog in other processes, since decoding holds the interpreter lock.

They only save time. Whatever one cannot do, the thread that polls does itself, so none can lose an event.
A process ends when its socket closes, as it does even if the service is killed.
"""

import math
import pickle
import socket
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from tidemine_service.clock import Clock
from tidemine_service.ingest.decoding import Decoder, DecodingConfig, WholeEvents
from tidemine_service.ingest.records import Records
from tidemine_service.ingest.registry import RegistryAwayError
from tidemine_service.telemetry.logs import log

_LEAST_RECORDS = 500
_TASKS_EACH = 2
"""One to work on, and one that waits, so that a process is never idle."""
_IDLE_SECONDS = 60
_SIZE_BYTES = 8

Task = Future[WholeEvents | None]


class DecodingProcesses:
    """A pool that grows, up to `most`, while all its processes are busy, and ends when the backlog has."""

    def __init__(self, config: DecodingConfig, most: int, clock: Clock) -> None:
        self._config, self._most, self._clock = config, most, clock
        self._processes: list[_Process] = []
        self._wanted_at = -math.inf

    @property
    def capacity(self) -> int:
        """How many tasks they can hold."""
        return _TASKS_EACH * len(self._processes)

    def submit(self, records: Records) -> Task | None:
        """None, now or as the outcome, means that the caller must decode them."""
        if len(records) < _LEAST_RECORDS:
            return None
        self._wanted_at = self._clock.monotonic()
        ready = [process for process in self._processes if process.is_ready]
        if free := [process for process in ready if process.load < _TASKS_EACH]:
            return min(free, key=lambda process: process.load).submit(records)
        # One that has failed keeps its place until the backlog is gone, so it is not started over and over.
        if len(ready) == len(self._processes) < self._most:
            self._processes.append(_Process(self._config))
        return None

    def close_if_idle(self) -> None:
        if self._processes and self._clock.monotonic() - self._wanted_at > _IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        while self._processes:
            self._processes.pop().close()


class _Process:
    """One process, and the thread that talks to it."""

    def __init__(self, config: DecodingConfig) -> None:
        self.is_ready = self._is_closed = False
        self._tasks: list[Task] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._socket, theirs = socket.socketpair()
        self._thread = ThreadPoolExecutor(1, "decode")
        try:
            with theirs:
                # In a session of its own, it does not get the Ctrl-C that is meant for the service.
                command, silent = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
                self._child = subprocess.Popen(
                    command, stdin=theirs.fileno(), stdout=silent, stderr=silent, start_new_session=True
                )
        except OSError as error:
            self._give_up(error)
        else:
            self._thread.submit(self._ask, config)

    @property
    def load(self) -> int:
        self._tasks = [task for task in self._tasks if not task.done()]
        return len(self._tasks)

    def submit(self, records: Records) -> Task:
        self._tasks.append(task := self._thread.submit(self._ask, records))
        return task

    def _ask(self, request: DecodingConfig | Records) -> Any:
        try:
            _send(self._socket, request)
            answer = _receive(self._socket)
        except (OSError, EOFError) as error:
            return self._give_up(error)
        self.is_ready = True
        return answer

    def _give_up(self, error: Exception) -> None:
        if not self._is_closed:
            log.warning("decoding_process_failed", error=repr(error))
        self.is_ready, self._is_closed = False, True

    def close(self) -> None:
        self._is_closed = True
        if self._child is not None:
            self._child.kill()
            self._child.wait()
        self._thread.shutdown()
        self._socket.close()


def _send(peer: socket.socket, message: Any) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    peer.sendall(len(data).to_bytes(_SIZE_BYTES))
    peer.sendall(data)


def _receive(peer: socket.socket) -> Any:
    return pickle.loads(_exactly(peer, int.from_bytes(_exactly(peer, _SIZE_BYTES))))


def _exactly(peer: socket.socket, size: int) -> bytes:
    """In one call where it can. After each call, the thread must wait for the interpreter lock again."""
    data = b""
    while len(data) < size:
        if not (more := peer.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError("the other process has ended")
        data += more
    return data


def _serve(peer: socket.socket) -> None:
    decoder = Decoder(_receive(peer))
    answer: WholeEvents | None = decoder.whole_events(Records.of([]))  # This loads the kernels.
    while True:
        _send(peer, answer)
        records, answer = _receive(peer), None
        with suppress(RegistryAwayError):
            answer = decoder.whole_events(records)


if __name__ == "__main__":
    _serve(socket.socket(fileno=sys.stdin.fileno()))
