import json
import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.ingest.gathered import Gathering
from tidemine.errors import InputError
from tidemine.limits import MAX_LINES
from tidemine_service.config.gather import GatherConfig

T = 1_700_000_040  # A whole minute.
TEMPERATURE = {"names": ["cold", "mild", "warm"], "edges": [19, 23], "error": 0.5}


def by_time(**stated):
    return Gathering(by="time", seconds=60, bands={"temperature": TEMPERATURE}, **stated)


def by_id(**stated):
    return Gathering(by="id", seconds=30, **stated)


def message(key, received, **fields):
    return key, json.dumps(fields).encode(), received


def live(key, second, item, **fields):
    return message(key, T + second, item=item, timestamp=T + second, **fields)


def items(events):
    return [
        (
            event.key,
            [line["item"] for line in event.value["items"]],
        )
        for event in events
    ]


def reasons(refusals):
    return [(refusal.position, refusal.reason) for refusal in refusals]


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        ({"value": 22.8}, {"mild": 0.6554, "warm": 0.3446}),
        ({"value": 23}, {"mild": 0.5, "warm": 0.5}),
        ({"value": 21, "error": 2}, {"cold": 0.1587, "mild": 0.6827, "warm": 0.1587}),
        ({"value": 23, "error": 0}, {"warm": 1}),
        ({"value": "-40"}, {"cold": 1}),
        ({"value": 1e14, "error": 5e-324}, {"warm": 1}),
    ],
)
def test_a_reading_becomes_bands_with_normal_probabilities(reading, expected):
    gatherer = by_time()
    assert gatherer.add([live(b"a", 7, "temperature", **reading)]) == ([], [])
    [event] = gatherer.idle(60)
    lines = [{"item": f"temperature={name}", "probability": chance} for name, chance in expected.items()]
    assert event.value["timestamp"] == T
    assert [{"probability": 1} | line for line in event.value["items"]] == lines


def test_a_fast_sensor_keeps_each_bands_highest_probability_in_fixed_memory():
    gatherer = by_time()
    _, refusals = gatherer.add([live(b"a", 1, "temperature", value=v) for v in [22.8, 23.2] * MAX_LINES])
    assert not refusals
    assert gatherer.nbytes < 2000
    assert [line["probability"] for line in gatherer.idle(70)[0].value["items"]] == [0.6554] * 2


def test_a_bucket_waits_out_its_grace_and_then_refuses_latecomers():
    gatherer = by_time()
    straggler = message(b"a", T + 64, item="z", timestamp=T + 59)
    assert gatherer.add([live(b"a", 1, "x"), live(b"b", 2, "y"), live(b"a", 62, "w"), straggler]) == ([], [])
    events, refusals = gatherer.add([live(b"b", 70, "v"), message(b"a", T + 71, item="z", timestamp=T + 58)])
    assert sorted(items(events)) == [(b"a", ["x", "z"]), (b"b", ["y"])]
    assert reasons(refusals) == [(1, "late")]


def test_a_replay_of_one_key_after_another_loses_nothing():
    gatherer, now = by_time(), time.time()
    replay = [message(key, now, item="x", timestamp=T + 20 * i) for key in (b"a", b"b") for i in range(30)]
    events, refusals = gatherer.add(replay)
    assert (len(events), refusals) == (18, [])
    assert sorted(items(events + gatherer.idle(65))) == [(b"a", ["x"] * 3)] * 10 + [(b"b", ["x"] * 3)] * 10


def test_a_time_in_the_future_closes_nothing():
    gatherer = by_time()
    ahead = message(b"a", T + 2, item="ahead", timestamp=T + 600)
    far = message(b"a", T + 3, item="far", timestamp="2999-01-01")
    events, refusals = gatherer.add([live(b"a", 1, "x"), ahead, far, live(b"a", 4, "y")])
    assert (events, reasons(refusals)) == ([], [(2, "future")])
    assert items(gatherer.idle(61)) == [(b"a", ["x", "y"])]


def test_lines_with_one_id_are_a_receipt_until_a_quiet_gap():
    gatherer = by_id()
    first = message(b"s", T, id=7, item="bread", quantity=2, price="2.50")
    others = [message(b"t", T + 1, id=7, item="tea"), message(b"s", T + 29, id=7, item="jam", amount=-4)]
    assert gatherer.add([first, *others]) == ([], [])
    assert gatherer.add([message(b"u", T + 29, id=7, item="milk")]) == ([], [])
    assert items(gatherer.idle(29)) == [(b"t", ["tea"])]
    [event, _] = gatherer.idle(1)
    lines = [{"item": "bread", "quantity": 2, "price": 2.5}, {"item": "jam", "amount": -4}]
    assert (event.value, event.received) == ({"id": "7", "items": lines}, T)
    assert gatherer.nbytes == 0


