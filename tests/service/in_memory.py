"""Drives the pipeline with no broker, and crashes it."""

import json
import time

from tests.service.events import encoded
from tidemine_service.config import Config
from tidemine_service.ingest.records import Record, Records
from tidemine_service.messages.parts import Joiner
from tidemine_service.pipeline.memory import MemoryService
from tidemine_service.telemetry.monitor import Monitor


class ManualClock:
    """Stands still until it is told to move."""

    def __init__(self, wall=None):
        self._start, self._passed = wall or time.time(), 0.0
        self.error = 0
        """How far the wall clock is wrong."""

    def wall(self):
        return self._start + self._passed + self.error

    def monotonic(self):
        return self._passed

    def wait(self, seconds):
        self._passed += seconds


class InMemory:
    def __init__(self, miners, stores=None, clock=None, **settings):
        self.clock = clock or ManualClock()
        self.stores = {} if stores is None else stores
        self.results, self.dead_letters = [], []
        self.latest, self.topics, self._rows = {}, {}, []
        self._sent, self._requests, self._joiner, self._settings = [], 0, Joiner(), settings
        self._start(miners)

    def _start(self, miners):
        self._miners = miners
        tables = {name: {"every_seconds": 0} | table for name, table in miners.items()}
        self.config = Config.model_validate({"miners": tables, **self._settings})
        self.monitor = Monitor(
            "test", {name: miner.settings for name, miner in self.config.miners.items()}, self.clock.monotonic
        )
        self.running = MemoryService(self.config, self.monitor, self.stores, self.clock)

    def settings(self, miner="m"):
        return self.config.miners[miner].settings

    def restart(self, miners=None):
        """As after kill -9: only what was committed is left, and the input is read again from there."""
        self.close()
        self._start(miners or self._miners)
        self.running.pipeline.read_catalogue(0, Records.of(self._rows))
        stored, offsets = dict(self.running.ends), dict.fromkeys(self.running.ends, 0)
        for value, key, partition, sent_at in self._sent:
            if offsets[partition] >= stored[partition]:
                self.running.send(value, key, partition, sent_at)
            offsets[partition] += 1

    def send(self, events, key=None, partition=0):
        for event in events:
            own = event.get("key", key) if isinstance(event, dict) else key
            self._sent.append((encoded(event), own and own.encode(), partition, self.clock.wall()))
            self.running.send(*self._sent[-1])

    def list_item(self, item, row, since):
        """Add a record to `catalogue_topic`."""
        self._rows.append(Record(item and item.encode(), row and encoded(row), since * 1000, len(self._rows)))
        self.running.pipeline.read_catalogue(0, Records.of(self._rows[-1:]))

    def step(self, most=None, partitions=None):
        self.running.step(most, partitions)
        self._take()

    def settle(self):
        self.running.settle()
        self._take()

    def wait(self, seconds):
        """Let time pass at once, and do what falls due."""
        self.settle()
        self.clock.wait(seconds)
        self.settle()

    def _take(self):
        for topic, key, value, headers in self.running.take():
            if topic == self.config.dead_letters_topic:
                self.dead_letters.append({n: v.decode() for n, v in headers} | {"key": key, "value": value})
            elif topic == self.config.latest_topic:
                self.latest[key] = value and json.loads(value)
            elif whole := self._joiner.add(value):
                self.results.append(whole)
                self.topics[whole["request_id"]] = topic

    def request(self, miner="m", **fields):
        self._requests += 1
        self.running.request(json.dumps({"id": str(self._requests), "miner": miner, **fields}).encode())
        return str(self._requests)

    def ask(self, miner="m", **fields):
        request_id = self.request(miner, **fields)
        self.settle()
        (answer,) = [result for result in self.results if result["request_id"] == request_id]
        return answer

    def triggered(self, trigger):
        return [result for result in self.results if result.get("trigger") == trigger]

    def reasons(self):
        return [letter["reason"] for letter in self.dead_letters]

    def metric(self, name, **labels):
        return self.monitor.metrics.registry.get_sample_value(f"tidemine_{name}", labels)

    def close(self):
        self._take()
        self.running.close()
