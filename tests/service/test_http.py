"""The /v1 paths, on the real pipeline with no broker. The client checks every answer against OpenAPI."""

import csv
import io
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import openpyxl
import pytest

from tests.service.events import at
from tests.service.in_memory import InMemory
from tests.service.over_http import BUNDLES, CATALOGUE, served, shop
from tidemine.snapshot import Snapshot
from tidemine_service.queries.runner import REQUESTS_AT_ONCE
from tidemine_service.web import held_by

WINDOW = {"algorithm": "hui", "batch_size": 40, "window_batches": 50, "catalogue": CATALOGUE}
MINERS = {"m": WINDOW | {"min_length": 2, "top_k": 7}, "stores": WINDOW | {"per_key": True}}


def serving(running):
    return served(running.monitor, held_by(running.running.pipeline))


@pytest.fixture(scope="module")
def running():
    with closing(InMemory(MINERS)) as running:
        running.send(shop())
        running.settle()
        yield running


@pytest.fixture(scope="module")
def client(running):
    with serving(running) as client:
        yield client


@pytest.mark.parametrize(
    ("path", "parameters", "request_"),
    [
        ("/m/patterns", {}, {}),
        ("/m/patterns", {"containing": ["gin", "tonic"], "min_ratio": 0.001}, None),
        ("/m/patterns", {"min_affinity": 2, "distinct": True, "level": "aisle"}, None),
        ("/stores/patterns", {"key": "west", "top_k": 3}, None),
        ("/m/compare", {"recent_batches": 3}, {"compare": {"recent_batches": 3}}),
        ("/m/compare", {"since": "2023-11-15T15:00"}, {"compare": {"since": "2023-11-15T15:00"}}),
        ("/stores/compare", {"key": "north"}, {"compare": {"key": "north"}}),
        ("/m/suggest", {"item": ["gin", "tea", "?"]}, {"suggest": ["gin", "tea", "?"]}),
        ("/stores/suggest", {"item": "gin", "key": "west"}, {"suggest": ["gin"], "key": "west"}),
    ],
)
def test_an_answer_is_that_of_the_same_request_on_kafka(running, client, path, parameters, request_):
    answer = client.get(path, **parameters)
    published = running.ask(path.split("/")[1], **(request_ or parameters))

    assert answer.get("patterns") or answer["suggestions"]
    assert answer == {name: published.get(name, {}) for name in answer}


def test_plain_leaves_the_miners_own_query_aside(client):
    own, plain = (client.get("/m/compare", recent_batches=3, plain=is_plain) for is_plain in (False, True))

    assert {len(row["items"]) for row in own["patterns"]} <= {2, 3}
    assert len(plain["patterns"]) == client.get("/m/items")["total"]
    assert (plain["patterns"][0]["items"], plain["patterns"][0]["significant"]) == (["ice"], True)


def test_miners_are_listed_with_their_settings_and_spans(client):
    whole, by_key = client.get("")["miners"]

    assert (whole["name"], whole["levels"], whole["settings"]["min_length"]) == ("m", ["aisle"], 2)
    assert (whole["span"]["start_time"], whole["span"]["last_batch"]) == ("2023-11-15T00:00:00Z", 29)
    assert (by_key["span"]["transactions"], by_key["complete"]) == (1200, True)


def test_keys_and_items_are_found_and_paged(client):
    first, rest = client.get("/stores/keys", limit=2), client.get("/stores/keys", offset=2)
    pesto = {"item": "pesto", "label": "Green Pesto Sauce"}
    pesto["count"] = sum(line["item"] == "pesto" for event in shop() for line in event["items"])

    assert (first["keys"], first["next_offset"], first["total"]) == (["north", "south"], 2, 3)
    assert (rest["keys"], rest["next_offset"]) == (["west"], None)
    assert client.get("/stores/keys", q="TH")["keys"] == ["north", "south"]
    assert client.get("/m/items", q="sauce GREEN")["items"] == [pesto]
    assert client.get("/stores/items", q="sauce")["items"] == [pesto]
    assert client.get("/stores/items", q="haggis", key="west")["items"] == []
    assert client.get("/m/items", q="other2")["items"][0]["item"] == "other2"
    assert client.get("/m/items", level="aisle")["total"] == 2 * len(BUNDLES) + 1


