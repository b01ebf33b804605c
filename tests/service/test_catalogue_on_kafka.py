"""The catalogue topic, SIGHUP, `reply_to` and the topic of latest results, on a real broker."""

import json
import signal
from contextlib import closing

from kafka import TopicPartition

from tests.service.events import encoded
from tests.service.on_kafka import until
from tidemine_service.kafka.connection import open_consumer

ALL = {"algorithm": "hui", "window_batches": 0}


def price(service, item, **row):
    service.producer.send(service.config.catalogue_topic, encoded(row), item.encode()).get(30)


def test_an_event_has_the_price_of_its_time_live_and_in_a_replay(deploy, name):
    service = deploy({"m": ALL}, catalogue_topic=f"{name}-products")
    for number in range(3000):
        service.producer.send(service.config.catalogue_topic, encoded({"price": 1}), b"filler%d" % number)
    price(service, "tea", price=1)
    service.send([{"items": ["tea"]}])
    instance = service.start()
    assert service.ask()["total"] == 1
    for amount in (10, 100, 1000):
        price(service, "tea", price=amount, label="Green tea")
        service.send([{"items": ["tea"]}])
        assert (answer := service.ask())["labels"] == {"tea": "Green tea"}
    assert answer["total"] == 1111
    instance.stop()
    assert service.command("reset", "m", "--from", "earliest", "--yes")[0] == 0
    service.start()
    assert (service.ask()["total"], service.dead_letters) == (1111, [])


def test_sighup_reads_the_file_again_and_answers_go_where_they_are_asked_to(deploy, name, tmp_path):
    (file := tmp_path / "catalogue.csv").write_text("item,price\ntea,1\n")
    service = deploy({"m": ALL | {"catalogue": file.name, "every_seconds": 0.1}})
    instance = service.spawn()
    service.send([{"items": ["tea"]}])
    service.ask()
    file.write_text("item,price\ntea,10\n")
    instance.process.send_signal(signal.SIGHUP)
    until(lambda: "catalogue_reloaded" in instance.log)
    service.send([{"items": ["tea"]}])

    request_id, totals = service.request(reply_to=f"{name}.mine"), {}
    with closing(open_consumer(service.config.kafka)) as consumer:
        consumer.assign([TopicPartition(topic, 0) for topic in (f"{name}.mine", service.config.latest_topic)])

        def read():
            for place, records in consumer.poll(timeout_ms=100).items():
                totals[place.topic.removeprefix(name)] = json.loads(records[-1].value)["total"]
            return totals

        until(lambda: read() == {".mine": 11, ".latest": 11})
    assert instance.stop() == 0
    assert not [result for result in service.read_to_end() if result["request_id"] == request_id]
