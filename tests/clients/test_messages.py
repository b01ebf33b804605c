import json
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devtools.schemas import DOCS, generated
from tidemine.constraints.containing import Containing
from tidemine.errors import InputError
from tidemine.result import from_json
from tidemine.settings import QUERY_SETTINGS, Settings
from tidemine_service.messages import BadRequest, Publisher, decode_request
from tidemine_service.messages.parts import Joiner
from tidemine_service.messages.rendering import changes_between, render
from tidemine_service.messages.tasks import Comparing, Suggesting

LIMIT = 100_000
PUBLISHER = Publisher("shop", LIMIT)
MINERS = {
    "m": Settings.of("sum", min_value=5, max_patterns=1000, max_seconds=10),
    "keyed": Settings.of("ihuqi", per_key=True, max_patterns=0),
}


def schema(name):
    return json.loads((DOCS / "schemas" / f"{name}.json").read_text())


def result_of(patterns, algorithm="hui", **fields):
    return from_json({"algorithm": algorithm, "patterns": patterns, **fields})


def numbered(numbers):
    return [{"items": [f'a"{n}', f"é{n % 7}"], "value": n + 0.5, "count": n} for n in numbers]


def joined(messages):
    joiner = Joiner()
    *unfinished, whole = [joiner.add(message.value) for message in messages]
    assert not any(unfinished)
    return whole


def test_the_schemas_and_the_manual_are_those_of_the_models():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run make schemas"


@pytest.mark.parametrize("name", ["event", "request", "result", "suggestions", "error"])
def test_the_manuals_example_follows_its_schema(name):
    jsonschema.Draft7Validator.check_schema(schema(name))
    example = (DOCS / "messages.md").read_text().split(f"```json {name}\n")[1].split("```")[0]
    jsonschema.validate(json.loads(example), schema(name))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({}, schema(name))


def test_a_large_result_goes_in_parts_that_join_to_the_whole():
    rules = [
        {"antecedent": ["x"], "consequent": [str(n)], "value": 1, "confidence": 0.5, "lift": 2}
        for n in range(3000)
    ]
    previous = result_of(numbered(range(4000)))
    current = result_of(numbered(range(3000, 9000)), "uds-fim", rules=rules, key="\x01" * 256)
    labels = {f'a"{n}': f'a,\n  "label" {n}' for n in range(10_000)}
    before, now = render([previous])[0], render([replace(current, labels=labels)])[0]
    [changes] = changes_between([before.patterns], [now.patterns])
    messages = PUBLISHER.result("m", now, "timer", changes=changes)

    assert len(messages) > 5
    assert max(message.nbytes for message in messages) <= LIMIT
    assert len({dict(message.headers)["ce_id"] for message in messages}) == len(messages)
    assert {message.key for message in messages} == {b"\x01" * 256}
    assert {
        json.loads(message.value).keys() | {"before", "remark"} == schema("result")["properties"].keys()
        for message in messages
    } == {True}
    jsonschema.validate(json.loads(messages[-1].value), schema("result"))
    whole = joined(messages)
    assert (whole["patterns"], whole["rules"]) == (numbered(range(3000, 9000)), rules)
    assert (whole["entered"], whole["left"]) == (numbered(range(4000, 9000)), numbered(range(3000)))
    assert whole["labels"] == dict(list(labels.items())[:9000])
    assert joined(messages[1:]) is None


def test_an_empty_result_is_one_message_with_cloudevents_headers():
    [message] = PUBLISHER.result("m", *render([result_of([])]), "request", "r1")
    body, headers = json.loads(message.value), dict(message.headers)
    jsonschema.validate(body, schema("result"))
    assert (body["patterns"], body["part"], body["parts"], body["request_id"]) == ([], 1, 1, "r1")
    assert headers.pop("ce_time").endswith(b"Z")
    assert headers == {
        "content-type": b"application/json",
        "ce_specversion": b"1.0",
        "ce_id": f"{body['id']}/1".encode(),
        "ce_type": b"tidemine.result",
        "ce_source": b"/tidemine/shop/m",
    }