def test_a_replayed_id_from_another_day_is_another_receipt():
    gatherer, now = by_id(), time.time()
    events, _ = gatherer.add(
        [message(None, now, id=1, item=f"day{d}", timestamp=T + d * 86400) for d in (0, 1)]
    )
    assert items(events + gatherer.idle(30)) == [(None, ["day0"]), (None, ["day1"])]


def test_whole_events_pass_in_their_place_with_the_mapped_names():
    gatherer = by_id(events={"items": "lines", "item": "product.sku", "id": "receipt", "optional": ["id"]})
    events, refusals = gatherer.add(
        [
            message(None, T, receipt=1, product={"sku": "line"}),
            message(None, T, lines=["before"]),
            message(None, T + 40, receipt=2, product={"sku": "open"}),
            message(None, T + 40, lines=[{"product": {"sku": "after"}}]),
        ]
    )
    assert ([event.value["lines"] for event in events], refusals) == (
        [[{"item": "before"}], [{"item": "line"}], [{"product": {"sku": "after"}}]],
        [],
    )


@pytest.mark.parametrize(
    ("value", "reason", "words"),
    [
        (None, "not_json", "not JSON"),
        (b'{"item": "temperature"}', "schema", "needs a number in value"),
        (b'{"item": "noise", "value": 3}', "schema", "no bands for readings of 'noise'"),
        (b'{"item": "temperature", "value": 3, "error": -1}', "schema", "negative"),
        (b'{"item": "temperature", "value": "NaN"}', "limit", "value"),
        (b'{"item": "x", "timestamp": "noon"}', "schema", "ISO 8601"),
        (b'{"item": "x", "y": ' + b"[" * 100_000, "limit", "nested"),
        (b" " * 1_000_001, "limit", "bytes"),
    ],
    ids=range(8),
)
def test_a_bad_message_costs_only_itself(value, reason, words):
    gatherer = by_time()
    _, [refusal] = gatherer.add([live(b"a", 1, "x"), (b"a", value, T + 2), live(b"a", 3, "y")])
    assert (refusal.position, refusal.reason) == (1, reason)
    assert words in refusal.message
    assert items(gatherer.idle(70)) == [(b"a", ["x", "y"])]


def test_a_message_needs_an_id_and_on_many_partitions_a_key():
    gatherer = Gathering(by="id", seconds=1, keyless=False)
    _, refusals = gatherer.add([message(None, T, id=1, item="x"), message(b"a", T, item="x")])
    assert ["needs a key" in refusals[0].message, "needs id" in refusals[1].message] == [True, True]


def test_a_full_transaction_refuses_further_lines():
    gatherer = by_id()
    _, refusals = gatherer.add([message(None, T, id=1, item="x")] * (MAX_LINES + 1))
    assert reasons(refusals) == [(MAX_LINES, "limit")]
    assert items(gatherer.idle(30)) == [(None, ["x"] * MAX_LINES)]


@pytest.mark.parametrize("make", [by_time, by_id])
@pytest.mark.parametrize("fast_ones", [1, 20])
def test_one_fast_clock_costs_no_other_key_a_message(make, fast_ones):
    messages = [live(key, second, "x", id=1) for second in range(29) for key in (b"a", b"b")]
    messages[4:4] = [live(b"fast", 3000 + n / 10, "y", id=1) for n in range(fast_ones)]
    gatherer = make()
    events, refusals = gatherer.add(messages)
    assert refusals == []
    assert sorted(items(events + gatherer.idle(70))) == [
        (b"a", ["x"] * 29),
        (b"b", ["x"] * 29),
        (b"fast", ["y"] * fast_ones),
    ]


@pytest.mark.parametrize("make", [by_time, by_id])
def test_a_silent_keys_transaction_closes_while_only_one_other_goes_on(make):
    busy = [live(b"busy", second, "y", id=second) for second in range(1, 200)]
    events, _ = make().add([live(b"silent", 0, "x", id=1), *busy])
    assert (b"silent", ["x"]) in items(events)


def test_redelivered_lines_count_once_while_open_and_after_closing():
    gatherer = by_id()
    lines = [live(b"s", 0, "beer", id=7, line_id=n, quantity=6) for n in range(3)]
    assert gatherer.add([*lines, lines[2]]) == ([], [])
    assert items(gatherer.idle(30)) == [(b"s", ["beer"] * 3)]
    gatherer.restart()
    assert gatherer.add(lines[1:]) == ([], [])
    assert (gatherer.idle(30), gatherer.duplicates) == ([], 3)
    gatherer.add([live(b"s", 86_400, "beer", id=7, line_id=0, quantity=6)])
    assert items(gatherer.idle(30)) == [(b"s", ["beer"])]


