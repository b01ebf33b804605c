"""SPMF text, baskets and files of events."""

import gzip
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.algorithms.files.plain import baskets, examples
from tidemine import InputError, SettingError, read

DATA = Path(__file__).parents[4] / "shared" / "data"


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("1 3 5:17:4 8 5\n007:0:-2.5", "amounts", [[("1", 4), ("3", 8), ("5", 5)], [("007", -2.5)]]),
        ("# note\r\n\r\n 1  3 : 9 : 4 5 \r\n:0:\r\n", "amounts", [[("1", 4), ("3", 5)], []]),
        ("1(0.5) é(1e-3)\n", "probabilities", [[("1", 0.5), ("é", 0.001)]]),
        ("1,2 3,5\n3,-1\n", "quantities", [[("1", 2), ("3", 5)], [("3", -1)]]),
    ],
)
def test_spmf_forms(read_text, text, column, expected):
    assert baskets(read_text(text, "in.txt"), column) == expected
    assert baskets(read_text(gzip.compress(text.encode()), "in.txt.gz"), column) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("in.txt", "1 3 5\n2\n", [["1", "3", "5"], ["2"]]),
        ("in.txt", "bread jam\rjam\r", [["bread", "jam"], ["jam"]]),
        ("in.csv", 'whole milk, "jam, plum"\n\nbread\n', [["whole milk", "jam, plum"], ["bread"]]),
        ("in.csv", "\ufeffa;b;c\na;;\n;;\nb;c;\n", [["a", "b", "c"], ["a"], ["b", "c"]]),
        ("in.csv", "a,b\nb,c\n", [["a", "b"], ["b", "c"]]),
        ("in.txt", '\n{"items": ["a"]}\r\n\n{"items": []}', [["a"], []]),
        ("in.json", '[\n {\n "items": ["a"]},\n {"items": ["b"]}]', [["a"], ["b"]]),
        ("in.csv", "", []),
        ("in.csv", "order_id,item,qty\n", []),
    ],
)
def test_baskets_and_events(read_text, name, text, expected):
    assert baskets(read_text(text, name)) == expected


def test_a_doubt_is_an_error_that_format_settles(read_text):
    with pytest.raises(InputError, match="format"):
        read_text("1,2\n3,4\n", "in.txt")
    assert baskets(read_text("1,2\n3,4\n", format="baskets")) == [["1", "2"], ["3", "4"]]
    assert baskets(read_text("1,2\n3,4\n", format="spmf"), "quantities") == [[("1", 2)], [("3", 4)]]


def test_the_form_is_seen_past_many_comments_and_on_a_long_line(read_text):
    names = "".join(f"@ITEM={item}=fruit {item}\n" for item in range(30_000))
    items = " ".join(map(str, range(10_000)))
    found = read_text(f"{names}{items}:0:{items}\n", "in.txt")
    assert (found.labels["7"], found.amounts[7], list(found.places)) == ("fruit 7", 7, [30_001])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1:1:1\n\n1 2:3:3\n", "line 3: expected"),
        ("1:1:1\n1:3:3 4\n", "line 2: expected"),
        ("1:1:1:1291191960\n", "line 1: '1:1291191960'"),
        ("1:1:1\n1:1:x\n", "line 2: 'x' is not a number"),
        ("1:1:1\n1:1:nan\n", "line 2: 'nan' is not a number"),
        ("1(0.5)\n1(0.5) 2\n", "line 2: expected"),
        ("1(0.5)\n1(1.5)\n", "line 2: a probability"),
        ("1,1 2,1\n1,\n", "line 2: '' is not a number"),
        ('a,b,c\na,b\nb,c,d\n"b,c\nd\n', "cannot be split"),
        ('{"items": []}\n\n{"items": 3}\n', "line 3: expected array"),
        ('{\n"items": []\n}', "each event on one line"),
        (b"a b\ncaf\xe9\n", "line 2: .*encoding"),
        ("a b\n".encode("utf-16-le"), "encoding"),
        (gzip.compress(b"1 2 3\n" * 50)[:-9], "cannot be read"),
    ],
)
def test_a_fault_is_named_with_its_line(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, "in.txt")


def test_a_long_file_of_events_whose_fields_come_late(read_text):
    text = '{"items": ["a"]}\n' * 40_000 + '\n{"key": "k", "items": [{"item": "b", "quantity": 2}, "a"]}\n'
    found = read_text(text, "in.jsonl")
    assert baskets(found, "quantities") == [[("a", 1)]] * 40_000 + [[("b", 2), ("a", 1)]]
    assert (list(found.keys[-2:]), found.places[-1], found.prices) == ([None, "k"], 40_002, None)
    with pytest.raises(InputError, match="line 40003"):
        read_text(text + "x", "in.jsonl")


