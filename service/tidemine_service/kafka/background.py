"""Runs a call that may wait on the broker, so that its caller need not."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def in_background(name: str, call: Callable[[], T]) -> Future[T]:
    """On a daemon thread, unlike an executor's, so that a broker that is away cannot hold up the exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome


def close_unused(outcome: Future[Any]) -> None:
    """A callback for what was opened after its caller had stopped waiting."""
    if outcome.exception() is None:
        outcome.result().close()
