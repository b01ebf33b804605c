import json
import random
import re
from datetime import datetime
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.algorithms.files.plain import baskets, examples
from tidemine import InputError, SettingError
from tidemine.events import (
    MAX_DEPTH,
    MAX_EVENT_BYTES,
    MAX_LINES,
    MAX_TEXT,
    REASONS,
    EventMapping,
    decode_events,
    encode_events,
    event_schema,
    to_transactions,
)
from tidemine.events.paths import put_at

GOOD = b'{"items": ["a"]}'
PATHS = {"items": "order.lines", "item": "product.sku", "quantity": "qty", "id": "meta.id", "timestamp": "at"}
NESTED = EventMapping(**PATHS, optional=("quantity", "id", "timestamp"))


def line(**fields):
    return json.dumps({"items": [{"item": "a", **fields}]}).encode()


def nested(depth):
    return b'{"items": [], "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


def test_an_event_gives_its_fields_and_defaults():
    event = {
        "id": 536365,
        "timestamp": "2010-12-01T09:26:00+01:00",
        "till": {"unknown": ["field"]},
        "items": [{"item": 7, "quantity": 6, "price": "3.39"}, {"item": "007", "probability": 0.8}, "7"],
    }
    found, rejections = decode_events([json.dumps(event).encode()])
    assert not rejections
    assert baskets(found, "quantities", "prices", "probabilities") == [
        [("7", 6, 3.39, 1), ("007", 1, None, 0.8), ("7", 1, None, 1)]
    ]
    assert (found.items, found.amounts, list(found.ids), list(found.times)) == (
        ["7", "007"],
        None,
        ["536365"],
        [1291191960],
    )


