"""Other processes decode a backlog. They must change no result, whatever becomes of them."""

import psutil
import pytest

from tests.service.events import baskets, encoded, essence, library, library_batches
from tests.service.on_kafka import until
from tidemine_service.ingest.decoding import Decoder
from tidemine_service.ingest.records import Record, Records

MINER = {"algorithm": "hui", "batch_size": 700, "window_batches": 3, "top_k": 20, "every_batch": True}
READ = 500


def decoders(parent=None):
    """The living decoding processes of a process, by default this one."""
    children = [child for child in psutil.Process(parent).children() if child.status() != "zombie"]
    return [child for child in children if child.cmdline()[-1:] == ["tidemine_service.ingest.processes"]]


class Backlog:
    """Hands a pipeline one read after another, each with a bad message, and says that more follow."""

    def __init__(self, running, monkeypatch):
        self.running, self.events, self.reads, self.decoded_here = running, [], 0, 0
        whole_events = Decoder.whole_events

        def counted(decoder, records):
            self.decoded_here += 1
            return whole_events(decoder, records)

        monkeypatch.setattr(Decoder, "whole_events", counted)

    def read(self):
        first, events = self.reads * READ, baskets(READ - 1, self.reads, ids=True)
        values = [b"not json", *map(encoded, events)]
        records = Records.of([Record(b"k", value, 0, first + row) for row, value in enumerate(values)])
        self.events, self.reads = self.events + events, self.reads + 1
        self.running.running.ends[0] = first + READ
        self.running.running.pipeline.consume(0, records, first + READ, has_more=True)

    def drain(self):
        until(lambda: [self.running.step(), not self.running.running.pipeline.has_unconsumed][1])

    def read_until_another_process_decodes(self):
        until(lambda: [self.read(), self.drain(), self.decoded_here < self.reads][2])

    def check(self):
        self.drain()
        running = self.running
        assert essence(running.ask()) == library(running.settings(), self.events)
        assert list(map(essence, running.triggered("batch"))) == library_batches(
            running.settings(), self.events
        )
        letters = [(letter["value"], int(letter["offset"])) for letter in running.dead_letters]
        assert letters == [(b"not json", read * READ) for read in range(self.reads)]
        assert running.metric("events_total") == self.reads * READ


@pytest.fixture
def backlog(service, monkeypatch):
    return Backlog(service({"m": MINER}, limits={"decoding_processes": 1}), monkeypatch)


def test_reads_keep_their_order_whoever_decodes_them(backlog):
    backlog.read_until_another_process_decodes()
    for _ in range(12):
        backlog.read()
    backlog.check()
    assert len(decoders()) == 1
    backlog.running.wait(61)
    assert not decoders()


@pytest.mark.parametrize("fate", ["kill", "suspend"])
def test_a_process_that_dies_or_hangs_loses_nothing(backlog, clock, fate):
    backlog.read_until_another_process_decodes()
    [process] = decoders()
    process.suspend()
    backlog.read()
    backlog.read()
    assert backlog.running.running.pipeline.has_unconsumed
    getattr(process, fate)()
    clock.wait(2)
    for _ in range(5):
        backlog.read()
    backlog.check()


def test_with_none_allowed_none_starts(service, monkeypatch):
    backlog = Backlog(service({"m": MINER}, limits={"decoding_processes": 0}), monkeypatch)
    for _ in range(3):
        backlog.read()
    backlog.check()
    assert not decoders()


def test_a_killed_service_leaves_no_process_and_counts_each_event_once(deploy):
    service = deploy({"m": {"algorithm": "hui", "window_batches": 0}}, limits={"decoding_processes": 1})
    events = baskets(1000)
    instance = service.spawn().reach("running")
    instance.freeze()  # So that a backlog forms.
    service.send(list(map(encoded, events)) * 60)
    instance.thaw()
    [process] = until(lambda: decoders(instance.process.pid))
    until(lambda: instance.metric("events_total") > 30_000)
    instance.kill()
    until(lambda: not process.is_running() or process.status() == "zombie")
    service.start()
    assert essence(service.ask()) == library(service.settings(), events * 60)
