import base64
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.ingest.gathered import decoder
from tests.ingest.test_feeds import example, values
from tests.service.events import library
from tests.service.in_memory import InMemory
from tidemine_service.ingest.records import Record, Records
from tidemine_service.ingest.routing import routes

MINER = {"algorithm": "hui", "batch_size": 3, "window_batches": 0}
BY_LINE = {"events": {"envelope": "debezium", "id": "order_id"}, "gather": {"by": "id", "seconds": 2}}


def change(before, after, op=None):
    """With Debezium's default key."""
    op = op or ("c" if before is None else "d" if after is None else "u")
    envelope = {"before": before, "after": after, "op": op, "source": {"table": "t"}}
    return envelope | {"key": json.dumps({"id": (after or before)["id"]})}


def order(number, quantity=1, **columns):
    return {
        "id": number,
        "items": json.dumps([{"item": "beer", "quantity": quantity, "price": 3}]),
        **columns,
    }


def line(number, order_id, item="beer", quantity=1, **columns):
    return {
        "id": number,
        "order_id": order_id,
        "item": item,
        "quantity": quantity,
        "price": "3.00",
        **columns,
    }


def as_records(*changes):
    return Records.of(
        [Record(c["key"].encode(), json.dumps(c).encode(), 0, n) for n, c in enumerate(changes)]
    )


def test_the_example_follows_a_table_of_lines(service):
    def row(number, sku, qty):
        return {"id": number, "order_id": 7, "sku": sku, "qty": qty, "unit_price": "3.00"}

    running, totals = example(service, "debezium.toml"), []
    beer, less, jam = row(1, "beer", 8), row(1, "beer", 6), row(2, "jam", 1)
    for changes in [(None, beer), (None, jam)], [(beer, less)], [(less, None), (jam, None)], [(None, jam)]:
        running.send(change(*each) for each in changes)
        running.wait(5)
        running.restart()
        totals.append((running.ask()["transactions"], values(running.ask())))
    assert totals == [(1, {"beer": 24, "jam": 3}), (1, {"beer": 18, "jam": 3}), (0, {}), (1, {"jam": 3})]
    assert running.reasons() == []


STEPS = st.lists(
    st.tuples(
        st.integers(1, 6),
        st.none() | st.tuples(st.integers(1, 3), st.sampled_from("abc"), st.integers(1, 3), st.booleans()),
        st.sampled_from(["go on", "go on", "wait", "crash", "redeliver"]),
    ),
    max_size=25,
)


@pytest.mark.parametrize("by_line", [False, True], ids=["orders", "lines"])
@settings(
    deadline=None, derandomize=True, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
@given(STEPS)
def test_windows_follow_the_table_through_crashes_and_redelivery(by_line, steps):
    tables = BY_LINE if by_line else {"events": {"envelope": "debezium", "key": "store"}}
    running = InMemory({"m": MINER}, **tables | {"events": tables["events"] | {"where": {"paid": True}}})
    table, log = {}, []
    for number, columns, then in steps:
        if columns:
            group, item, quantity, paid = columns
            row = (
                line(number, group, item, quantity, paid=paid)
                if by_line
                else order(number, quantity, store=group, paid=paid)
            )
        if columns or number in table:
            log.append(change(table.pop(number, None), row if columns else None))
            table |= {number: row} if columns else {}
            running.send(log[-4:] if then == "redeliver" else log[-1:])
        running.wait(5) if then == "wait" else running.step()
        if then == "crash":
            running.restart()
    running.wait(5)
    baskets = {}
    for row in filter(lambda row: row["paid"], table.values()):
        baskets.setdefault(row.get("order_id", row["id"]), []).extend(
            [row] if by_line else json.loads(row["items"])
        )
    answer, expected = running.ask(), library(running.settings(), list(baskets.values()))
    running.close()
    assert (answer["transactions"], answer["patterns"], running.reasons()) == (
        len(baskets),
        expected["patterns"],
        [],
    )


def test_an_update_does_not_bring_back_an_order_that_has_left(service):
    running = service({"m": MINER | {"batch_size": 1, "window_batches": 2}}, events={"envelope": "debezium"})
    running.send(change(None, order(number, number), "r") for number in (1, 2, 3))
    running.send([change(order(1), order(1, 100)), change(None, order(1, 100), "u")])
    assert running.ask()["total"] == 15


def test_an_order_that_gets_its_lines_later_counts(service):
    running = service({"m": MINER}, events={"envelope": "debezium"})
    running.send([change(None, order(1, items=None)), change(order(1, items=None), order(1))])
    assert (running.ask()["total"], running.reasons()) == (3, ["schema"])


def test_the_primary_key_is_enough_where_it_is_the_id(service):
    running = service({"m": MINER}, events={"envelope": "debezium"})
    running.send([change(None, order(1)), change(None, order(2)), change(None, order(1, 6), "u")])
    running.send([change({"id": 2, "items": "{}"}, None)])
    running.running.send(None, b'{"id": 2}')
    assert (running.ask()["total"], running.reasons(), running.metric("skipped_events_total")) == (18, [], 1)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (
            change(line(1, 0, "", 0), None),
            "earlier order_id is unknown: run ALTER TABLE ... REPLICA IDENTITY FULL",
        ),
        (change(None, line(1, 7), "u"), "REPLICA IDENTITY FULL"),
        (change(None, line(1, 7, price="AVM=")), "decimal.handling.mode"),
        (change(None, line(1, 7)) | {"key": '{"order_id": 7}'}, "set events.line_id"),
        (change(line(1, 7), line(1, 7, quantity=2)), "raise gather.open_megabytes"),
        ({"op": "t", "key": "1"}, "truncated"),
        ({"op": "c", "after": 3, "key": "1"}, "no row"),
    ],
    ids=range(7),
)
def test_a_change_that_cannot_be_applied_says_what_to_set(service, message, words):
    running = service({"m": MINER}, **BY_LINE)
    running.send([message])
    running.wait(5)
    assert [words in letter["error"] for letter in running.dead_letters] == [True]


def test_a_schema_gives_decimals_and_local_times():
    decimal = {
        "field": "price",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "2"},
    }
    fields = [decimal, {"field": "timestamp", "name": "io.debezium.time.MicroTimestamp"}]
    quantity = {"scale": 1, "value": base64.b64encode(b"\xf1").decode()}
    payload = change(None, line(1, 7, price="AVM=", quantity=quantity, timestamp=7200 * 10**6))
    value = json.dumps({"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": payload})
    key = b'{"schema": {}, "payload": {"id": 1}}'
    reading = decoder(**BY_LINE | {"events": BY_LINE["events"] | {"timezone": "Europe/Berlin"}})
    messages = reading.messages(Records.of([Record(key, value.encode(), 0, 0)]))
    [row] = messages.decoded
    assert (row.price, row.quantity, row.line_id, messages.times) == (3.39, -1.5, "1", [3600])


def test_a_line_that_moves_to_another_order_is_routed_to_both():
    reading = decoder(**BY_LINE)
    routed = routes(
        reading, as_records({"key": "junk"}, change(line(1, 7), line(1, 8)), change(None, line(2, 9)))
    )
    assert (routed.keys, list(routed.records.offsets)) == ([None, "7", "8", "9"], [0, 1, 1, 2])
    messages = reading.messages(routed.records)
    assert ([row.id for row in messages.decoded], list(messages.actions)) == ([7, 8, 9], [1, 0, 0])
