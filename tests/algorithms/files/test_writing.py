import csv
import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.algorithms.files.plain import examples
from tidemine import Result, SettingError
from tidemine.output.json import json_chunks, json_lines, json_patterns
from tidemine.output.writers import ResultWriter, write
from tidemine.result import from_json

PATTERNS = [
    {"items": ["a", "whole milk"], "value": 950.25, "count": 4},
    {"items": ["é"], "value": 3, "count": 1},
]
RULES = [{"antecedent": ["a"], "consequent": ["b", "c"], "value": 2, "confidence": 0.5, "lift": 1.25}]
RANGES = [{"items": ["a", "b"], "quantities": [[1, 2], [40000, 40000]], "value": 7, "count": 2}]


def result_of(patterns, algorithm="hui", **more):
    return from_json({"algorithm": algorithm, "patterns": patterns, **more})


def written(result, path):
    write(result, path)
    return path.read_text(encoding="utf-8")


_items = st.lists(st.text(min_size=1, max_size=30), min_size=1, max_size=4, unique=True).map(sorted)
_values = st.floats(allow_nan=False, allow_infinity=False)
_patterns = st.lists(
    st.fixed_dictionaries({"items": _items, "value": _values, "count": st.integers(1, 2**62)})
)
_rules = st.lists(
    st.fixed_dictionaries(
        dict.fromkeys(["antecedent", "consequent"], _items)
        | dict.fromkeys(["value", "confidence", "lift"], _values)
    ),
    max_size=4,
)


@examples
@given(_patterns, _rules)
def test_json_holds_the_result_whole_and_in_lines(patterns, rules):
    result = result_of(patterns, rules=rules, key='"k"', start_time="2010-12-01T08:26:00.250000Z")
    whole = json.loads(b"".join(json_chunks(result)))
    assert (whole["patterns"], whole["rules"], whole["key"]) == (patterns, rules, '"k"')
    assert whole["start_time"] == "2010-12-01T08:26:00.250000Z"
    assert list(map(json.loads, json_lines(result.columns()).split(b"\n")[:-1])) == patterns


@pytest.mark.parametrize("threads", [1, 3])
def test_a_result_of_many_chunks_keeps_its_order(tmp_path, threads):
    count = 150_000
    offsets, numbers = np.arange(count + 1) * 2, np.arange(count)
    codes = np.column_stack([numbers % 7, 7 + numbers % 3]).ravel().astype(np.int32)
    result = Result("shau", list("abcdefghij"), offsets, codes, numbers / 8, numbers)
    write(result, tmp_path / "out.txt", threads=threads)
    expected = [f"{' '.join(pattern.items)} #AUTIL: {pattern.value}" for pattern in result]
    assert (tmp_path / "out.txt").read_text().splitlines() == expected
    assert json_lines(result.columns())[:-1].replace(b"\n", b",") == json_patterns(result)[1:-1]


def test_spmf_text(tmp_path):
    path = tmp_path / "out.txt"
    assert written(result_of(PATTERNS), path) == "a whole_milk #UTIL: 950.25\né #UTIL: 3.0\n"
    assert written(result_of(RANGES, "ihuqi"), path) == "(a,1,2) (b,40000) #UTIL: 7\n"
    assert written(result_of(PATTERNS[1:], "uds-fim", rules=RULES), path) == "é #SUP: 3\n"
    assert (tmp_path / "out.rules.txt").read_text() == "a ==> b c #SUP: 2 #CONF: 0.5 #LIFT: 1.25\n"
    assert written(result_of([]), path) == ""


def test_csv(tmp_path):
    path = tmp_path / "out.csv"
    assert written(result_of(RANGES, "ihuqi", labels={"a": 'A 7" pie'}), path) == (
        'items,labels,quantities,value,count\n"a | b","A 7"" pie | b","1..2 | 40000",7.0,2\n'
    )
    assert written(result_of([], rules=RULES), path) == "items,value,count\n"
    assert (tmp_path / "out.rules.csv").read_text().splitlines()[1] == '"a","b | c",2.0,0.5,1.25'


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", '=",=1'])
def test_no_csv_cell_starts_a_formula(tmp_path, name):
    rule = RULES[0] | {"antecedent": [name], "consequent": [name, "z"]}
    result = result_of(
        [{"items": [name, "z"], "value": 1, "count": 1}], key=name, labels={name: name}, rules=[rule]
    )
    with ResultWriter(tmp_path / "out.csv", tagged=True) as writer:
        writer.add(result)
    rows = []
    for path in writer.paths:
        with path.open(newline="") as file:
            rows.append(list(csv.reader(file))[1][:4])
    assert rows == [
        [f"'{name}", "", f"'{name} | z", f"'{name} | z"],
        [f"'{name}", "", f"'{name}", f"'{name} | z"],
    ]


def test_an_empty_label_stays_empty_in_csv(tmp_path):
    result = result_of([{"items": ["a"], "value": 1, "count": 1}], labels={"a": ""})
    assert written(result, tmp_path / "out.csv").splitlines()[1] == '"a","",1.0,1'


def test_parquet_holds_several_results(tmp_path):
    with ResultWriter(tmp_path / "out.parquet", tagged=True) as writer:
        writer.add(result_of([], rules=[]))
        writer.add(result_of(PATTERNS, key="north", last_batch=3, rules=RULES))
    tags = {"key": "north", "batch": 3, "start_time": None, "end_time": None}
    assert pq.read_table(writer.paths[0]).to_pylist() == [tags | pattern for pattern in PATTERNS]
    assert pq.read_table(writer.paths[1]).to_pylist() == [tags | RULES[0]]


def test_json_lines_carry_ranges_and_the_labels_in_use(tmp_path):
    result = replace(result_of(RANGES, "ihuqi"), labels={"a": "Apple", "z": "Zest"})
    line = json.loads(written(result, tmp_path / "out.jsonl"))
    assert (line["patterns"], line["labels"]) == (RANGES, {"a": "Apple"})


@pytest.mark.parametrize(("name", "message"), [("out.doc", r"\.csv"), ("absent/out.csv", "no folder")])
def test_a_bad_destination_is_refused_at_once(tmp_path, name, message):
    with pytest.raises(SettingError, match=message):
        ResultWriter(tmp_path / name)