@pytest.mark.parametrize(
    ("message", "reason", "named"),
    [
        (None, "not_json", "not JSON"),
        (b'{"items": ["a"]', "not_json", "not JSON"),
        (GOOD + b"," + GOOD, "not_json", "not JSON"),
        (b'{"items": ["\xff"]}', "not_json", "(?i)utf-8"),
        (line(price=float("nan")), "not_json", "not JSON"),
        (b"[]", "schema", "object"),
        (b"{}", "schema", "items"),
        (b'{"items": [""]}', "schema", "items"),
        (b'{"items": [true]}', "schema", "bool"),
        (line(quantity=True), "schema", "quantity"),
        (line(price="cheap"), "schema", "price"),
        (line(probability=1.5), "schema", "probability"),
        (b'{"items": [], "timestamp": "yesterday"}', "schema", "yesterday"),
        (b'{"items": [], "timestamp": 40000000000}', "schema", "2999"),
        (b'{"items": [], "timestamp": "0001-01-01T00:00:00+05:00"}', "schema", "1900"),
        (line(price="NaN"), "limit", "price"),
        (line(amount="Infinity"), "limit", "amount"),
        (line(quantity=1e15), "limit", "quantity"),
        (b'{"items": [{"item": "a", "price": 1e999}]}', "limit", "price"),
        (line(item="x" * (MAX_TEXT + 1)), "limit", str(MAX_TEXT)),
        (json.dumps({"items": [1] * (MAX_LINES + 1)}).encode(), "limit", str(MAX_LINES)),
        (GOOD + b" " * MAX_EVENT_BYTES, "limit", "bytes"),
        (nested(MAX_DEPTH + 1), "limit", "nested"),
        (b'\0\0\0\0"' + nested(100_000), "limit", "nested"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_message_costs_only_itself(message, reason, named):
    found, [rejection] = decode_events([GOOD, message, GOOD])
    assert (baskets(found), list(found.places)) == ([["a"], ["a"]], [0, 2])
    assert rejection[:2] == (1, reason)
    assert re.search(named, rejection.message)


def test_events_at_the_limits_are_taken():
    brackets_in_text = json.dumps({"items": [], "note": '\\"' + "[" * 500}).encode()
    long_basket = json.dumps({"items": [{"item": 1}] * MAX_LINES}).encode()
    found, rejections = decode_events(
        [nested(MAX_DEPTH), brackets_in_text, long_basket, line(item="é" * MAX_TEXT)]
    )
    assert (len(found), rejections) == (4, [])


def test_the_registry_header_is_skipped():
    assert baskets(decode_events([b"\0\0\0\x01{" + GOOD])[0]) == [["a"]]


def test_a_mapping_reads_a_producers_own_names():
    event = b'{"at": 5, "items": 3, "order": {"lines": [{"product": {"sku": "x"}, "qty": 2}, "y"]}}'
    found, [rejection] = decode_events([event, b'{"order": {"lines": [{"product": {}}]}}'], NESTED)
    assert (baskets(found, "quantities"), list(found.times), found.ids) == ([[("x", 2), ("y", 1)]], [5], None)
    assert "sku at order.lines[0].product" in rejection.message
    assert event_schema(NESTED)["$defs"]["Event"]["required"] == ["order"]


@pytest.mark.parametrize(
    ("name", "mistyped"), [("quantity", "qyt"), ("id", "meta.di"), ("id", "mtea.id"), ("timestamp", "ta")]
)
def test_a_mistyped_mapping_takes_no_default(name, mistyped):
    event = b'{"at": 5, "meta": {"id": 1}, "order": {"lines": [{"product": {"sku": "x"}, "qty": 10}]}}'
    assert decode_events([event], EventMapping(**PATHS))[1] == []
    found, [rejection] = decode_events([event], EventMapping(**PATHS | {name: mistyped}))
    assert (len(found), rejection.reason) == (0, "schema")
    assert any(f"field {step}" in rejection.message for step in mistyped.split("."))
    assert "optional" in rejection.message


@pytest.mark.parametrize("lines", ['["x"]', '[{"item": "x", "qty": null}]'])
def test_a_mapped_field_is_not_given_by_null_or_a_bare_item(lines):
    event = f'{{"items": {lines}}}'.encode()
    assert [rejection.reason for rejection in decode_events([event], EventMapping(quantity="qty"))[1]] == [
        "schema"
    ]
    assert decode_events([event], EventMapping(quantity="qty", optional=("quantity",)))[1] == []


def test_a_reason_does_not_depend_on_the_names_in_its_message():
    _, [rejection] = decode_events([b'{"items": [{"item": "a"}]}'], EventMapping(price="out of range"))
    assert rejection.reason == "schema"


@pytest.mark.parametrize("paths", [{"price": "amount"}, {"items": "id.lines"}, {"item": "a..b"}, {"id": ""}])
def test_a_mapping_that_cannot_work_is_refused(paths):
    with pytest.raises(SettingError, match="mapped"):
        EventMapping(**paths)


def test_the_library_takes_plain_objects():
    found = to_transactions(
        [
            {"bread": 2, 7: np.float32(0.5)},
            ["bread", np.str_("jam"), np.int64(7)],
            [("bread", 3, Decimal("2.5"))],
            {"items": [{"item": "jam", "price": 4}], "key": 12, "timestamp": datetime(1970, 1, 2)},
            {"items": 2},
            set(),
        ]
    )
    expected = [
        [("bread", 2, None), ("7", 0.5, None)],
        [("bread", 1, None), ("jam", 1, None), ("7", 1, None)],
        [("bread", 3, 2.5)],
        [("jam", 1, 4)],
        [("items", 2, None)],
        [],
    ]
    assert baskets(found, "quantities", "prices") == expected
    assert (found.keys[3], found.times[3]) == ("12", 86400)
    assert baskets(to_transactions(iter(found)), "quantities", "prices") == expected


@pytest.mark.parametrize(
    "bad", ["bread", 3, {"a": "many"}, {"a": float("nan")}, {"a": True}, [object()], [None], ["\ud800"]]
)
def test_the_library_names_a_bad_transaction(bad):
    with pytest.raises(InputError, match="transaction 2"):
        to_transactions([["a"], bad])


@pytest.mark.parametrize(
    "path",
    [str, "x{}".format, "a_name_that_takes_more_than_thirty_one_bytes_{}".format, "inner.{}".format],
    ids=["standard", "renamed", "long", "nested"],
)
def test_each_field_reaches_its_column_however_it_is_named_and_ordered(path):
    rng, defaults = (
        random.Random(1),
        {"quantity": 1, "price": None, "amount": None, "probability": 1, "cost": None},
    )
    mapping = EventMapping(
        item=path("item"), **{name: path(name) for name in defaults}, optional=tuple(defaults)
    )
    events, expected = [], []
    for length in [0, 1, 15, 16, 300, *rng.choices(range(9), k=50)]:
        events.append([])
        expected.append([])
        for item in rng.choices([7, -300, 2**40, "a", "b" * 7, "c" * 8, "é" * 200], k=length):
            stated = {
                name: rng.choice([None, 0, 1, rng.random()])
                for name in rng.sample(list(defaults), rng.randrange(6))
            }
            written = {}
            for name, value in rng.sample([*stated.items(), ("item", item), ("other", [1])], len(stated) + 2):
                put_at(written, path(name), value)
            events[-1].append(written if stated else item)
            values = defaults | {name: value for name, value in stated.items() if value is not None}
            expected[-1].append((str(item), *values.values()))
    found, rejections = decode_events([json.dumps({"items": lines}).encode() for lines in events], mapping)
    assert not rejections
    assert baskets(found, "quantities", "prices", "amounts", "probabilities", "costs") == expected


_numbers = st.floats(-1e14, 1e14)
_lines = st.fixed_dictionaries(
    {"item": st.text(min_size=1, max_size=8)},
    optional={"quantity": _numbers, "price": _numbers, "amount": _numbers, "probability": st.floats(0, 1)},
)
_events = st.fixed_dictionaries(
    {"items": st.lists(_lines, max_size=4)},
    optional={"id": st.text(max_size=4), "timestamp": st.floats(0, 4e9)},
)
_json = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=30),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["items", "item", "price", "quantity", "id", "timestamp"]), inner)
    ),
)


@examples
@given(st.lists(_events, max_size=4), st.sampled_from([None, NESTED]))
def test_encoding_then_decoding_changes_nothing(events, mapping):
    written = to_transactions(events)
    found, rejections = decode_events(encode_events(written, mapping), mapping)
    assert not rejections
    assert baskets(found) == [[normalize("NFC", line["item"]) for line in event["items"]] for event in events]
    for name in ("quantities", "prices", "amounts", "probabilities", "times", "ids"):
        np.testing.assert_array_equal(getattr(found, name), getattr(written, name))


@examples
@given(st.lists(st.binary() | (_json | _events).map(lambda value: json.dumps(value).encode()), max_size=5))
def test_any_message_is_taken_or_refused_as_it_would_be_alone(messages):
    found, rejections = decode_events(messages)
    alone = [decode_events([message]) for message in messages]
    assert baskets(found) == [basket for one, _ in alone for basket in baskets(one)]
    assert [rejection.position for rejection in rejections] == [
        at for at, (_, bad) in enumerate(alone) if bad
    ]
    assert {rejection.reason for rejection in rejections} <= set(REASONS)
