"""Spans of time, keys, and the names of items."""

from datetime import UTC, date, datetime

import pytest

from tests.algorithms.files.plain import baskets
from tidemine import TidemineError

SALES = """store,id,time,item
North,1,2024-02-29 23:59:59,a
North,2,2024-03-01 00:00:00,b
South,3,2024-03-31 12:00:00,c
North,4,2024-04-01 00:00:00,d
"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"since": "2024-03-01"}, "bcd"),
        ({"since": "2024-03", "until": "2024-04"}, "bc"),
        ({"since": date(2024, 3, 1), "until": datetime(2024, 3, 31, 12, tzinfo=UTC)}, "b"),
        ({"until": "2024-03-01T01:00+01:00"}, "a"),
        ({"until": 1709251201}, "ab"),
        ({"key": "North", "since": "2024-03"}, "bd"),
    ],
)
def test_a_span_leaves_out_its_end(read_text, options, expected):
    assert baskets(read_text(SALES, **options)) == [[item] for item in expected]


def test_a_span_is_in_the_events_own_zone(read_text):
    text = '{"timestamp": "2024-03-01T00:30", "items": ["a"]}\n'
    text += '{"timestamp": "2024-02-29T23:30", "items": ["b"]}'
    assert baskets(read_text(text, since="2024-03", timezone="Europe/Berlin")) == [["a"]]


def test_an_empty_span_says_what_the_file_covers(read_text):
    assert not len(read_text(SALES, since="2025"))
    assert "from 2024-02-29T23:59:59Z to 2024-04-01T00:00:00Z" in read_text.remarks[-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SALES, {"key": "north"}, "no key 'north'; the nearest are 'North'"),
        (SALES, {"since": "1/3/2024"}, "since='1/3/2024' is not a time"),
        (SALES, {"since": "2024-03", "until": "2024-03"}, "since must come before until"),
        (SALES + "North,5,,e\n", {"until": "2025"}, "line 6: until needs a time"),
        ("id,item\n1,a\n", {"since": "2024"}, "since needs a time.*time_column"),
        ("id,item\n1,a\n", {"key": "North"}, "no keys.*key_column"),
    ],
)
def test_a_selection_that_cannot_be_made(read_text, text, options, message):
    with pytest.raises(TidemineError, match=message):
        read_text(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        "id,item\n1,{0}\n2,{1}\n",
        "{0}:1:1\n{1}:1:1\n",
        '{{"items": ["{0}"]}}\n{{"items": ["{1}"]}}\n',
        "{0}\n{1}\n",
    ],
)
def test_names_are_taken_in_one_unicode_form(read_text, text):
    found = read_text(text.format("caf\u00e9", "cafe\u0301"), "in.txt")
    assert (found.items, baskets(found)) == (["caf\u00e9"], [["caf\u00e9"]] * 2)


def test_names_that_differ_in_case_or_blanks_get_a_remark(read_text):
    read_text("store,id,item\nNorth,1,oat bun\nnorth,1,oat  bun\n")
    assert "items 'oat bun' and 'oat  bun' differ only" in read_text.remarks[-2]
    assert "keys 'North' and 'north' differ only" in read_text.remarks[-1]
