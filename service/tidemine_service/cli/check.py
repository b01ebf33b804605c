"""`tidemine check`"""

from typing import TYPE_CHECKING

from tidemine_service.cli import flags
from tidemine_service.cli.terminal import printable

if TYPE_CHECKING:
    from tidemine.settings import Settings
    from tidemine_service.config import Config


def command(path: flags.Config) -> None:
    """Check the configuration, the broker and the topics. It changes nothing."""
    from tidemine_service.config import load_config

    config = load_config(path)
    _report("configuration", f"{path} is valid")
    for name, miner in config.miners.items():
        _report("miner", f"{name}: {_described(miner.settings)}")
    _check_cluster(config)
    print("Ready to run.")


def _check_cluster(config: "Config") -> None:
    from tidemine_service.kafka.connection import open_admin
    from tidemine_service.kafka.topics import create_topics, find_topics, service_topics

    kafka = config.kafka
    with open_admin(kafka) as admin:
        user = f" as {kafka.sasl_username}" if kafka.uses_sasl else ""
        _report("broker", f"{kafka.bootstrap_servers} answers over {kafka.security_protocol}{user}")
        partitions = find_topics(admin, kafka, service_topics(config, config.input_partitions))
        topics = service_topics(config, partitions.get(config.input, config.input_partitions))
        create_topics(admin, kafka, [topic for topic in topics if topic.name not in partitions], trial=True)
    for topic in topics:
        count = partitions.get(topic.name, topic.partitions)
        state = "has" if topic.name in partitions else "will be created, with"
        _report("topic", f"{topic.name} {state} {count} partition{'s' * (count != 1)}")


def _described(settings: "Settings") -> str:
    size = f"{settings.batch_size:,} transactions" if settings.batch_size else f"{settings.batch_seconds:g} s"
    facts = [
        f"{settings.algorithm} over {'all' if settings.span is None else settings.span} batches of {size}",
        f"decay {settings.decay:g}" if settings.decay < 1 else "",
        "for each key" if settings.per_key else "",
        f"{len(settings.prices):,} prices" if settings.prices else "",
    ]
    return ", ".join(filter(None, facts))


def _report(subject: str, finding: str) -> None:
    print(f"ok  {subject:<14}{printable(finding)}", flush=True)
