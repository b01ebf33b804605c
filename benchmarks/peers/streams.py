"""Kafka Streams as a peer. Maven fetches it, and Java runs StreamsIngest.java from its source."""

import shutil
import subprocess
import uuid
from pathlib import Path

from benchmarks.cluster import Cluster, Pace
from devtools.broker import BrokerUnavailableError, class_path

_FOLDER = Path(__file__).parent
_JAVA = ["java", "-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"]


def kafka_streams(cluster: Cluster, topic: str, events: int) -> dict[str, Pace]:
    """Its pace, under its name. Empty without a JDK and Maven."""
    try:
        jars = class_path(_FOLDER / "streams-pom.xml")
    except BrokerUnavailableError:
        return {}
    if not shutil.which("javac"):
        return {}
    application = f"{cluster.prefix}.streams-{uuid.uuid4().hex[:8]}"
    arguments = [cluster.kafka.bootstrap_servers, topic, str(events), application, str(cluster.bench.folder)]
    command = [*_JAVA, "-cp", jars, str(_FOLDER / "StreamsIngest.java"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    if done.returncode:
        raise RuntimeError(f"Kafka Streams failed:\n{done.stderr[-2000:]}")
    (jar,) = Path(jars).parent.glob("kafka-streams-*.jar")
    version, rates = jar.stem.removeprefix("kafka-streams-"), done.stdout.split()
    return {f"Kafka Streams {version}, with an in-memory store": Pace(*map(float, rates))}
