"""Fixtures for tests that need a real Kafka broker, or a program that may not be installed."""

import contextlib
import os
import shutil
import uuid
from pathlib import Path

import pytest

from devtools.broker import Broker, BrokerUnavailableError, any_broker

_BROKER_FIXTURES = {"broker", "start_broker"}


def pytest_collection_modifyitems(items):
    for item in items:
        if _BROKER_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.kafka)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Start one broker before the workers, which inherit its address. Else each would start its own."""
    if "not kafka" in config.option.markexpr:
        return
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    with contextlib.suppress(RuntimeError):  # The `broker` fixture meets the same fault, and reports it.
        os.environ["KAFKA_BOOTSTRAP"] = stack.enter_context(any_broker())


def _lacking(what):
    """Skip a test that this machine cannot run. In CI that would hide a fault, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


@pytest.fixture(scope="session")
def broker():
    """The address of a broker that all tests share. Keep to topics that start with `name`."""
    try:
        with any_broker() as address:
            yield address
    except BrokerUnavailableError as error:
        _lacking(f"{error}; or start Docker, or set KAFKA_BOOTSTRAP")


@pytest.fixture(scope="module")
def start_broker():
    """Starts a `Broker` to stop, pause or secure. It is closed after the module's last test."""
    with contextlib.ExitStack() as brokers:

        def start(**options):
            try:
                return brokers.enter_context(Broker(**options))
            except BrokerUnavailableError as error:
                _lacking(str(error))

        yield start


@pytest.fixture
def name():
    """A service name, or a topic prefix, that no other test has."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def program():
    """Finds a program on the PATH, by the first of its names that is there."""

    def find(*names):
        return next(filter(None, map(shutil.which, names)), None) or _lacking(f"install {names[0]}")

    return find


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which is not part of the repository."""
    folder = Path(os.environ.get("PUBLIC_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}")
    return folder
