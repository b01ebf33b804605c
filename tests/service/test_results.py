"""Timer and batch results, and dead letters."""

import threading

import pytest

from tests.service.events import at, baskets
from tidemine.snapshot import Snapshot

TIMED = {"algorithm": "hui", "batch_size": 1, "window_batches": 2, "every_seconds": 0.01, "max_length": 1}


@pytest.fixture
def gate(monkeypatch):
    """Holds up the searches of `hui` miners until it is set."""
    opened, mine = threading.Event(), Snapshot.mine

    def held_up(snapshot, query, stop, **options):
        while snapshot.settings.algorithm == "hui" and not (opened.wait(0.01) or stop.is_set()):
            pass
        return mine(snapshot, query, stop=stop, **options)

    monkeypatch.setattr(Snapshot, "mine", held_up)
    return opened


def tick(running):
    running.wait(0.1)


def names(patterns):
    return [pattern["items"][0] for pattern in patterns]


def test_the_timer_is_silent_while_the_window_is_unchanged_even_over_a_restart(service):
    running = service({"m": TIMED})
    tick(running)
    assert not running.results
    running.send([at(0)])
    tick(running)
    tick(running)
    running.restart()
    tick(running)
    assert len(running.results) == 1
    running.restart({"m": TIMED | {"top_k": 1}})
    tick(running)
    assert len(running.results) == 2


def test_a_change_that_the_timer_had_not_published_outlives_a_crash(service):
    running = service({"m": TIMED | {"every_seconds": 1000}})
    running.send([at(0)])
    running.settle()
    running.restart({"m": TIMED})
    tick(running)
    assert [result["transactions"] for result in running.triggered("timer")] == [1]


def test_results_say_what_entered_and_left_even_over_a_restart(service):
    running = service({"m": TIMED | {"every_seconds": 0, "every_batch": True}})
    running.send([at(0, "a"), at(0, "b")])
    running.ask()
    running.restart()
    running.send([at(0, "c")])
    running.settle()
    changes = [(names(result["entered"]), names(result["left"])) for result in running.triggered("batch")]
    assert changes == [(["a"], []), (["b"], []), (["c"], ["a"])]


def test_a_slow_search_blocks_nothing_and_timer_runs_merge(service, gate):
    running = service({"m": TIMED | {"window_batches": 0}, "quick": TIMED | {"algorithm": "shau"}})
    for _ in range(10):
        running.send([at(0)])
        running.clock.wait(0.1)
        running.step()
    request_id = running.request("quick")
    while not any(result["request_id"] == request_id for result in running.results):
        running.step()
    assert {result["miner"] for result in running.results} == {"quick"}
    gate.set()
    tick(running)
    assert [result["transactions"] for result in running.results if result["miner"] == "m"] == [1, 10]


def test_due_results_pause_the_input_and_hold_the_offsets_back(service, gate):
    running = service({"m": TIMED | {"every_seconds": 0, "every_batch": True}}, checkpoint_seconds=0.01)
    running.send(baskets(300))
    for _ in range(10):
        running.step(50)
        running.running.pipeline.flush()
    assert running.metric("events_total") == 100
    running.restart()
    gate.set()
    running.settle()
    assert [result["last_batch"] for result in running.results] == list(range(300))


def test_a_search_that_fails_is_reported_and_the_stream_goes_on(service, monkeypatch):
    running = service({"m": TIMED | {"every_seconds": 0, "every_batch": True}})
    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "mine", lambda *_, **__: 1 / 0)
        running.send([at(0)])
        assert "ZeroDivisionError" in running.ask()["error"]
    assert len(running.results) == 2
    assert running.ask()["transactions"] == 1


def test_the_metric_shows_when_sums_threshold_has_passed_every_pattern(service):
    miner = {"algorithm": "sum", "batch_size": 1, "window_batches": 0, "min_value": 1, "every_seconds": 0.01}
    running = service({"m": miner})
    for events, passed in ((1, 0), (5, 1)):
        running.send([at(0)] * events)
        tick(running)
        assert running.metric("threshold_past_every_pattern", miner="m") == passed
    assert running.ask(min_value=1)["patterns"]


def test_bad_messages_go_to_the_dead_letters_and_the_stream_goes_on(service):
    running = service({"m": TIMED | {"window_batches": 0}, "sensors": {"algorithm": "uds-fim", "decay": 0.5}})
    running.send([b"\xff", b'{"items": 3}', b'{"items": ["jam"]}', b"[" * 5000, at(0)], key="till")
    assert [running.ask(miner)["transactions"] for miner in ("m", "sensors")] == [1, 2]
    letters = sorted(
        (letter["offset"], letter["reason"], letter.get("miner")) for letter in running.dead_letters
    )
    assert letters == [
        ("0", "not_json", None),
        ("1", "schema", None),
        ("2", "no_price", "m"),
        ("3", "limit", None),
    ]
    assert (b"till", b"\xff") in [(letter["key"], letter["value"]) for letter in running.dead_letters]


def test_events_keep_their_own_field_names_and_keys_need_not_be_text(service):
    running = service({"m": TIMED | {"per_key": True}}, events={"items": "order.lines", "item": "sku"})
    running.running.send(b'{"order": {"lines": [{"sku": "jam", "price": 2}]}}', b"\x00\xff")
    assert running.ask(key="\x00\\xff")["total"] == 2
