import gc
import os
import threading

import pytest
from kafka.admin import ConfigResource

from devtools.broker import free_port
from tidemine.errors import SettingError
from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka import reply_topics
from tidemine_service.kafka.connection import BrokerError, open_admin, open_consumer, open_producer
from tidemine_service.kafka.topics import ensure_service_topics


@pytest.fixture
def config(broker, name):
    miners = {"m": {"algorithm": "hui", "window_batches": 1, "per_key": True}}
    return Config(name=name, input=f"{name}-in", kafka={"bootstrap_servers": broker}, miners=miners)


@pytest.fixture
def admin(config):
    with open_admin(config.kafka) as admin:
        yield admin


def test_missing_topics_are_created_and_state_follows_the_real_input(admin, config):
    admin.create_topics({config.input: {"num_partitions": 3}}, wait_for_metadata=True)
    partitions = ensure_service_topics(admin, config)
    assert partitions == ensure_service_topics(admin, config)
    assert {topic.removeprefix(config.name): count for topic, count in partitions.items()} == {
        "-in": 3,
        ".requests": 1,
        ".patterns.m": 1,
        ".latest": 1,
        ".dead-letters": 1,
        ".state": 1,
        ".state-by-key": 3,
    }
    described = admin.describe_configs([ConfigResource("TOPIC", config.state_topic)])
    assert described["topic"][config.state_topic]["cleanup.policy"]["value"] == "compact"


@pytest.mark.parametrize(
    ("topic", "settings", "words"),
    [
        ("state", {"cleanup.policy": "delete"}, "Set cleanup.policy=compact"),
        ("state-by-key", {"cleanup.policy": "compact,delete"}, "Set cleanup.policy=compact"),
        ("dead-letters", {"cleanup.policy": "compact"}, "Set cleanup.policy=delete"),
        ("patterns.m", {"max.message.bytes": "500000"}, "lower kafka.max_message_bytes"),
    ],
)
def test_a_topic_that_would_lose_messages_is_refused(admin, config, topic, settings, words):
    admin.create_topics({f"{config.name}.{topic}": {"configs": settings}}, wait_for_metadata=True)
    with pytest.raises(SettingError, match=f"{topic} has .*{words}"):
        ensure_service_topics(admin, config)


@pytest.mark.parametrize("open_client", [open_admin, open_consumer, open_producer])
def test_an_absent_broker_is_named_and_retrying_leaks_nothing(open_client, caplog):
    caplog.set_level("CRITICAL", "kafka")  # Captured records would keep the failures' sockets alive.

    def held():
        gc.collect()
        return threading.active_count(), len(os.listdir("/dev/fd"))  # noqa: PTH208

    config = KafkaConfig(bootstrap_servers=f"127.0.0.1:{free_port()}", timeout_seconds=0.1)
    before = held()
    for _ in range(5):
        with pytest.raises(BrokerError, match=f"cannot reach Kafka at {config.bootstrap_servers}"):
            open_client(config)
    # A leak grows with each try. What earlier tests left running can come and go meanwhile.
    assert all(now < then + 5 for now, then in zip(held(), before, strict=True))


def test_a_topic_for_answers_is_made_unless_it_is_unfit_or_there_are_too_many(admin, config, monkeypatch):
    monkeypatch.setattr(reply_topics, "MOST_REPLY_TOPICS", 2)
    small, mine, more = (f"{config.name}.{part}" for part in ("small", "mine", "more"))
    admin.create_topics({small: {"configs": {"max.message.bytes": "1000"}}}, wait_for_metadata=True)
    problem = reply_topics.ReplyTopics(config, Clock()).problem
    assert "max.message.bytes=1000" in problem(small)
    assert (problem(mine), mine in admin.list_topics()) == (None, True)
    assert "does not exist, and 2 topics for answers do" in problem(more)
    assert problem(f"{config.name}.no spaces")
