"""The client commands and the examples, against a real broker and a running service."""

import json
import random
import re
import subprocess
import sys
import time
import tomllib
import uuid
from pathlib import Path

import pytest
from kafka import TopicPartition
from kafka.partitioner import murmur2

from devtools.broker import free_port
from tidemine_service.cli import main
from tidemine_service.config import Config, load_config
from tidemine_service.kafka.connection import open_admin, open_consumer
from tidemine_service.kafka.sending import sending

ROOT = Path(__file__).parents[2]
SALES = ROOT / "examples" / "sales.csv"
MINERS = """
[miners.shau]
algorithm = "shau"
batch_size = 500
window_batches = 4
every_seconds = 0
[miners.uds-fim]
algorithm = "uds-fim"
batch_size = 500
decay = 0.9
every_seconds = 0
[miners.stores]
algorithm = "ihuqi"
per_key = true
window_batches = 0
every_seconds = 0
"""


def configure(folder, broker, text=MINERS, top=""):
    name = f"test-{uuid.uuid4().hex[:12]}"
    path = folder / "service.toml"
    kafka = f'[kafka]\nbootstrap_servers = "{broker}"\nmax_message_bytes = 100_000\n'
    path.write_text(f'name = "{name}"\ninput = "{name}-in"\n{top}\n{kafka}{text}')
    return path


