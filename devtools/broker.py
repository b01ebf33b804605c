"""A throw-away, single-node Apache Kafka on loopback, for `make broker`, the tests and the benchmarks."""

import base64
import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
_POM = Path(__file__).with_name("kafka-pom.xml")
_IMAGE = "confluentinc/cp-kafka:7.6.0"
_START_SECONDS = 180
_READY_LINE = b"Kafka Server started"
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # Short enough for tests to see compaction, expiry and abandoned transactions.
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.retention.check.interval.ms": 5000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 2000,
    # Test topics are many and small, and each would set aside 20 MB of indexes.
    "log.index.size.max.bytes": 1 << 20,
}


class BrokerUnavailableError(RuntimeError):
    """This machine lacks what a broker needs. The message says what to install."""


def free_port(wanted: int = 0) -> int:
    """Any free port, or the one wanted. Raises OSError if that is taken."""
    with socket.create_server((HOST, wanted)) as server:
        return int(server.getsockname()[1])


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def class_path(pom: Path = _POM) -> str:
    """The jars of Kafka, or of another project, which Maven gathers into the user's cache once."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidemine"
    jars = cache / f"{pom.stem.removesuffix('-pom')}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not shutil.which("java") or not (jars.is_dir() or shutil.which("mvn")):
        raise BrokerUnavailableError(
            "a Kafka broker needs Java 17 or later and Maven (on Debian: default-jre-headless and maven)"
        )
    if not jars.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            copy = shutil.copy(pom, work)
            _run("mvn", "-q", "-B", "-f", copy, "dependency:copy-dependencies", "-DoutputDirectory=jars")
            with contextlib.suppress(OSError):  # Another process may have got there first.
                Path(work, "jars").rename(jars)
    return str(jars / "*")


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


class Broker:
    """A broker of one's own. It keeps its ports and data over `stop` and `start`, until `close`.

    `listeners` maps the names of further listeners to their security protocols, `properties` adds to
    server.properties, and `format_options` goes to Kafka's storage tool (`--add-scram`, say).
    """

    def __init__(
        self,
        port: int | None = None,
        *,
        controller_port: int | None = None,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        format_options: Sequence[str] = (),
        quick_start: bool = True,
        cluster_id: str | None = None,
        heap_megabytes: int = 512,
        java_options: Sequence[str] = (),
    ) -> None:
        # Java's first compiler alone starts sooner and takes less from the tests; benchmarks want both.
        tuning = ["-XX:TieredStopAtLevel=1"] if quick_start else []
        self._java = ["java", f"-Xmx{heap_megabytes}m", "-XX:+UseSerialGC", *tuning, "-cp", class_path()]
        self._java += java_options
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        wanted = {"PLAINTEXT": port, "CONTROLLER": controller_port}
        self.ports = {name: wanted.get(name) or free_port() for name in protocols}
        self.address = f"{HOST}:{self.ports['PLAINTEXT']}"
        self.folder = Path(tempfile.mkdtemp(prefix="tidemine-kafka-"))
        self.log = self.folder / "broker.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._properties = self.folder / "server.properties"
        self._write_properties(protocols, properties or {})
        self._format_options = [f"--cluster-id={cluster_id or new_cluster_id()}", *format_options]
        self.wipe()

    def wipe(self) -> None:
        """Give a broker that is stopped an empty disk."""
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        options = [f"--config={self._properties}", *self._format_options]
        _run(*self._java, "kafka.tools.StorageTool", "format", *options)

    def move(self) -> None:
        """Give a broker that is stopped another port for its clients."""
        before, self.ports["PLAINTEXT"] = self.address, free_port()
        self.address = f"{HOST}:{self.ports['PLAINTEXT']}"
        self._properties.write_text(self._properties.read_text().replace(before, self.address))

    def _write_properties(self, protocols: Mapping[str, str], extra: Mapping[str, object]) -> None:
        urls = {name: f"{name}://{HOST}:{port}" for name, port in self.ports.items()}
        properties = {
            **_PROPERTIES,
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{HOST}:{self.ports['CONTROLLER']}",
            "listeners": ",".join(urls.values()),
            "advertised.listeners": ",".join(url for name, url in urls.items() if name != "CONTROLLER"),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            **extra,
        }
        self._properties.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    def start(self) -> None:
        """Start the broker, and wait until it serves."""
        command = [*self._java, "-Dlog4j2.level=INFO", "kafka.Kafka", str(self._properties)]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while _READY_LINE not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                lines = self.log.read_text().splitlines()
                faults = [line for line in lines if "ERROR" in line or "Exception" in line] or lines
                raise RuntimeError(f"Kafka did not start on {self.address}:\n" + "\n".join(faults[:10]))
            time.sleep(0.1)

    def stop(self, *, kill: bool = False) -> None:
        """Shut the broker down in good order, or with `kill` as a crash would."""
        if self.process is not None:
            self.resume()
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            self.process.wait()
            self.process = None

    def restart(self, *, kill: bool = False) -> None:
        self.stop(kill=kill)
        self.start()

    def pause(self) -> None:
        """Freeze the broker: its connections stay open, and nothing answers."""
        assert self.process is not None
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        assert self.process is not None
        self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self.stop(kill=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _docker_answers() -> bool:
    docker = shutil.which("docker")
    return bool(docker and subprocess.run([docker, "info"], capture_output=True, check=False).returncode == 0)


@contextlib.contextmanager
def any_broker(*, quick_start: bool = True) -> Iterator[str]:
    """A broker's address: `KAFKA_BOOTSTRAP` if set, else a container if Docker answers, else a `Broker`."""
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        yield address
    elif _docker_answers():
        from testcontainers.community.kafka import KafkaContainer
        from testcontainers.core.config import ConnectionMode, testcontainers_config

        testcontainers_config.ryuk_disabled = True  # Its clean-up container would listen on every address.
        testcontainers_config.connection_mode_override = ConnectionMode.docker_host
        container = KafkaContainer(_IMAGE).with_kraft()
        # `with_bind_ports` takes no address, and would publish the broker on all of them.
        container.ports = {f"{container.port}/tcp": (HOST, free_port())}
        container.with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        container.with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        with container:
            yield container.get_bootstrap_server()
    else:
        with Broker(quick_start=quick_start) as broker:
            yield broker.address


def main() -> None:
    """Run a broker in the foreground, on the port `KAFKA_PORT`, until it is interrupted."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        port = free_port(int(os.environ.get("KAFKA_PORT") or 9092))
    except (OSError, ValueError, OverflowError) as error:
        sys.exit(f"cannot listen on KAFKA_PORT: {error}")
    print("Starting Kafka; the first time, Maven fetches it.", flush=True)
    try:
        with Broker(port, quick_start=False) as broker:
            print(f"Kafka is ready on {broker.address}. Ctrl-C stops it and deletes its data.")
            print(f"Its log is {broker.log}", flush=True)
            assert broker.process is not None
            sys.exit(broker.process.wait())
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
