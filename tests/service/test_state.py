"""The stored state: its format, its size, and what damage does to it."""

import base64
import contextlib
import json
import random
from pathlib import Path

import orjson
import pytest

from tests.service.events import LAST_YEAR, at, baskets, essence, examples, library
from tests.service.in_memory import InMemory, ManualClock
from tidemine_service.checkpoint.errors import StateError
from tidemine_service.checkpoint.migrations import FORMAT_VERSION
from tidemine_service.checkpoint.records import Chunker, assemble

FIXTURES = Path(__file__).with_name("fixtures")
SLIDING = {"algorithm": "hui", "batch_size": 100, "window_batches": 5}


def stored_bytes(running):
    return sum(len(value) for store in running.stores.values() for value in store.values())


def load(version, name):
    """State as a past release wrote it, with its configuration and answers. Never rewrite one."""
    fixture = json.loads((FIXTURES / f"state-format-{version}.json").read_text())[name]
    stores = {
        int(shard): {key.encode(): base64.b64decode(value) for key, value in records.items()}
        for shard, records in fixture["records"].items()
    }
    return fixture, stores


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_still_opens(service, version):
    fixture, stores = load(version, "windows")
    clock = ManualClock(fixture["written_at"])
    running = service(**fixture["configuration"], stores=stores, clock=clock)
    running.settle()
    assert [result["request_id"] for result in running.results] == ["waiting"]
    assert running.reasons() == (["future"] if version == 1 else [])  # That one holds an outlier in doubt.
    running.send([fixture["duplicate"]])
    for miner, expected in fixture["answers"].items():
        assert essence(running.ask(miner, key=expected["key"])) == expected

    fixture, stores = load(version, "gathering")
    running = service(**fixture["configuration"], stores=stores, clock=clock)
    running.send(fixture["later"])
    assert essence(running.ask()) == fixture["answer"]


def test_a_newer_format_is_refused(service):
    fixture, stores = load(1, "windows")
    value = stores[-1][b"shard#0"]
    stores[-1][b"shard#0"] = value[:4] + (FORMAT_VERSION + 1).to_bytes(2, "little") + value[6:]
    with pytest.raises(StateError, match=f"has format {FORMAT_VERSION + 1}.*newer release"):
        service(**fixture["configuration"], stores=stores)


@pytest.mark.parametrize("name", ["windows", "gathering"])
def test_any_lost_or_changed_record_is_noticed(name):
    rng, (fixture, stores) = random.Random(0), load(1, name)
    for shard, key in [(shard, key) for shard, records in stores.items() for key in records]:
        flipped = bytearray(stores[shard][key])
        flipped[rng.randrange(len(flipped))] ^= 1 << rng.randrange(8)
        # A lost result only makes the next one list all of its patterns as entered.
        for value in [bytes(flipped), stores[shard][key][:-1], *([] if b"/reported/" in key else [None])]:
            damaged = load(1, name)[1]
            damaged[shard] = {k: v for k, v in (damaged[shard] | {key: value}).items() if v is not None}
            with pytest.raises(StateError):
                InMemory(**fixture["configuration"], stores=damaged)


