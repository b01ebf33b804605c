"""`tidemine demo`: the generated shop, the local run and the producer."""

import re
import socket
import subprocess
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

from kafka import TopicPartition

from tests.service.on_kafka import until
from tests.service.over_http import Client
from tidemine import Miner
from tidemine.events import decode_events
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.demo.shop import SEASON_SALES, sales
from tidemine_service.kafka.connection import open_consumer

DEMO = [Path(sys.executable).with_name("tidemine"), "demo"]


def demo(*flags):
    return subprocess.run([*DEMO, *map(str, flags)], capture_output=True, text=True, timeout=300)


def test_the_best_combination_follows_the_seasons():
    transactions, rejections = decode_events([value for _, value in islice(sales(), 3 * SEASON_SALES)])
    miner = Miner("shau", batch_size=SEASON_SALES // 4, window_batches=1, top_k=1, min_length=2)

    best = [snapshot.mine()[0].items for snapshot in miner.play(transactions)]

    assert set(best[0]) <= {"coffee", "croissants", "jam"}
    assert set(best[7]) <= {"burgers", "buns", "charcoal"}
    assert len(rejections) == 1


def test_the_demo_ends_by_itself_with_patterns():
    run = demo("--seconds", 1, "--rate", 1000, "--port", 0)

    assert run.returncode == 0, run.stderr
    assert "After 1,000 sales, what sells together in the last 1,000" in run.stdout
    assert re.search(r"^ ?1 .*coffee \+ croissants \+ jam +[\d,.]+ +\d+ +[\d.]+×", run.stdout, re.MULTILINE)


def test_an_endless_demo_serves_the_page_until_it_is_stopped():
    with subprocess.Popen(
        [*DEMO, "--seconds", "0", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            client = Client(process.stdout.readline().split()[-1])
            until(lambda: client.get("/stores/keys")["total"] == 3)
            aisles = client.get("/baskets/items", level="aisle")["items"]
        finally:
            process.terminate()

    assert ("dairy" in [aisle["item"] for aisle in aisles], process.returncode) == (True, 0)


def test_a_stated_port_that_is_taken_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = demo("--port", taken.getsockname()[1])

    assert run.returncode == 2
    assert "cannot serve HTTP on 127.0.0.1" in run.stderr


def test_sending_needs_a_configuration():
    run = demo("--send")

    assert run.returncode == 2
    assert "--config" in run.stderr


def test_the_stream_can_be_sent_to_kafka(broker, name, tmp_path):
    config = tmp_path / "shop.toml"
    config.write_text(
        f'name = "{name}"\ninput = "{name}.sales"\nkafka.bootstrap_servers = "{broker}"\n'
        'miners.baskets = {algorithm = "shau", window_batches = 1}\n'
    )

    run = demo("--send", "-c", config, "--seconds", 0.5, "--rate", 100)

    assert "Sent 50 events" in run.stderr
    with closing(
        open_consumer(KafkaConfig(bootstrap_servers=broker), consumer_timeout_ms=30_000)
    ) as consumer:
        consumer.assign([TopicPartition(f"{name}.sales", 0)])
        records = list(islice(consumer, 50))
    assert len(decode_events([record.value for record in records])[0]) == 50
    assert {record.key for record in records} == {b"harbour", b"market", b"station"}