def test_a_pattern_that_fits_no_message_gives_an_error():
    huge = result_of([{"items": [f"{n:0200}" for n in range(600)], "value": 1, "count": 1}])
    [message] = PUBLISHER.result("m", *render([huge]), "request", "r1")
    jsonschema.validate(body := json.loads(message.value), schema("error"))
    assert (body["request_id"], "max_length" in body["error"]) == ("r1", True)


@pytest.mark.parametrize(
    "value", [None, b"[]", b"7", b'"error"', b'{"patterns": {}}', b'{"error": 1}', b"\xff"]
)
def test_a_foreign_message_on_a_pattern_topic_is_recognised(value):
    with pytest.raises(InputError):
        Joiner().add(value)


RANGES = st.sampled_from([(1, 1), (1, 2), (2, 2)])
PATTERNS = st.lists(
    st.dictionaries(st.sampled_from("abcd"), RANGES, min_size=1), unique_by=lambda p: str(sorted(p.items()))
)


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(PATTERNS, PATTERNS), min_size=1, max_size=4))
def test_each_windows_changes_are_its_own_set_differences(windows):
    def rows(patterns):
        return [
            {"items": sorted(p), "quantities": [list(p[i]) for i in sorted(p)], "value": 1, "count": 1}
            for p in patterns
        ]

    def listed(side):
        return [one.patterns for one in render([result_of(rows(pair[side]), "ihuqi") for pair in windows])]

    for (before, after), changes in zip(windows, changes_between(listed(0), listed(1)), strict=True):
        entered, left = ([json.loads(line) for line in lines.splitlines()] for lines in changes)
        assert entered == [row for row in rows(after) if row not in rows(before)]
        assert left == [row for row in rows(before) if row not in rows(after)]


@pytest.mark.parametrize(("key", "value"), [(b"k", b"\xff{"), (b"k", None), (None, b"")])
def test_a_dead_letter_is_the_original_with_its_reason_and_place(key, value):
    letter = PUBLISHER.dead_letter(key, value, "no_price", "no price for \ud800", "in", 2, 0, "m")
    assert (letter.key, letter.value) == (key, value)
    facts = {"reason": b"no_price", "error": b"no price for ?", "miner": b"m"}
    assert dict(letter.headers) == facts | {"topic": b"in", "partition": b"2", "offset": b"0"}


@pytest.mark.parametrize(("key_bytes", "value_bytes"), [(3, LIMIT), (LIMIT, 3), (LIMIT, LIMIT)])
def test_a_dead_letter_that_is_too_large_is_cut_and_says_so(key_bytes, value_bytes):
    letter = PUBLISHER.dead_letter(b"k" * key_bytes, b"v" * value_bytes, "limit", "x" * LIMIT, "in", 0, 0)
    headers = dict(letter.headers)
    assert letter.nbytes <= LIMIT
    assert (letter.key[:3], letter.value[:3]) == (b"kkk", b"vvv")
    assert (headers["truncated"], int(headers["original_bytes"])) == (b"true", key_bytes + value_bytes)


def ask(**fields):
    return decode_request(json.dumps(fields).encode(), MINERS)


def test_a_request_changes_only_what_it_states():
    own = MINERS["m"].query
    assert ask(miner="m") == (None, "m", None, own, None)
    changed = ask(id=7, miner="m", max_patterns=10, containing=[7, "a"]).task
    assert changed == replace(own, max_patterns=10, constraints=(Containing(("7", "a")), *own.constraints))
    assert ask(miner="m", min_value=9).task == replace(own, min_value=9, raise_threshold=False)
    assert ask(miner="keyed", key=12, max_patterns=10**9).key == "12"


