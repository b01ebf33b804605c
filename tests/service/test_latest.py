"""The topic of latest results, and answers to a topic of the client's own."""

import pytest

from tests.service.events import at

TIMED = {"algorithm": "hui", "batch_seconds": 60, "window_batches": 2, "every_seconds": 1, "max_length": 1}


def test_each_window_has_its_latest_result_and_no_answer_to_a_request(service):
    running = service({"all": TIMED, "m": TIMED | {"per_key": True}})
    for keys in ("ab", "a"):
        running.send([at(0) | {"key": key} for key in keys])
        running.wait(4)
    running.ask(key="b", containing=["jam"])
    held = {key: (result["trigger"], result["transactions"]) for key, result in running.latest.items()}
    assert held == {b"all": ("timer", 3), b"m/a": ("timer", 2), b"m/b": ("timer", 1)}


@pytest.mark.parametrize("schedule", [{}, {"every_seconds": 0, "every_batch": True}])
def test_a_key_that_has_gone_gets_a_tombstone_even_after_a_crash(service, schedule):
    running = service({"m": TIMED | {"per_key": True} | schedule})
    running.send([at(0), at(60)], "a")
    running.ask(key="a")
    running.wait(1)
    assert running.latest[b"m/a"]["transactions"]
    running.restart()
    for _ in range(3):
        running.wait(200)
    assert running.latest == {b"m/a": None}


def test_parts_that_a_smaller_result_does_not_need_are_deleted(service):
    miner = {"algorithm": "hui", "batch_size": 1, "window_batches": 1, "every_batch": True, "max_length": 1}
    running = service(
        {"m": miner | {"top_k": 1000, "default_price": 1}}, kafka={"max_message_bytes": 100_000}
    )
    running.send([{"items": [f"{n:0100}" for n in range(1000)]}])
    running.settle()
    parts = [running.latest[key] for key in (b"m", b"m#2", b"m#3")]
    assert sum(len(part["patterns"]) for part in parts) == 1000
    running.restart()
    running.send([at(0), at(0)])
    running.settle()
    assert [key for key, result in running.latest.items() if result] == [b"m"]


def test_an_answer_or_its_error_goes_to_reply_to_only(service):
    running = service({"m": TIMED})
    running.send([at(0)])
    assert running.ask(reply_to="tidemine.replies")["transactions"] == 1
    assert "top_k" in running.ask(reply_to="tidemine.replies", top_k=0)["error"]
    assert running.topics == {"1": "tidemine.replies", "2": "tidemine.replies"}


@pytest.mark.parametrize(
    "topic",
    ["replies", "tidemine.", "tidemine.a b", "tidemine." + "x" * 245, "tidemine.state", "tidemine.requests",
     "tidemine.latest", "tidemine.patterns.other", "tidemine.eu.state", "tidemine.in", 7],
)  # fmt: skip
def test_reply_to_cannot_name_a_foreign_topic_or_a_services_own(service, topic):
    running = service({"m": TIMED}, input="tidemine.in")
    assert "reply_to" in running.ask(reply_to=topic)["error"]
    assert running.topics == {"1": "tidemine.patterns.m"}
