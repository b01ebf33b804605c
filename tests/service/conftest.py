import pytest

from tests.service.in_memory import InMemory, ManualClock
from tests.service.on_kafka import Deployment


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def service(clock):
    """Makes pipelines with no broker, from the miners' tables and other settings."""
    made = []

    def make(miners, **settings):
        made.append(InMemory(miners, **{"clock": clock} | settings))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def deploy(broker, name, tmp_path):
    """Makes the topics and the configuration of a service on a real broker."""
    made = []

    def make(miners, address=broker, **settings):
        made.append(Deployment(address, name, tmp_path, miners, **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()
