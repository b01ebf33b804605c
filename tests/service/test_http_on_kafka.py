"""Any instance answers for the windows of all."""

import pytest

from tests.service.on_kafka import until
from tests.service.over_http import Client, shop
from tidemine_service.config import Config
from tidemine_service.kafka.group import client_id, peer_address

TOKEN = "0123456789abcdef"
WINDOW = {"algorithm": "hui", "window_batches": 2}


@pytest.mark.slow
def test_two_instances_answer_for_each_other(deploy, monkeypatch):
    monkeypatch.setenv("TIDEMINE_HTTP__TOKEN", TOKEN)
    miners = {"m": WINDOW, "stores": WINDOW | {"per_key": True}}
    service = deploy(miners, input_partitions=2, log_level="debug")
    for partition, store in enumerate(("north", "south")):
        service.send(shop(300 + partition, [store]), partition=partition)
    instances = [service.spawn(), service.spawn()]
    until(lambda: [one.metric('window_keys{miner="stores"}') for one in instances] == [1, 1])
    clients = [
        Client(f"http://127.0.0.1:{one.port}", {"Authorization": f"Bearer {TOKEN}"}) for one in instances
    ]

    for client in clients:
        until(lambda c=client: [one["span"]["transactions"] for one in c.get("")["miners"]] == [601, 601])
        assert client.get("/stores/keys")["keys"] == ["north", "south"]
        assert client.get("/m/patterns")["patterns"] == service.ask("m")["patterns"]
        assert client.get("/stores/patterns", key="north")["transactions"] == 300
        assert client.get("/stores/suggest", key="south", item="pasta")["suggestions"][0]["item"] == "pesto"
        assert client.get("/stores/patterns", key="south", format="xlsx").startswith(b"PK")
        assert client.ask("/stores/patterns", key="east").status == 404
        assert client.ask("/stores/compare", key="north").status == 409

    instances[1].kill()
    replies = [clients[0].ask("/stores/patterns", key=store) for store in ("north", "south")]
    assert all(reply.status == 503 or reply.body["transactions"] >= 300 for reply in replies)
    assert not any(TOKEN in one.log for one in instances)


@pytest.mark.parametrize(
    ("theirs", "seen_from", "address"),
    [
        ({"host": "0.0.0.0", "port": 80}, "/192.0.2.7", "192.0.2.7:80"),
        ({"host": "::", "port": 80}, "/2001:db8:0:0:0:0:0:7", "[2001:db8:0:0:0:0:0:7]:80"),
        ({"port": 80}, "/192.0.2.7", "127.0.0.1:80"),
        ({"peer_address": "pod-1.shop:81"}, "/192.0.2.7", "pod-1.shop:81"),
        ({"port": 0}, "/192.0.2.7", None),
    ],
)
def test_a_members_address_follows_from_its_name(theirs, seen_from, address):
    ours, other = (Config.model_validate({"miners": {"m": WINDOW}, "http": http}) for http in ({}, theirs))

    assert peer_address(ours, {"client_id": client_id(other), "client_host": seen_from}) == address
