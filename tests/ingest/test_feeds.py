"""Conditions, units and keys: in the service, in the library and in files."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidemine
from tests.ingest.gathered import decoder
from tidemine import InputError, SettingError
from tidemine.events import EventMapping, decode_events, encode_events, parse_timestamp, to_transactions
from tidemine_service.config import load_config
from tidemine_service.ingest.explaining import explain
from tidemine_service.ingest.records import Record, Records

MINER = {"algorithm": "hui", "window_batches": 0}
CONFIGS = Path(__file__).parents[2] / "config"
T = 1_700_000_040
TV = [{"item": "tv", "price": 500}]
SHOP = [
    {"type": "view", "page": {"items": 3}},
    *({"type": kind, "id": 1, "items": TV} for kind in ("cart", "checkout", "purchase")),
    {"type": "purchase", "id": 2, "items": [{"item": "beer", "quantity": 8, "price": 3}]},
    {"type": "purchase", "id": 3, "items": TV},
    {"type": "purchase", "id": 2, "items": [{"item": "beer", "quantity": 6, "price": 3}]},
    {"type": "refund", "id": 3},
]
RULES = {"where": {"type": "purchase"}, "void_when": {"type": ["refund", "cancel"]}, "ids": "unique"}


def example(service, name):
    """The example's tables for reading, with a miner that shows single items."""
    load_config(CONFIGS / name)
    tables = tomllib.loads((CONFIGS / name).read_text())
    miner = {k: v for k, v in tables["miners"]["bundles"].items() if k not in ("min_affinity", "distinct")}
    return service(
        {"m": miner | {"max_length": 1}}, **{k: tables[k] for k in ("events", "gather") if k in tables}
    )


def values(answer):
    return {" ".join(pattern["items"]): pattern["value"] for pattern in answer["patterns"]}


def test_a_shops_topic_counts_each_purchase_as_it_stands(service):
    running = service({"m": MINER}, events=RULES)
    for event in SHOP:
        running.send([event])
        running.settle()
        running.restart()
    assert (values(running.ask()), running.reasons()) == ({"tv": 500, "beer": 18}, [])
    running.send([SHOP[0], {"type": "refund"}, b"junk", b"[]"])
    running.settle()
    assert (running.reasons(), running.metric("skipped_events_total")) == (
        ["schema", "not_json", "schema"],
        1,
    )
    assert "void" in running.dead_letters[0]["error"]


def test_the_library_and_files_agree_with_the_service(tmp_path):
    (path := tmp_path / "shop.jsonl").write_text("\n".join(map(json.dumps, SHOP)))
    one_by_one, at_once = tidemine.Miner("hui", events=RULES), tidemine.Miner("hui", events=RULES)
    for event in SHOP:
        one_by_one.add(event)
    at_once.extend(SHOP)
    miners, remarks = [one_by_one, at_once], []
    flags = {"where": "type=purchase", "void_when": ["type=cancel", "type=refund"], "ids": "unique"}
    for options in (RULES, flags):
        miners.append(tidemine.Miner("hui"))
        miners[-1].extend(tidemine.read(path, report=remarks.append, **options))
    assert [(miner.mine().total, miner.mine().transactions) for miner in miners] == [(518, 2)] * 4
    assert "skipped 3 " in remarks[0]
    with pytest.raises(InputError, match=r"transaction 2: .*'milk'"):
        at_once.extend([SHOP[0], {"type": "purchase", "items": ["milk"]}])
    with pytest.raises(InputError, match="nan"):
        at_once.add({"type": "purchase", "items": [{"item": "tv", "price": 1, "quantity": float("nan")}]})
    with pytest.raises(SettingError, match="only to files of events"):
        tidemine.read(CONFIGS.parent / "examples" / "sales.csv", where="type=purchase")