def _mutated_json(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        place = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
        if rng.random() < 0.1:
            del value[place]
        else:
            value[place] = _mutated_json(value[place], rng)
        return value
    return rng.choice(
        [None, True, -1, 0, 1, 7, 2**31, 2**62, 2**63, 1e300, -1e300, 0.5, "", "<f8", "|O", [], {}, [[]]]
    )


def _mutated(document, rng):
    length = int.from_bytes(document[:4], "little")
    with contextlib.suppress(ValueError):
        if document.startswith(b"{") and rng.random() < 0.9:
            return orjson.dumps(_mutated_json(orjson.loads(document), rng))
        if rng.random() < 0.4:
            header = orjson.dumps(_mutated_json(orjson.loads(document[4 : 4 + length]), rng))
            return len(header).to_bytes(4, "little") + header + document[4 + length :]
    place = rng.randrange(4 + length if 4 + length < len(document) else 0, len(document))
    junk = rng.choice([rng.randbytes(1), rng.randbytes(8), b"\xff" * 8, b"\0" * 8, b"\x7f"])
    return (document[:place] + junk + document[place + len(junk) :])[: len(document)]


@pytest.mark.parametrize("name", ["windows", "gathering"])
def test_fuzzed_documents_with_good_checksums_are_refused_or_work(name):
    rng, refused, cases = random.Random(1), 0, examples(150)
    for _ in range(cases):
        fixture, stores = load(1, name)
        records = rng.choice([records for records in stores.values() if len(records) > 2])
        document, content = rng.choice(sorted(assemble(records).items()))
        records.update(Chunker(records, 10**6).records({document: _mutated(content, rng)}))
        try:
            running = InMemory(**fixture["configuration"], stores=stores)
        except StateError:
            refused += 1
            continue
        running.send([at(0) | {"key": "a", "id": "1"}])
        for miner, table in fixture["configuration"]["miners"].items():
            running.ask(miner, key="a" if table.get("per_key") else None)
        running.close()
    assert cases / 4 < refused < cases


def test_a_checkpoint_costs_what_is_new(service):
    running = service({"m": SLIDING | {"window_batches": 0}})
    running.send(baskets(10_000))
    running.settle()
    before = dict(running.stores[-1])
    running.send(baskets(10))
    running.settle()
    written = sum(len(value) for key, value in running.stores[-1].items() if before.get(key) != value)
    assert written < 2000 < stored_bytes(running) / 50


def test_a_trickle_leaves_few_records(service):
    running, events = service({"m": SLIDING | {"window_batches": 0}}), baskets(300)
    for event in events:
        running.send([event])
        running.settle()
    assert len(running.stores[-1]) < 25
    running.restart()
    assert essence(running.ask()) == library(running.settings(), events)


def test_idle_keys_do_not_keep_old_segments_alive(service):
    running, events, sizes = service({"m": SLIDING | {"per_key": True}}), [], []
    busy = [event | {"key": "busy"} for event in baskets(2100)]
    for number in range(15):
        running.send(more := [*busy, at(0) | {"key": f"idle{number}"}])
        events += more
        running.settle()
        sizes.append(stored_bytes(running))
    assert max(sizes) < 3 * sizes[0]
    running.restart()
    for key in ("busy", "idle0", "idle14"):
        assert essence(running.ask(key=key)) == library(running.settings(), events, key)


def test_ten_thousand_keys_make_few_records(service):
    running = service({"m": SLIDING | {"per_key": True}})
    running.send([at(0) | {"key": str(key)} for key in range(10_000)])
    running.settle()
    assert len(running.stores[0]) < 10
    running.restart()
    assert running.metric("window_keys", miner="m") == 10_000


@pytest.mark.parametrize("timer", [0, 0.01])
def test_an_emptied_window_leaves_nothing_stored(service, timer):
    miner = {
        "algorithm": "hui",
        "batch_seconds": 60,
        "window_batches": 2,
        "per_key": True,
        "every_batch": True,
    }
    running = service({"m": miner | {"every_seconds": timer}})
    running.send([at(0) | {"key": "gone"}, at(70) | {"key": "here"}])
    running.ask(key="here")
    assert any(b"gone" in key for key in running.stores[0])
    running.restart()
    running.send([at(1000) | {"key": "here"}])
    running.wait(2)
    assert not any(b"gone" in key for key in running.stores[0])


def test_format_1_goes_on_beside_format_2_and_its_wrong_clock_heals(service):
    """There one sale from the future had moved the clock 20 minutes ahead of the wall clock."""
    fixture, stores = load(1, "fast clock")
    running = service(**fixture["configuration"], stores=stores, clock=ManualClock(fixture["written_at"]))
    running.send([at(fixture["written_at"] - LAST_YEAR - 20 * 60, "bread")], "right")
    running.wait(1)
    [result] = [result for result in running.triggered("timer") if result["key"] == "right"]
    assert [pattern["items"] for pattern in result["patterns"]] == [["bread"], ["jam"]]
    assert ([pattern["items"] for pattern in result["entered"]], result["left"]) == ([["bread"]], [])
    restarted = service(**fixture["configuration"], stores=stores, clock=running.clock)
    assert [restarted.ask(key=key)["transactions"] for key in ("right", "fast")] == [2, 0]
    restarted.wait(20 * 60)
    assert restarted.ask(key="fast")["transactions"] == 1
