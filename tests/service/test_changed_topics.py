"""What is done to the topics under a running service is named, or put right."""

import pytest
from kafka.admin import ConfigResource

from tests.service.events import baskets
from tests.service.on_kafka import until

ALL = {"algorithm": "hui", "window_batches": 0}


@pytest.fixture
def running(deploy):
    service = deploy({"m": ALL})
    service.send(baskets(300, items=40))
    instance = service.start()
    service.ask()
    return service, instance


def test_a_deleted_state_topic_is_named(running):
    service, instance = running
    with service.admin() as admin:
        admin.delete_topics([service.config.state_topic])
    service.send(baskets(1))
    assert f"topic {service.config.state_topic} was deleted" in str(instance.failure())


def test_a_lowered_size_limit_is_named(running):
    service, instance = running
    topic = service.config.patterns_topic("m")
    with service.admin() as admin:
        admin.alter_configs([ConfigResource("TOPIC", topic, {"max.message.bytes": "1000"})])
    service.request(min_value=1)
    assert f"topic {topic} has max.message.bytes=1000" in str(instance.failure())


def test_a_deleted_topic_of_dead_letters_is_made_anew(running):
    service, instance = running
    topic = service.config.dead_letters_topic
    with service.admin() as admin:
        admin.delete_topics([topic])
        service.send([b"junk"])
        until(lambda: topic in admin.list_topics())
    assert service.ask()["transactions"] == 300
    assert instance.error is None