def test_a_void_that_is_held_for_its_time_outlives_a_crash(service):
    running = service({"m": MINER | {"batch_seconds": 60}}, events=RULES)
    sales = [{"type": "purchase", "id": n, "timestamp": T + n, "items": TV} for n in range(12)]
    running.send(
        [*sales, sales[0] | {"id": "far", "timestamp": T + 86_400}, SHOP[-1] | {"timestamp": T + 12}]
    )
    running.wait(1.5)
    running.restart()
    running.send(sale | {"id": f"again{sale['id']}"} for sale in sales)
    assert (running.ask()["transactions"], running.reasons()) == (23, ["future"])


def test_the_example_for_a_web_shop(service):
    def order(number, state, *lines):
        named = [{"sku": sku, "name": name, "qty": qty, "unit_cents": 339} for sku, name, qty in lines]
        placed = {"number": number, "state": state, "placed_at": "2023-11-15T00:30:00", "lines": named}
        return {"shop": {"id": "berlin"}, "order": placed}

    running, lantern = example(service, "web-orders.toml"), ("lantern", "Lantern", 6)
    running.send([order(1, "NEW", lantern), order(1, "PAID", lantern), order(2, "PAID", lantern)])
    running.send([order(1, "SHIPPED", ("lantern", "", 1), (None, "Gift wrap", 2)), order(2, "CANCELED")])
    answer = running.ask()
    assert (values(answer), running.reasons()) == ({"Gift wrap": 6.78, "lantern": 3.39}, [])
    assert answer["start_time"] == "2023-11-14T23:30:00Z"


def test_the_example_for_analytics(service):
    def event(name, number=None, second=0):
        items = [{"item_id": "tv", "item_name": "Television", "price": 500, "quantity": 1}]
        order = number and {"transaction_id": number}
        return {
            "event_name": name,
            "event_timestamp": (T + second) * 10**6,
            "ecommerce": order,
            "items": items,
        }

    running = example(service, "analytics.toml")
    running.send(
        [event("view_item"), event("add_to_cart"), event("purchase", "a"), event("purchase", "a", 9)]
    )
    running.send([event("purchase", "b", 10), event("refund", "b", 20)])
    assert (values(running.ask()), running.reasons()) == ({"tv": 500}, [])


@pytest.mark.parametrize("written", [T, T * 10**3, T * 10**6, T * 10**9, str(T * 1000)])
def test_a_times_unit_is_told_by_its_size(written):
    event = json.dumps({"timestamp": written, "items": []}).encode()
    assert list(decode_events([event, event])[0].times) == [parse_timestamp(written)] * 2 == [T, T]


def test_the_zone_applies_only_to_times_without_one():
    texts = ["2026-07-01T12:00:00Z", "2026-07-01T14:00:00", "2026-01-01T13:00:00"]
    events = [json.dumps({"timestamp": text, "items": []}).encode() for text in texts]
    found, _ = decode_events(events, EventMapping(timezone="Europe/Berlin"))
    assert list(found.times % 86_400) == [12 * 3600] * 3


@settings(deadline=None, derandomize=True, database=None)
@given(st.decimals(-(10**7), 10**7, places=4), st.sampled_from([0.01, 0.001, 1e-6]))
def test_scaled_money_is_the_decimal_as_written_and_send_undoes_it(money, scale):
    mapping = EventMapping(money_scale=scale, where={"a.type": "sale"})
    found, _ = decode_events(
        encode_events(
            to_transactions([[{"item": "x", "price": money, "amount": money, "cost": money}]]), mapping
        ),
        mapping,
    )
    assert [found.prices[0], found.amounts[0], found.costs[0]] == [float(money)] * 3


def test_a_lines_cost_gives_its_profit_also_when_gathered(service):
    line = {"id": 1, "item": "jam", "quantity": 2, "price": 4, "cost": 1.5}
    running = service({"m": MINER | {"utility": "profit"}}, gather={"by": "id", "seconds": 1})
    running.send([line, {"items": [line]}])
    running.wait(5)
    assert running.ask()["total"] == 10
    assert (
        decode_events([json.dumps({"items": [line]}).encode()], EventMapping(price="cost"))[0].costs is None
    )


