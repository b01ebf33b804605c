import pytest

from tests.ingest.gathered import Gathering
from tests.ingest.test_gathering import TEMPERATURE, T, by_time, items, live, message, reasons

MINER = {"algorithm": "uds-fim", "window_batches": 0}
GATHER = {"by": "time", "seconds": 60, "bands": {"temperature": TEMPERATURE}}


@pytest.mark.parametrize("make", [by_time, lambda: Gathering(by="time", seconds=60)])
def test_a_state_is_part_of_its_item(make):
    gatherer = make()
    states = [
        live(b"a", 1, "door", value="closed"),
        live(b"a", 2, "light", value=False),
        live(b"a", 3, "busy"),
    ]
    assert gatherer.add(states * 2) == ([], [])
    assert items(gatherer.idle(70)) == [(b"a", ["busy", "busy", "door=closed", "light=false"])]


def test_a_number_is_a_state_only_where_that_is_said():
    reading = live(b"a", 1, "occupied", value=0)
    assert reasons(by_time().add([reading])[1]) == [(0, "schema")]
    (gatherer := by_time(states=["occupied"])).add([reading])
    assert items(gatherer.idle(70)) == [(b"a", ["occupied=0"])]


def test_a_message_holds_several_readings_and_a_bad_one_costs_no_other():
    bands = {"temperature": TEMPERATURE | {"valid": [-40, 85], "error": 0}}
    gatherer = Gathering(by="time", seconds=60, bands=bands, readings=["air.temperature", "door"])
    events, refusals = gatherer.add(
        [
            message(b"a", T, air={"temperature": 21}, door="open", battery=3),
            message(b"b", T, air={"temperature": -999}, door=True),
            message(b"c", T, air=None, battery=3),
            message(b"d", T, items=["whole"]),
        ]
    )
    assert items(events + gatherer.idle(70)) == [
        (b"d", ["whole"]),
        (b"a", ["temperature=mild", "door=open"]),
        (b"b", ["door=true"]),
    ]
    assert reasons(refusals) == [(1, "limit"), (2, "schema")]
    assert "-999, outside its valid range" in refusals[0].message


def test_a_list_of_readings_is_gathered_as_single_ones_are():
    gatherer = Gathering(
        by="time", seconds=60, bands={"temperature": TEMPERATURE | {"valid": [-40, 85], "error": 0}}
    )
    door = {"item": "door", "value": "open"}
    events, refusals = gatherer.add(
        [
            message(b"a", T, items=[{"item": "temperature", "value": 21}, door, "busy"]),
            message(b"a", T + 1, item="light", value=True),
            message(b"b", T, items=[{"item": "temperature", "value": -999}, door]),
            message(b"c", T, items=[{"item": "whole", "quantity": 2}]),
        ]
    )
    assert items(events + gatherer.idle(70)) == [
        (b"c", ["whole"]),
        (b"a", ["temperature=mild", "door=open", "busy", "light=true"]),
        (b"b", ["door=open"]),
    ]
    assert reasons(refusals) == [(2, "limit")]


def test_bands_of_one_sensor_never_share_a_pattern(service):
    running = service({"m": MINER | {"every_seconds": 1, "min_length": 2}}, gather=GATHER)
    running.send([{"item": "temperature", "value": 23}, {"item": "busy"}])
    running.wait(70)
    running.wait(2)
    expected = [["busy", "temperature=mild"], ["busy", "temperature=warm"]]
    for result in (running.triggered("timer")[-1], running.ask(top_k=10)):
        assert [pattern["items"] for pattern in result["patterns"]] == expected


def test_keys_gone_silent_are_counted(service):
    running = service({"m": MINER}, gather=GATHER | {"silent_seconds": 300})
    running.send([{"item": "busy", "key": key} for key in "ab"])
    counts = []
    for _ in range(2):
        running.wait(200)
        running.send([{"item": "busy", "key": "a"}])
        running.settle()
        counts.append(running.metric("silent_keys", miner="m"))
    assert counts == [0, 1]