def test_answers_come_as_files(client):
    text = client.ask("/m/patterns", format="csv", top_k=1)
    workbook = client.get("/m/suggest", item="pasta", format="xlsx")

    (row,) = csv.DictReader(io.StringIO(text.body.decode("utf-8-sig")))
    assert float(row["value"]) == client.get("/m/patterns")["patterns"][0]["value"]
    assert text.headers["content-disposition"] == 'attachment; filename="m-patterns.csv"'
    assert "Green Pesto Sauce" in list(openpyxl.load_workbook(io.BytesIO(workbook)).active.values)[1]


@pytest.mark.parametrize(
    ("target", "status", "cause"),
    [
        ("/nobody/patterns", 404, "the miners are m, stores"),
        ("/stores/patterns?key=east", 404, "no window for the key 'east'"),
        ("/stores/suggest?item=gin&key=east", 404, "no window for the key 'east'"),
        ("/stores/patterns", 400, "give key"),
        ("/m/patterns?key=north", 400, "leave key out"),
        ("/m/patterns?topk=3", 400, "did you mean top_k?"),
        ("/m/patterns?top_k=0", 400, "top_k must be at least 1"),
        ("/m/patterns?top_k=1&top_k=2", 400, "top_k is given 2 times"),
        ("/m/patterns?top_k=1&min_value=2", 400, "cannot be used together"),
        ("/m/patterns?max_seconds=0", 400, "can only lower max_seconds"),
        ("/m/patterns?max_seconds=0&plain=true", 400, "can only lower max_seconds"),
        ("/m/patterns?level=shelf", 400, "shelf"),
        ("/m/items?level=shelf", 400, "shelf"),
        ("/m/patterns?format=pdf", 400, "format: must be 'json', 'csv' or 'xlsx'"),
        ("/m/compare", 400, "say what to compare"),
        ("/m/compare?recent_batches=99", 400, '"before" has no transactions'),
        ("/m/suggest", 400, "item=A"),
        ("/m/keys?limit=100000", 400, "limit"),
    ],
)
def test_a_bad_question_is_told_its_cause(running, client, target, status, cause):
    reply = client.ask(target)

    assert (reply.status, cause in reply.body["error"]) == (status, True), reply.body
    assert running.metric("search_failures_total", miner="m") == 0


def test_no_value_of_any_parameter_is_a_server_error(client):
    values = ["", "-1", "1e999", "nan", "9" * 30, "%00%ff", "x" * 2000]
    needed = {"suggest": "&item=gin", "compare": "&max_length=1"}
    statuses = {}
    for url, operations in client.described["paths"].items():
        path = url.replace("{miner}", "m")
        for parameter in operations["get"]["parameters"][1:]:
            for value in values:
                target = f"{path}?{parameter['name']}={value}{needed.get(path.split('/')[-1], '')}"
                statuses[target] = client.raw(target).status

    assert len(statuses) > 300
    assert {target: status for target, status in statuses.items() if status not in (200, 400)} == {}
    assert client.raw("/v1/miners", method="POST").status == 405


def test_a_flood_is_turned_away_while_ingest_and_suggestions_go_on(service, monkeypatch):
    running, release, mine = service(MINERS), threading.Event(), Snapshot.mine
    running.send(shop(600))
    running.settle()
    monkeypatch.setattr(Snapshot, "mine", lambda *given, **how: release.wait(120) and mine(*given, **how))

    with serving(running) as client, ThreadPoolExecutor(40) as pool:
        assert client.described
        replies = as_completed([pool.submit(client.ask, "/m/patterns") for _ in range(40)])
        try:
            refused = [next(replies).result() for _ in range(40 - REQUESTS_AT_ONCE)]
            running.send([at(0)])
            running.step()
            offered = client.get("/m/suggest", item="pasta")
            health = client.raw("/healthz").status
        finally:
            release.set()
        answered = [reply.result().status for reply in replies]

    assert {(reply.status, reply.headers["retry-after"]) for reply in refused} == {(429, "1")}
    assert (offered["transactions"], offered["suggestions"][0]["item"], health) == (601, "pesto", 200)
    assert answered == [200] * REQUESTS_AT_ONCE
    assert running.metric("http_requests_total", path="patterns", status="429") == len(refused)


def test_a_window_that_is_not_here_is_never_answered_as_empty(service):
    running = service(MINERS, input_partitions=2)
    running.send([at(0)], "north", partition=1)
    running.settle()
    running.running.pipeline.drop(1)

    with serving(running) as client, served(running.monitor) as unconnected:
        assert client.ask("/stores/patterns", key="north").status == 503
        assert client.ask("/stores/items").status == 409
        assert client.get("/stores/keys")["complete"] is False
        assert unconnected.ask("/m/patterns").status == 503