def test_a_fallback_needs_one_of_its_fields():
    mapping = EventMapping(item=["product.sku", "name"])
    lines = ['{"product": null, "name": "a"}', '{"product": {"sku": ""}, "name": 7}', '{"product": {}}']
    found, [rejection] = decode_events([b'{"items": [%s]}' % line.encode() for line in lines], mapping)
    assert (found.items, rejection.position) == (["a", "7"], 2)
    assert "product.sku or name" in rejection.message


def test_names_and_keys_are_composed(service):
    running = service({"m": MINER | {"per_key": True, "prices": {"caf\u00e9": 2}}})
    running.send(
        [{"items": ["cafe\u0301"], "key": "Ko\u0308ln"}, {"items": ["caf\u00e9"], "key": "K\u00f6ln"}]
    )
    assert values(running.ask(key="K\u00f6ln")) == {"caf\u00e9": 4}
    found = to_transactions([{"items": ["cafe\u0301"], "key": "Ko\u0308ln"}])
    assert (found.items, found.keys[0], to_transactions([["cafe\u0301"]]).items) == (
        ["caf\u00e9"],
        "K\u00f6ln",
        ["caf\u00e9"],
    )


@pytest.mark.parametrize(
    ("key", "key_format", "text"),
    [
        (b"\0\0\0\7", "auto", "7"),
        (bytes(7) + b"\7", "auto", "7"),
        (b"shop", "auto", "shop"),
        (b"\xff\xff\xff\xfe", "integer", "-2"),
        (b"\0\0\0\7", "text", "\0\0\0\7"),
    ],
)
def test_a_key_may_be_javas_integer(key, key_format, text):
    records = Records.of([Record(key, b'{"items": []}', 0, 0)])
    assert list(decoder(events={"key_format": key_format}).messages(records).keys) == [text]


def test_the_key_may_be_a_header():
    records = Records.of([Record(b"x", b'{"items": []}', 0, 0, h) for h in ([], [("store", b"a")])])
    messages = decoder(events={"key_header": "store"}).messages(records)
    assert (list(messages.keys), list(messages.places), messages.skipped) == (["a"], [1], 0)
    assert "header store" in messages.rejections[0].message
    assert list(decoder(events={"key_header": "store", "optional": ["key"]}).messages(records).keys) == [
        None,
        "a",
    ]


def test_an_explanation_says_what_each_message_does():
    events = [SHOP[0], SHOP[3], SHOP[-1], {"type": "purchase"}]
    records = Records.of([Record(b"s", json.dumps(e).encode(), T * 1000, n) for n, e in enumerate(events)])
    explanations, skipped, _ = explain(records, decoder(events=RULES | {"money_scale": 0.01}), T)
    assert ([(e.outcome, e.offset) for e in explanations], skipped) == (
        [("event", 1), ("void", 2), ("refused", 3)],
        1,
    )
    understood = {
        "id": "1",
        "key": "s",
        "timestamp": "2023-11-14T22:14:00Z",
        "items": [{"item": "tv", "price": 5}],
    }
    assert explanations[0].event == understood


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ({"where": {"type": []}}, "needs a value"),
        ({"ids": "same"}, "one of timed"),
        ({"money_scale": 0}, "such as 0.01"),
        ({"timezone": "Berlin"}, "Europe/Berlin"),
        ({"item": []}, "write a path"),
        ({"item": 3}, "write a path"),
        ({"key": "a", "key_header": "b"}, "keep one"),
        ({"envelope": "debezium", "ids": "repeat"}, "leave ids out"),
        ({"line_id": "n"}, "gather"),
    ],
)
def test_a_setting_that_cannot_work_says_why(events, words):
    with pytest.raises(ValueError, match=words):
        decoder(events=events)