def test_in_a_bucket_a_message_is_known_by_its_id():
    gatherer = by_time()
    sales = [live(b"s", 1, "beer", id=1), live(b"s", 1, "beer", id=2), live(b"s", 1, "jam", id=2)]
    gatherer.add([*sales, *sales, live(b"s", 2, "tea"), live(b"s", 2, "tea")])
    assert items(gatherer.idle(70)) == [(b"s", ["beer", "beer", "jam", "tea", "tea"])]


def test_the_key_may_stand_in_the_message():
    gatherer = by_id(events={"key": "store"})
    gatherer.add([message(None, T, id=1, item=store, store=store) for store in "aba"])
    assert [event.text_key for event in gatherer.idle(30)] == ["a", "b"]


def test_a_mistyped_error_field_takes_no_default():
    reading = live(b"a", 1, "temperature", value=20, sigma=3)
    assert reasons(by_time(error_field="sigam").add([reading])[1]) == [(0, "schema")]
    assert by_time(error_field="sigam", events={"optional": ["error"]}).add([reading]) == ([], [])


def test_past_the_memory_limit_the_longest_quiet_closes_and_nothing_is_lost():
    gatherer = by_id(open_megabytes=0.1)
    events, refusals = gatherer.add([message(None, T, id=i // 2, item=str(i // 2)) for i in range(4000)])
    assert gatherer.nbytes <= 100_000
    assert (gatherer.closed_early, refusals) == (len(events), [])
    assert items(events + gatherer.idle(30)) == [(None, [str(i)] * 2) for i in range(2000)]


def test_storing_costs_what_is_new_and_the_records_stay_bounded():
    gatherer, written = by_id(), 0
    gatherer.add([message(None, T, id=i % 500, item="x" * 40) for i in range(5000)])
    [whole] = gatherer.store()
    assert gatherer.store() == []
    for line_id in range(3000):
        gatherer.add([message(None, T, id=0, item="y", line_id=line_id)])
        written += sum(map(len, gatherer.store()))
    assert written < 3000 * 400
    assert sum(map(len, gatherer.stored)) < 3 * len(whole)


IDENTIFIED = [{"item": item, "line_id": line_id} for item in "pq" for line_id in (1, 2)]
STEPS = st.lists(
    st.tuples(
        st.sampled_from([b"a", b"b", None]),
        st.integers(0, 25),
        st.integers(-90, 30),
        st.sampled_from(
            [{"item": "x"}, {"item": "temperature", "value": 19.2}, {"item": "y", "price": 2}, *IDENTIFIED]
        ),
        st.integers(0, 3),
        st.sampled_from(["go on", "poll", "store", "restart"]),
    ),
    max_size=120,
)


@settings(deadline=None, derandomize=True, database=None)
@given(STEPS, st.sampled_from([by_time, by_id]))
def test_polls_and_restarts_change_nothing(steps, make):
    clock, messages = T, []
    for key, pause, skew, fields, id, _ in steps:
        clock += pause
        messages.append(message(key, clock, id=id, timestamp=clock + skew, **fields))
    steady = make()
    expected = steady.add(messages)[0] + steady.idle(1000)

    gatherer, events, start = make(), [], 0
    for end, (*_, action) in enumerate(steps, 1):
        if action != "go on":
            events += gatherer.add(messages[start:end])[0]
            start = end
        if action == "store":
            gatherer.store()
        if action == "restart":
            gatherer.restart()
    assert events + gatherer.add(messages[start:])[0] + gatherer.idle(1000) == expected


@settings(deadline=None, derandomize=True, database=None)
@given(st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_damaged_state_is_refused_or_at_least_usable(position, noise):
    gatherer = by_time()
    gatherer.add([live(b"a", 1, "x"), live(b"b", 70, "temperature", value=19), live(b"b", 71, "y")])
    [data] = gatherer.store()
    position %= len(data)
    try:
        gatherer.open([data[:position] + noise + data[position + len(noise) :]])
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert len(gatherer.idle(math.inf)) <= 2


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        ({"bands": {"t": {"names": ["a", "b"], "edges": [0, 1, 2]}}}, "one fewer"),
        ({"bands": {"t": {"names": ["a", "b", "c"], "edges": [2, 2]}}}, "must rise"),
        ({"bands": {"t": {"names": ["a", "a"], "edges": [2]}}}, "must differ"),
        ({"by": "id", "grace_seconds": 1}, "applies only"),
    ],
)
def test_a_bad_configuration_says_why(stated, words):
    with pytest.raises(ValidationError, match=words):
        GatherConfig(**{"by": "time", "seconds": 1} | stated)
