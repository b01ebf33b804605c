"""A service on a real broker: its configuration, its instances, and all that it has published."""

import io
import json
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import closing, redirect_stderr, redirect_stdout, suppress

import pytest
from kafka import TopicPartition

from devtools.broker import free_port
from tests.service.events import encoded
from tidemine_service.cli import main
from tidemine_service.config import load_config
from tidemine_service.kafka.connection import open_admin, open_consumer, open_producer
from tidemine_service.kafka.internals import discard_producer
from tidemine_service.kafka.runtime import Runtime
from tidemine_service.kafka.topics import ensure_service_topics
from tidemine_service.messages.parts import Joiner
from tidemine_service.telemetry.monitor import Monitor

COMMAND = [sys.executable, "-c", "from tidemine_service.cli import main; main()"]


def until(condition, seconds=90):
    """Wait for a condition, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def _toml(table):
    def value(stated):
        return f"{{{', '.join(_toml(stated))}}}" if isinstance(stated, dict) else json.dumps(stated)

    return [f"{key} = {value(stated)}" for key, stated in table.items()]


class Threaded:
    """An instance in this process, which starts much sooner than a process does."""

    def __init__(self, config):
        self.monitor = Monitor(config.name, {name: miner.settings for name, miner in config.miners.items()})
        self.error = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(config,), daemon=True)
        self._thread.start()

    def _run(self, config):
        try:
            Runtime(config, self.monitor).run(self._stop)
        except Exception as error:
            self.error = error

    def reach(self, state):
        until(lambda: self.monitor.state == state or not self._thread.is_alive())
        assert self.error is None
        return self

    def failure(self):
        until(lambda: not self._thread.is_alive())
        return self.error

    def metric(self, name, **labels):
        return self.monitor.metrics.registry.get_sample_value(f"tidemine_{name}", labels)

    def stop(self):
        self._stop.set()
        self._thread.join(60)
        assert not self._thread.is_alive()

    kill = stop


class Process:
    """`tidemine run`, to send signals to."""

    def __init__(self, path, port, command=COMMAND):
        self.port, self._log = port, path.with_name(f"{path.stem}-{time.monotonic_ns()}.log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([*command, "run", "-c", path], stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def metric(self, line):
        """The value of the series that is written this way, or None while the instance does not answer."""
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics", timeout=5) as page,
        ):
            series = dict(row.rsplit(" ", 1) for row in page.read().decode().splitlines())
            return float(series.get(f"tidemine_{line}", 0))
        return None

    def reach(self, state):
        until(lambda: self.metric(f'state{{state="{state}"}}') or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    def __init__(self, address, name, folder, miners, **settings):
        self._base = {"name": name, "input": f"{name}.in", "kafka": {"bootstrap_servers": address}}
        self._base |= {"checkpoint_seconds": 0.1, "session_seconds": 3, "http": {"port": 0}}
        self.path, self.instances, self._requests = folder / "tidemine.toml", [], 0
        self.results, self.dead_letters, self._joiner = [], [], Joiner()
        self.configure(miners, **settings)
        self.producer = open_producer(self.config.kafka)
        self._subscriber = open_consumer(self.config.kafka, fetch_max_wait_ms=50)
        self._follow()

    def configure(self, miners, **settings):
        self._base |= settings
        self._base["miners"] = {name: {"every_seconds": 0} | table for name, table in miners.items()}
        self.path.write_text("\n".join(_toml(self._base)))
        self.config = load_config(self.path)
        if self.instances:
            self._follow()

    def _follow(self):
        with self.admin() as admin, suppress(ValueError):
            ensure_service_topics(admin, self.config)
        topics = [self.config.dead_letters_topic, *map(self.config.patterns_topic, self.config.miners)]
        self._subscriber.assign([*{*self._subscriber.assignment(), *(TopicPartition(t, 0) for t in topics)}])

    def admin(self):
        return closing(open_admin(self.config.kafka))

    def settings(self, miner="m"):
        return self.config.miners[miner].settings

    def command(self, *arguments):
        """Runs a command with this configuration, in this process. Returns its status and its output."""
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said), pytest.raises(SystemExit) as exit:
            main([*map(str, arguments), "-c", str(self.path)])
        return exit.value.code, said.getvalue()

    def start(self):
        self.instances.append(Threaded(self.config))
        return self.instances[-1]

    def spawn(self, port=None, command=COMMAND):
        port = port or free_port()
        path = self.path.with_name(f"port{port}.toml")
        path.write_text("\n".join(_toml(self._base | {"http": {"port": port}})))
        self.instances.append(Process(path, port, command))
        return self.instances[-1]

    def send(self, events, key=None, partition=None, topic=None, **options):
        sends = []
        for event in events:
            own = event.get("key", key) if isinstance(event, dict) else key
            sends.append(
                self.producer.send(
                    topic or self.config.input,
                    encoded(event),
                    own and own.encode(),
                    partition=partition,
                    **options,
                )
            )
        self.producer.flush()
        assert all(send.succeeded() for send in sends)

    def request(self, miner="m", **fields):
        self._requests += 1
        request = {"id": str(self._requests), "miner": miner, **fields}
        self.producer.send(self.config.requests_topic, encoded(request)).get(60)
        return request["id"]

    def answers(self, request_id):
        return [result for result in self.read() if result["request_id"] == request_id]

    def ask(self, miner="m", **fields):
        request_id = self.request(miner, **fields)
        return until(lambda: self.answers(request_id))[0]

    def read(self):
        """All the results so far, as a subscriber that reads committed sees them."""
        for records in self._subscriber.poll(timeout_ms=10, max_records=10_000).values():
            for record in records:
                if record.topic == self.config.dead_letters_topic:
                    self.dead_letters.append(
                        {n: v.decode(errors="replace") for n, v in record.headers} | {"value": record.value}
                    )
                elif whole := self._joiner.add(record.value):
                    self.results.append(whole)
        return self.results

    def read_to_end(self):
        ends = self._subscriber.end_offsets(list(self._subscriber.assignment()))
        until(lambda: [self.read(), all(self._subscriber.position(p) >= end for p, end in ends.items())][1])
        return self.results

    def triggered(self, trigger):
        return [result for result in self.read() if result.get("trigger") == trigger]

    def close(self):
        for instance in self.instances:
            instance.kill()
        self._subscriber.close()
        discard_producer(self.producer)