def test_the_side_that_a_request_names_takes_the_place_of_the_miners():
    miners = {"m": Settings.of("hui", per_key=True, recent_batches=2)}
    own = miners["m"].query
    plain = replace(own, recent_batches=None)
    for fields, key, task in [
        ({"key": "a", "compare": True}, "a", Comparing(own)),
        ({"compare": {"recent_batches": 3}}, None, Comparing(replace(own, recent_batches=3))),
        ({"compare": {"key": 7}}, "7", Comparing(plain)),
        ({"compare": {"since": "1970-01-02", "until": 90_000}}, None, Comparing(plain, 86_400, 90_000)),
        ({"compare": False}, None, plain),
        ({"suggest": [7], "top_k": 3}, None, Suggesting(("7",), {"top_k": 3})),
        ({"suggest": {"items": ["a"], "by": "chance"}}, None, Suggesting(("a",), {"by": "chance"})),
    ]:
        request = decode_request(json.dumps({"miner": "m", **fields}).encode(), miners)
        assert (request.key, request.task) == (key, task)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"topk": 1}, "did you mean top_k"),
        ({"batch_size": 1}, "cannot set 'batch_size'"),
        ({"self": 1}, "cannot set 'self'"),
        ({"top_k": "3"}, "top_k: must be a valid integer"),
        ({"top_k": 0}, "at least 1"),
        ({"top_k": 1, "min_value": 1}, "keep one"),
        ({"min_value": float("nan")}, "finite"),
        ({"qrc": 2}, "does not apply"),
        ({"containing": "bread"}, "containing"),
        ({"max_patterns": 0}, "only lower max_patterns, which is 1000"),
        ({"max_seconds": 11}, "only lower max_seconds"),
        ({"max_megabytes": 513}, "only lower max_megabytes, which is 512"),
        ({"max_megabytes": 0}, "only lower max_megabytes"),
        ({"key": "a"}, "leave key out"),
        ({"compare": {"key": "a"}}, "leave key out"),
        ({"compare": True}, "say what to compare"),
        ({"compare": {"recent": 1}}, "did you mean compare.recent_batches"),
        ({"compare": {"recent_batches": 0}}, "at least 1"),
        ({"compare": {"until": 5}}, "until needs since"),
        ({"compare": {"since": "Monday"}}, "since"),
        ({"compare": {"since": 5}, "recent_batches": 1}, "keep one"),
        ({"compare": True, "suggest": []}, "keep one"),
        ({"suggest": "bread"}, "suggest"),
        ({"suggest": {"by": "gain"}}, "needs suggest.items"),
        ({"suggest": ["a"], "min_count": 2}, "min_count does not apply to suggest"),
        ({"by": "gain"}, "only to suggest"),
    ],
)
def test_a_bad_request_for_a_known_miner_can_be_answered(fields, words):
    with pytest.raises(BadRequest, match=words) as raised:
        ask(id="r1", miner="m", **fields)
    assert (raised.value.miner, raised.value.request_id) == ("m", "r1")


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "not_json"),
        (b"[" * 5000, "not_json"),
        (b'{"miner": "m", "id": "\\ud800"}', "not_json"),
        (b"[]", "schema"),
        (b'{"id": "r1"}', "schema"),
        (b'{"miner": "nobody"}', "unknown_miner"),
        (b" " * 70_000, "limit"),
    ],
    ids=range(7),
)
def test_a_request_for_no_known_miner_is_a_dead_letter(value, reason):
    with pytest.raises(BadRequest) as raised:
        decode_request(value, MINERS)
    assert (raised.value.miner, raised.value.reason) == (None, reason)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
FIELDS = st.dictionaries(st.sampled_from(["id", "key", "x", *QUERY_SETTINGS]), JSON, max_size=3)


@settings(deadline=None, derandomize=True, database=None, max_examples=400)
@given(st.sampled_from(list(MINERS)), FIELDS)
def test_any_request_is_taken_or_answered_with_an_error(miner, fields):
    try:
        request = ask(miner=miner, **fields)
    except BadRequest as error:
        answer = PUBLISHER.error(error.miner, error.request_id, error.key, str(error))
        assert json.loads(answer.value)["miner"] == miner
    else:
        jsonschema.validate({"miner": miner, **fields}, schema("request"))
        assert 0 < getattr(request.task, "query", request.task).max_seconds <= MINERS[miner].query.max_seconds
