"""Brokers that die, move, come back empty or cannot host what the service needs."""

import threading
import time
from contextlib import closing

import pytest
from kafka.errors import KafkaError

from devtools.cluster import three_brokers
from tests.service.events import baskets, essence, library, library_batches
from tests.service.on_kafka import until
from tests.service.peers import balancer
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import open_admin, open_consumer

pytestmark = pytest.mark.slow
ALL = {"algorithm": "hui", "window_batches": 0}


@pytest.fixture(scope="module")
def brokers():
    with three_brokers() as started:
        yield started


def addresses(brokers):
    return ",".join(broker.address for broker in brokers.values())


def test_state_with_one_replica_is_refused_unless_that_is_asked_for(brokers, name, deploy):
    with open_admin(KafkaConfig(bootstrap_servers=addresses(brokers))) as admin:
        settings = {"replication_factor": 1, "configs": {"cleanup.policy": "compact"}}
        admin.create_topics({f"{name}.state": settings}, wait_for_metadata=True)
    service = deploy({"m": ALL}, addresses(brokers))
    assert f"{name}.state has one replica" in service.command("check")[1]
    assert f"{name}.state has one replica" in str(service.start().failure())
    service.configure({"m": ALL}, kafka={"bootstrap_servers": addresses(brokers), "replication_factor": 1})
    assert service.command("check")[0] == 0


def has_left(admin, node):
    """Whether Kafka has failed over: the node leads no partition, and none waits for it."""
    try:
        partitions = [partition for topic in admin.describe_topics() for partition in topic["partitions"]]
    except KafkaError:
        return False
    # Another test leaves a topic with one replica, which has nowhere to go.
    replicated = [partition for partition in partitions if len(partition["replica_nodes"]) > 1]
    return all(p["leader_id"] not in (node, -1) and node not in p["isr_nodes"] for p in replicated)


def test_the_service_is_back_within_5_s_of_a_coordinators_failover(brokers, deploy):
    miner = {"algorithm": "hui", "batch_size": 100, "window_batches": 0, "top_k": 5, "every_batch": True}
    service = deploy({"m": miner}, addresses(brokers), session_seconds=10)
    events = baskets(3000)
    instance = service.spawn()
    service.send(events[:1000])
    service.ask()
    with service.admin() as admin:
        (state,) = admin.describe_topics([service.config.state_topic])
        assert len(state["partitions"][0]["replica_nodes"]) == 3
        shard = f"{service.config.name}.shard.global"
        coordinator = admin.describe_transactions([shard])[shard].coordinator_id

    with service.admin() as admin:
        service.send(events[1000:2000])
        brokers[coordinator].stop(kill=True)
        killed_at = time.monotonic()
        sending = threading.Thread(target=service.send, args=(events[2000:],))
        sending.start()
        until(lambda: has_left(admin, coordinator))
        failed_over_at = time.monotonic()
    sending.join()
    answer = service.ask()
    instance.reach("running")
    late = time.monotonic() - failed_over_at
    print(
        f"\nKafka failed over in {failed_over_at - killed_at:.1f} s, and the answer came {late:.1f} s later"
    )

    assert essence(answer) == library(service.settings(), events)
    until(lambda: len(service.triggered("batch")) >= 30)
    assert instance.stop() == 0
    service.read_to_end()
    assert list(map(essence, service.triggered("batch"))) == library_batches(service.settings(), events)
    assert late < 5, instance.log


@pytest.fixture(scope="module")
def own(start_broker):
    return start_broker(heap_megabytes=256, properties={"auto.create.topics.enable": "true"})


def test_a_deleted_topic_is_not_brought_back_with_the_brokers_defaults(own, name):
    kafka = KafkaConfig(bootstrap_servers=own.address)
    with closing(open_consumer(kafka)) as consumer, open_admin(kafka) as admin:
        consumer.subscribe([name])
        consumer.poll(timeout_ms=1000)
        assert name not in admin.list_topics()


def test_a_broker_that_moves_is_found_again_and_one_that_comes_back_empty_is_named(own, deploy):
    with balancer(own) as address:
        service = deploy({"m": ALL}, address)
        instance = service.start()
        service.send(baskets(10))
        service.ask()
        own.stop(kill=True)
        own.move()
        own.start()
        service.send(baskets(5, seed=1))
        assert service.ask()["transactions"] == 15

        own.stop(kill=True)
        own.wipe()
        own.start()
        assert "has come back without any of the service's topics" in str(instance.failure())
        with service.admin() as admin:
            assert not [topic for topic in admin.list_topics() if topic.startswith(service.config.name)]


def test_a_broker_that_cannot_host_transactions_is_named(start_broker, deploy):
    properties = {"transaction.state.log.replication.factor": 3, "group.max.session.timeout.ms": 20_000}
    lone = start_broker(heap_megabytes=256, properties=properties)
    kafka = {"bootstrap_servers": lone.address, "timeout_seconds": 3}
    service = deploy({"m": ALL}, lone.address, kafka=kafka)
    instance = service.start()
    status, said = service.command("check")
    assert (status, "transaction.state.log.replication.factor" in said) == (1, True)
    until(lambda: "transaction.state.log.replication.factor" in instance.monitor.detail)
    service.configure({"m": ALL}, session_seconds=30)
    assert "does not allow session_seconds = 30" in service.command("check")[1]