@pytest.fixture
def run(capfd):
    """Runs a command in this process. Returns its status, output and remarks."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        return exit.value.code, *capfd.readouterr()

    return run


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    rng, rows = random.Random(1), ["store,receipt,time,item,quantity,price"]
    for receipt in range(6000):
        start = f"s{rng.randrange(3)},{receipt},{1_700_000_000 + receipt}"
        rows += [
            f"{start},i{item},{rng.choice([1, 2, 3, -1])},{item}.15" for item in rng.sample(range(30), 4)
        ]
    path = tmp_path_factory.mktemp("sales") / "sales.csv"
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(scope="module")
def service(broker, serving, tidemine, sales):
    path = configure(sales.parent, broker, MINERS + '[events]\nitems = "order.lines"\nitem = "sku"\n')
    with serving(path):
        sent = tidemine("send", sales, "--key-column", "store", "-c", path)
        assert "Sent 6,000 events" in sent.stderr
        yield path


@pytest.mark.parametrize(
    ("miner", "window", "query"),
    [
        ("shau", "-a shau --batch-size 500 --window-batches 4", "--min-value 1"),
        ("uds-fim", "-a uds-fim --batch-size 500 --decay 0.9", "--min-ratio 0.003 --min-confidence 0.1"),
        ("stores --key s1", "-a ihuqi --per-key --key-column store", "--top-k 40 --containing i7"),
    ],
    ids=["parts", "rules", "key"],
)
def test_send_and_request_give_what_mine_gives(service, sales, run, miner, window, query):
    status, answer, _ = run("request", *miner.split(), *query.split(), "--json", "-c", service)
    answer = json.loads(answer)
    mined = map(json.loads, run("mine", sales, *window.split(), *query.split(), "--json")[1].splitlines())
    [expected] = [result for result in mined if result["key"] == answer["key"]]
    assert (status, answer["trigger"], answer["parts"]) == (0, "request", 1)
    assert len(expected["patterns"]) >= 40
    assert {name: answer[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("shau --top-k 3", 0, "i29"),
        ("shau --max-patterns 2", 3, "cut by max_patterns"),
        ("shau --max-seconds 61", 2, "can only lower max_seconds"),
        ("shau --qrc 2", 2, "does not apply"),
        ("shau --key s1", 2, "leave key out"),
        ("stores", 2, "say which key"),
        ("nobody", 2, "the miners are shau, uds-fim, stores"),
    ],
)
def test_requests_exit_status(service, run, arguments, status, words):
    actual, output, remarks = run("request", *arguments.split(), "-c", service)
    assert actual == status, remarks
    assert words in output + remarks


def test_a_request_that_nobody_answers_times_out(broker, tmp_path, run):
    status, output, remarks = run("request", "shau", "--timeout", 0.5, "-c", configure(tmp_path, broker))
    assert (status, output) == (1, "")
    assert "no answer from shau within 0.5 s" in remarks


def test_watch_shows_one_keys_results_and_passes_over_foreign_messages(service, run):
    config = load_config(service)
    with sending(config, config.patterns_topic("stores")) as sender:
        sender.send([(None, b"hello")])
    answers = [run("request", "stores", "--key", key, "--json", "-c", service)[1] for key in ("s0", "s2")]
    status, output, remarks = run(
        "watch", "stores", "--key", "s2", "--from-start", "--count", 1, "--json", "-c", service
    )
    assert (status, output) == (0, answers[1])
    assert "Passed over offset" in remarks


def published(config, partitions):
    with open_consumer(config.kafka) as consumer:
        consumer.assign(assigned := [TopicPartition(config.input, number) for number in range(partitions)])
        records, count = [], sum(consumer.end_offsets(assigned).values())
        while len(records) < count:
            records += [record for run in consumer.poll(1000).values() for record in run]
        return records


def test_send_keeps_keys_in_kafkas_partitions_and_the_rest_in_order(broker, tmp_path, run):
    path = configure(tmp_path, broker, top="input_partitions = 4")
    keys = [None, "a", "b", "é", None] * 20
    events = [json.dumps({"id": n, "key": key, "items": ["bread"]}) for n, key in enumerate(keys)]
    (tmp_path / "events.jsonl").write_text("\n".join(events))
    assert (
        run("send", tmp_path / "events.jsonl", "--prices", SALES.with_name("prices.csv"), "-c", path)[0] == 0
    )

    records = published(load_config(path), 4)
    assert json.loads(records[0].value)["items"] == [{"item": "bread", "price": 2.5}]
    for key in set(keys):
        own = [record for record in records if record.key == (key and key.encode())]
        assert [int(json.loads(r.value)["id"]) for r in own] == [n for n, k in enumerate(keys) if k == key]
        assert {r.partition for r in own} == {(murmur2(key.encode()) & 0x7FFFFFFF) % 4 if key else 0}


def test_send_reads_prices_with_the_files_decimal_mark_and_encoding(broker, tmp_path, run):
    path = configure(tmp_path, broker)
    (sales := tmp_path / "sales.csv").write_text("id;item\n1;Käse\n", "cp1252")
    (prices := tmp_path / "prices.csv").write_text("item;price\nKäse;1,250\n", "cp1252")
    flags = ["--decimal", "comma", "--encoding", "cp1252"]
    assert run("send", sales, "--prices", prices, *flags, "-c", path)[0] == 0
    assert json.loads(published(load_config(path), 1)[0].value)["items"] == [{"item": "Käse", "price": 1.25}]


def test_send_passes_on_labels_and_spoils_no_row(broker, tmp_path, run, name, serving):
    path = configure(tmp_path, broker, top=f'catalogue_topic = "{name}-products"')
    (sales := tmp_path / "sales.csv").write_text("id,sku,description,price\n1,b,Bread,2\n1,j,Jam,\n")
    with sending(config := load_config(path), config.catalogue_topic) as sender:
        sender.send([(b"j", b'{"label": "Plum jam", "price": 4}')])
    assert "new label" not in run("send", sales, "--no-labels", "-c", path)[2]
    assert "Sent 1 new label to" in run("send", sales, "-c", path)[2]
    assert "Sent 0 new labels to" in run("send", sales, "-c", path)[2]
    with serving(path):
        answer = json.loads(run("request", "shau", "--json", "-c", path)[1])
    assert (answer["labels"], answer["total"]) == ({"b": "Bread", "j": "Plum jam"}, 6)
    with sending(config, config.catalogue_topic) as sender:
        sender.send([(b"t", b"\0\0\0\0\1avro")])
    assert "No labels were sent" in run("send", sales, "-c", path)[2]


def test_send_sends_nothing_if_a_transaction_is_too_large(broker, tmp_path, run):
    path = configure(tmp_path, broker)
    (tmp_path / "baskets.txt").write_text("1 2\n" * 6000 + " ".join(f"{n:020}" for n in range(9000)))
    status, _, remarks = run("send", tmp_path / "baskets.txt", "-c", path)
    assert status == 2
    assert re.search("(line|transaction) 6001: the event is larger than .* Nothing was sent", remarks)
    assert "will be created" in run("check", "-c", path)[1].splitlines()[5]


def test_send_fails_if_the_broker_refuses_an_event(broker, tmp_path, run):
    path = configure(tmp_path, broker)
    config = load_config(path)
    with open_admin(config.kafka) as admin:
        admin.create_topics(
            {config.input: {"configs": {"cleanup.policy": "compact"}}}, wait_for_metadata=True
        )
    status, _, remarks = run("send", SALES, "-c", path)
    assert status == 1
    assert "The first 0 of 8 events arrived" in remarks


def test_check_reports_the_topics_and_creates_none(service, broker, tmp_path, run):
    status, output, _ = run("check", "-c", service)
    assert (status, output.count("has 1 partition"), "will be created" in output) == (0, 9, False)
    path = configure(tmp_path, broker)
    assert [run("check", "-c", path)[1].count("will be created") for _ in range(2)] == [9, 9]


@pytest.mark.parametrize(
    "command", ["check", f"send {SALES}", "request shau", "watch shau"], ids=lambda c: c[:4]
)
def test_an_absent_broker_is_named(tmp_path, run, monkeypatch, command):
    monkeypatch.setenv("TIDEMINE_KAFKA__TIMEOUT_SECONDS", "0.2")
    address = f"127.0.0.1:{free_port()}"
    status, _, remarks = run(*command.split(" ", 1), "-c", configure(tmp_path, address))
    assert status == 1
    assert remarks.splitlines()[-1].startswith(f"error: cannot reach Kafka at {address}")


def test_init_writes_a_valid_configuration_and_replaces_none(tmp_path, run):
    path = tmp_path / "tidemine.toml"
    assert run("init", path)[0] == 0
    assert list(load_config(path).miners) == ["bundles", "baskets"]
    every_option = re.sub(r"^#(?=\S)", "", path.read_text(), flags=re.MULTILINE)
    (tmp_path / "products.csv").write_text("item,category,price,cost\njam,spreads,4,3\n")
    (tmp_path / "prices.csv").write_text("item,price\njam,4\n")
    assert Config.model_validate(tomllib.loads(every_option), context={"folder": tmp_path}).gather
    path.write_text("mine")
    assert (run("init", path)[0], path.read_text()) == (2, "mine")
    assert (run("init", path, "--force")[0], path.read_text()) == (0, run("init", "-")[1])


def test_the_shop_example_with_the_example_producer_and_subscriber(
    broker, name, tmp_path, serving, run, monkeypatch
):
    path = tmp_path / "shop.toml"
    path.write_text((ROOT / "config" / path.name).read_text())
    for variable, value in {"NAME": name, "INPUT": f"{name}-in", "KAFKA__BOOTSTRAP_SERVERS": broker}.items():
        monkeypatch.setenv(f"TIDEMINE_{variable}", value)
    with serving(path, TIDEMINE_MINERS__BASKETS__EVERY_SECONDS="0"):
        subprocess.run([sys.executable, ROOT / "examples/producer.py", broker, f"{name}-in"], check=True)
        run("request", "baskets", "--min-count", 1, "-c", path)
    command = [sys.executable, ROOT / "examples/subscriber.py", broker, f"{name}.patterns.baskets"]
    assert first_lines(command, 3) == [
        "2 patterns in 2 transactions",
        "4.5  bread + jam",
        "2.85  bread + butter",
    ]


def test_the_example_subscriber_joins_parts(service, broker, run):
    config = load_config(service)
    answer = json.loads(run("request", "shau", "--min-value", 1, "--json", "-c", service)[1])
    assert len(json.dumps(answer)) > 2 * config.kafka.max_message_bytes
    command = [sys.executable, ROOT / "examples/subscriber.py", broker, config.patterns_topic("shau")]
    wanted = f"{len(answer['patterns'])} patterns in 2000 transactions"
    assert wanted in first_lines(command, until=wanted)


def first_lines(command, count=None, until=None):
    lines = []
    with subprocess.Popen(["timeout", "60", *command], stdout=subprocess.PIPE, text=True) as program:
        for line in program.stdout:
            lines.append(line.strip())
            if len(lines) == count or lines[-1] == until:
                break
        program.terminate()
    return lines


def test_the_sensor_example_gathers_readings(broker, name, tmp_path, serving, run, monkeypatch):
    path = tmp_path / "sensors.toml"
    path.write_text((ROOT / "config" / path.name).read_text())
    for variable, value in {"NAME": name, "INPUT": f"{name}-in", "KAFKA__BOOTSTRAP_SERVERS": broker}.items():
        monkeypatch.setenv(f"TIDEMINE_{variable}", value)
    start = time.time() // 60 * 60 - 900
    readings = [
        (
            b"office",
            json.dumps({"item": item, "value": value, "timestamp": start + 60 * minute + 10}).encode(),
        )
        for minute in range(11)
        for item, value in (("temperature", 22.8), ("co2", 1400))
    ]
    with serving(path):
        with sending(load_config(path), f"{name}-in") as sender:
            sender.send(readings)
        answer = json.loads(run("request", "rooms", "--key", "office", "--json", "-c", path)[1])
    assert answer["patterns"][0] == {"items": ["co2=stuffy", "temperature=mild"], "value": 6.554, "count": 10}
