"""One bad event is one dead letter, and a replay makes each miner count it once."""

import json

from kafka.admin import ConfigResource

from tests.service.events import LAST_YEAR

ALL = {"algorithm": "hui", "window_batches": 0}
PRICED = ALL | {"default_price": 1}
TEA = {"items": ["tea"]}


def test_one_letter_names_all_the_miners_that_refused_an_event(service):
    miners = {"a": ALL, "b": ALL | {"batch_size": 1, "every_batch": True}, "priced": PRICED}
    running = service(miners)
    for _ in range(3):
        running.send([TEA, {"items": [{"item": "jam", "price": 1}]}, TEA])
        running.wait(0.1)
    running.ask("a")
    running.restart()
    running.ask("a")
    letters = [(letter["offset"], letter["miner"]) for letter in running.dead_letters]
    assert letters == [(str(offset), "a,b") for offset in (0, 2, 3, 5, 6, 8)]


def test_a_replay_counts_once_for_each_miner_in_its_partition_and_time(deploy):
    by_time = {"batch_seconds": 3600, "per_key": True}
    service = deploy({"a": ALL, "b": ALL, "stores": ALL | by_time, "priced": PRICED}, input_partitions=3)
    sent_at, headers = int(LAST_YEAR * 1000), [("reason", b"mine"), ("trace", b"\xff")]
    with service.admin() as admin:  # The messages' times are old.
        admin.alter_configs([ConfigResource("TOPIC", service.config.input, {"retention.ms": "-1"})])
    service.send([TEA, TEA], key="north", partition=2, timestamp_ms=sent_at, headers=headers)
    service.send([{"lines": ["tea"]}, b"junk"], key="north", partition=2, timestamp_ms=sent_at)
    service.request("nobody")
    instance = service.start()

    def counts():
        return [
            service.ask(miner, **{"key": "north"} if miner == "stores" else {})["transactions"]
            for miner in miners
        ]

    miners = list(service.config.miners)
    assert counts() == [0, 0, 0, 2]
    status, said = service.command("dead-letters")
    assert (status, "no_price: 4 waiting (refused by a, b, stores)" in said) == (0, True)
    assert "unknown_miner: 1 not replayable" in said
    instance.stop()

    service.configure({"a": PRICED, "b": ALL, "stores": PRICED | by_time, "priced": PRICED})
    instance = service.start()
    assert (
        "Replayed 4 messages" in service.command("dead-letters", "--reason", "no_price", "--replay", "-y")[1]
    )
    assert counts() == [2, 0, 2, 2]
    assert service.ask("stores", key="north")["first_batch"] == LAST_YEAR // 3600
    letters = [json.loads(line) for line in service.command("dead-letters", "--json")[1].splitlines()]
    again = [letter for letter in letters if letter["reason"] == "no_price" and not letter["replayed"]]
    assert [(letter["miners"], letter["headers"]) for letter in again] == [
        (["b"], [["reason", "mine"], ["trace", "\\xff"]])
    ] * 2
    instance.stop()

    # What is reset reads the originals again, and must pass over their replays, earlier and later.
    service.configure({"a": PRICED, "b": PRICED, "stores": PRICED | by_time, "priced": PRICED})
    assert service.command("reset", "a", "b", "--from", "earliest", "--yes")[0] == 0
    service.start()
    assert "Replayed 4 messages" in service.command("dead-letters", "--replay", "--yes")[1]
    assert counts() == [2, 2, 2, 2]
    assert "Nothing waits" in service.command("dead-letters", "--reason", "no_price", "--replay")[1]


def test_after_a_mapping_is_mended_every_miner_takes_the_replay_and_no_other_service_does(deploy, name):
    inputs = [f"{name}.web", f"{name}.tills"]
    service = deploy({"m": PRICED, "stores": PRICED | {"per_key": True}}, input=inputs, input_partitions=2)
    service.send([{"lines": ["tea"]}] * 3, key="north", partition=1, topic=inputs[1])
    instance = service.start()
    assert service.ask()["transactions"] == 0
    instance.stop()
    service.configure({"m": PRICED, "stores": PRICED | {"per_key": True}}, events={"items": "lines"})
    service.start()
    assert "Replayed 3 messages" in service.command("dead-letters", "--replay", "--yes")[1]
    assert (service.ask()["transactions"], service.ask("stores", key="north")["transactions"]) == (3, 3)

    service.configure({"m": PRICED}, name=f"{name}-other")
    service.start()
    assert service.ask()["transactions"] == 3
