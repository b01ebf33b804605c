"""`tidemine check` judges what `tidemine run` does, and instances that cannot share the work are refused."""

import re
from contextlib import closing

from tests.service.events import baskets
from tidemine_service.kafka.connection import open_producer

ALL = {"algorithm": "hui", "batch_size": 10, "window_batches": 0}
BY_KEY = ALL | {"per_key": True}


def test_check_says_what_a_changed_configuration_does_to_the_state(deploy):
    service = deploy({"m": ALL, "old": BY_KEY})
    service.send(baskets(45), key="store")
    instance = service.start()
    service.ask()
    service.ask("old", key="store")
    status, said = service.command("check")
    assert (status, said.count("goes on with 45 transactions"), said[-14:]) == (0, 2, "Ready to run.\n")
    assert instance.metric("checkpoint_failures_total") == 0
    instance.stop()

    service.configure({"m": ALL | {"window_batches": 2}, "new": ALL})
    status, said = service.command("check")
    assert status == 0
    assert "m will drop 30 of its 45 transactions" in said
    assert "old is stored, with 45 transactions, but not configured" in said
    assert "new is new, and will start empty" in said
    assert said.endswith("with 3 warnings.\n")

    service.configure({"m": ALL | {"exclude_items": ["POST"]}})
    status, said = service.command("check")
    assert (status, "Ready" in said) == (2, False)
    assert str(service.start().failure()) in said

    service.configure({"m": ALL}, limits={"window_megabytes": 0.001})
    assert "more than limits.window_megabytes" in service.command("check")[1]

    with service.admin() as admin:
        admin.delete_topics([service.config.state_topic])
    assert "it is empty, although this service has stored state" in service.command("check")[1]


def test_a_rolling_update_to_per_key_miners_is_refused(deploy):
    service = deploy({"m": ALL}, session_seconds=2)
    first = service.start().reach("running")
    service.configure({"m": ALL, "stores": BY_KEY})
    second = service.start()
    assert "cannot share the work" in service.command("check")[1]
    assert "cannot share the work" in str(second.failure())
    assert service.ask()["transactions"] == 0
    assert first.metric("checkpoint_failures_total") == 0


def test_a_standby_that_could_not_take_over_is_refused_and_one_that_could_is_not(deploy):
    service = deploy({"m": ALL})
    service.start()
    service.ask()
    service.configure({"m": ALL | {"algorithm": "shau"}})
    assert "stored with algorithm" in str(service.start().failure())
    service.configure({"m": ALL, "added": ALL})
    service.start().reach("standby")


def test_check_does_not_wait_for_the_transaction_that_a_crash_left_open(deploy):
    service = deploy({"m": ALL})
    service.send(baskets(5))
    instance = service.start()
    service.ask()
    instance.stop()
    with closing(open_producer(service.config.kafka, transactional_id=service.config.name)) as crashed:
        crashed.init_transactions()
        crashed.begin_transaction()
        crashed.send(service.config.state_topic, b"half written", b"shard#0").get(30)
        assert "m goes on with 5 transactions" in service.command("check")[1]


def test_check_shows_how_a_sample_is_understood_and_counts_the_rest(deploy, name):
    events = {"items": "lines", "item": "sku", "where": {"type": "purchase"}, "money_scale": 0.01}
    miners = {"m": ALL, "lenient": ALL | {"default_price": 1}}
    service = deploy(miners, input_partitions=2, events=events, catalogue_topic=f"{name}-products")
    service.producer.send(service.config.catalogue_topic, b'{"price": 3}', b"jam").get(30)
    lines = [{"sku": "tv", "price": 50_000}, {"sku": "jam"}, {"sku": "tea"}]
    bought = [{"type": "purchase", "lines": [line]} for line in lines]
    service.send([*bought, *[{"type": "view"}] * 4], partition=0)
    service.send([{"type": "purchase", "items": []}, b"\x1b[2Jjunk"], partition=1)
    status, said = service.command("check")
    assert status == 0
    assert f"the first 9 messages of {name}.in give 3 events; 4 skipped, 2 refused" in said
    assert re.search(rf'event +{name}.in/0@0 .*"item":"tv".*"price":500', said)
    assert re.search(rf"1 as no_price by m: item 'tea' .* First at {name}.in/0@2\n", said)
    assert re.search(rf"1 as schema: .*lines.* First at {name}.in/1@0: ", said)
    assert "\x1b" not in said
    assert "the first 2 messages" in service.command("check", "--sample", 2)[1]
    service.configure(miners, events=events | {"where": {"type": "Purchase"}})
    assert re.search("!! +sample .* give no events; 8 skipped", service.command("check")[1])