def test_bad_paths_and_options(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv.*No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(SettingError, match="did you mean item_column"):
        read("in.csv", item_colum="x")
    for encoding in ("klingon", "hex"):
        with pytest.raises(SettingError, match="unknown encoding"):
            read("in.csv", encoding=encoding)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_read_what_a_plain_parser_does(read_text, threads):
    choose = random.Random(1)
    names = [f"{'sku-' * (number % 5)}{number}" for number in range(90_000)]
    rows = [
        [(choose.choice(names), choose.randrange(-99, 9999) / 100) for _ in range(5)] for _ in range(20_000)
    ]
    lines = [
        f"{' '.join(item for item, _ in row)}:0:{' '.join(str(value) for _, value in row)}" for row in rows
    ]
    text = "# a comment with many words\n" + "\n".join(lines)
    found = read_text(text, "in.txt", threads=threads)
    assert baskets(found, "amounts") == rows
    assert len(set(found.items)) == len(found.items)
    np.testing.assert_array_equal(found.places, np.arange(len(rows)) + 2)
    with pytest.raises(InputError, match="line 15002"):
        read_text(text.replace(lines[15_000], "a b:0:1"), "in.txt", threads=threads)


_names = st.text("ab7é-_", min_size=1, max_size=20)
_numbers = st.floats(-1e14, 1e14).map(repr) | st.from_regex(r"-?[0-9]{1,10}(\.[0-9]{0,10})?", fullmatch=True)


@examples
@given(st.lists(st.lists(st.tuples(_names, _numbers), min_size=1, max_size=5), min_size=1, max_size=5))
def test_numbers_are_rounded_as_python_rounds_them(read_text, rows):
    text = "\n".join(" ".join(map(",".join, row)) for row in rows)
    expected = [[(name, float(number)) for name, number in row] for row in rows]
    assert baskets(read_text(text, format="spmf"), "quantities") == expected


_SEEDS = [
    b"1 3 5:17:4 8 5\n1 3:9:4.5 -5\n",
    b"1(0.5) 3(0.9)\n2(1)\n",
    b"1,2 3,5\n1,4\n",
    b"bread,jam\nbread\n",
    b'{"id": 1, "timestamp": "2024-03-01", "items": [{"item": "a", "price": 1}]}\n',
    b"id,item,qty,price,date\n1,a,2,2.5,2024-03-01 08:00\n2,b,1,3,2024-03-02 09:00\n",
    b"receipt;sku;name;total;date;time\n1;007;x;1.234,5;13/03/2024;8:00 pm\n1;b;;(2);13/03/2024;8:01\n",
    b"id,item,probability,date\n1,a,50%,20240301\n",
    b",fig,oat,rye\n0,1,0,2\n1,0,1,\n2,1,1,0\n",
    b"order,date,fig,oat\n7,2024-03-01,true,false\n8,2024-03-02,true,true\n",
    b"TID,Item 1,Item 2\n1,fig,oat\n2,fig,\n",
    b"""id,items,qty\n1,"['a', 'b']","[1, 2]"\n2,[],[]\n""",
    b"order,store,sku,description,total,void\n1,N,a,A,5,no\n,,,B,,\n2,S,a,A,2,yes\n,,b,,,\n",
    b"a b\tc:3:1\t2\nc:1:1\n",
]
_PIECES = [
    *(bytes([byte]) for byte in b' \n\r\t\0\xff:,;()"-.e9#{[/'),
    b"",
    b"9" * 30,
    b"nan",
    b"\xc2\xb2",
    b"PAR1",
]


@examples
@given(
    st.sampled_from(_SEEDS),
    st.lists(st.tuples(st.integers(0, 100), st.integers(0, 4), st.sampled_from(_PIECES)), max_size=6),
    st.sampled_from([None, None, "events", "table", "spmf", "baskets"]),
    st.sampled_from(
        [
            {},
            {},
            {"header": True},
            {"header": False},
            {"item_separator": ";"},
            {"skip_bad_rows": True},
            {"id_column": 1},
        ]
    ),
)
def test_a_damaged_file_is_read_or_refused(read_text, text, edits, form, options):
    for start, length, piece in edits:
        start %= len(text) + 1
        text = text[:start] + piece + text[start + length :]
    try:
        found = read_text(text, "in.txt", format=form, **options)
    except InputError as error:
        assert "in.txt" in str(error)
        return
    assert found.offsets[-1] == len(found.codes) == sum(map(len, baskets(found)))
    assert len(set(found.items)) == len(found.items) and "" not in found.items


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not beside the checkout")
@pytest.mark.parametrize(
    ("name", "count", "column"),
    [
        ("online_retail.csv.gz", 25_900, "prices"),
        ("bakery.csv.gz", 9_531, "times"),
        ("office_sensors.jsonl.gz", 20_560, "probabilities"),
        ("mushroom_negative.txt.gz", 8_124, "amounts"),
        ("chess_uncertain.txt.gz", 3_196, "probabilities"),
        ("foodmart_quantities.txt.gz", 21_556, "quantities"),
    ],
)
def test_public_data_needs_no_options(name, count, column):
    found = read(DATA / name)
    assert len(found) == count
    assert np.isfinite(getattr(found, column)).all()
