"""`tidemine reset`."""

import io
import time

import pytest

from tests.service.events import baskets, encoded, essence, library
from tests.service.on_kafka import until
from tidemine_service.cli import main

HUI = {"algorithm": "hui", "window_batches": 0, "top_k": 5}


def reset(service, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["reset", "-c", str(service.path), *arguments])
    return stopped.value.code


def held(service, *miners):
    instance = service.start()
    counts = [service.ask(miner)["transactions"] for miner in miners]
    instance.stop()
    return counts


def test_a_changed_miner_is_refused_until_it_is_reset_and_replays(deploy, capsys, monkeypatch):
    service, events = deploy({"m": HUI, "other": HUI}), baskets(30)
    service.send([*events, b"junk"])
    assert held(service, "m", "other") == [30, 30]
    service.configure({"m": HUI | {"algorithm": "shau"}, "other": HUI})
    assert "`tidemine reset m`" in str(service.start().failure())

    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    assert reset(service, "m") == 1
    assert "what m holds: 30 transactions" in capsys.readouterr().err
    assert "`tidemine reset m`" in str(service.start().failure())

    assert reset(service, "m", "--from", "earliest", "--yes") == 0
    service.start()
    assert essence(service.ask()) == library(service.settings(), events)
    assert service.ask("other")["transactions"] == 30
    service.read_to_end()
    assert len(service.dead_letters) == 1


def test_where_a_miner_goes_on_from(deploy):
    service, now = deploy({"m": HUI}), int(time.time())
    for hours, event in zip((5, 4, 3, 2), baskets(4), strict=True):
        service.producer.send(
            service.config.input, encoded(event), timestamp_ms=(now - hours * 3600) * 1000
        ).get(30)
    assert held(service, "m") == [4]
    service.send(baskets(1))
    for start, expected in (([], 1), (["--from", str(now - 3 * 3600)], 3), (["--from", "latest"], 0)):
        assert reset(service, "m", "--yes", *start) == 0
        assert held(service, "m") == [expected]


def test_it_clears_damage_but_only_for_the_miners_named(deploy, capsys):
    service = deploy({"m": HUI, "other": HUI})
    service.send(baskets(5))
    held(service, "m")
    for key in (b"shard#0", b"m/manifest#0", b"foreign"):
        service.producer.send(service.config.state_topic, b"junk", key).get(30)
    service.producer.send(service.config.state_topic, None, b"other/manifest#0").get(30)
    assert reset(service, "m", "--yes", "--from", "earliest") == 0
    assert "what m holds: damaged state" in capsys.readouterr().err
    assert "'other/manifest' is missing" in str(service.start().failure())
    assert reset(service, "other", "--yes") == 0
    assert held(service, "m", "other") == [5, 0]


def test_a_miner_can_become_per_key_and_follow_new_partitions(deploy):
    service = deploy({"m": HUI})
    service.send(baskets(5), key="a")
    held(service, "m")
    service.configure({"m": HUI | {"per_key": True}})
    assert "per_key" in str(service.start().failure())
    with service.admin() as admin:
        admin.create_partitions({service.config.input: 2})
        until(lambda: len(admin.describe_topics([service.config.input])[0]["partitions"]) == 2)
    assert reset(service, "m", "--yes", "--from", "earliest") == 0
    service.start()
    assert service.ask(key="a")["transactions"] == 5


def test_a_reset_before_the_first_start_leaves_the_other_miners_able_to_start(deploy):
    service = deploy({"m": HUI, "other": HUI, "keyed": HUI | {"per_key": True}})
    service.send(baskets(5))
    assert reset(service, "m", "--yes", "--from", "latest") == 0
    assert held(service, "m", "other", "keyed") == [0, 5, 5]


def test_it_refuses_a_running_service_an_unknown_miner_and_a_bad_time(deploy, capsys):
    service = deploy({"m": HUI})
    assert reset(service, "n", "--yes") == 2
    assert reset(service, "m", "--yes", "--from", "yesterday") == 2
    service.start().reach("running")
    assert reset(service, "m", "--yes") == 2
    errors = capsys.readouterr().err
    assert all(text in errors for text in ("no miner 'n'", "--from takes", "stop every instance"))
