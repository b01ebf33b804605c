"""Runs the commands as a user would, in processes of their own."""

import contextlib
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from devtools.broker import free_port

TIDEMINE = str(Path(sys.executable).with_name("tidemine"))


@pytest.fixture(scope="session")
def tidemine():
    def run(*arguments, **environment):
        command = [TIDEMINE, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=180, env=os.environ | environment
        )

    return run


@pytest.fixture(scope="session")
def serving():
    """Runs the service until it is left. Yields its page's address; its log is beside its configuration."""

    @contextlib.contextmanager
    def serve(config, **environment):
        port, log = free_port(), config.with_suffix(".log")
        environment = os.environ | {"TIDEMINE_HTTP__PORT": str(port)} | environment
        with log.open("w") as output:
            service = subprocess.Popen([TIDEMINE, "run", "-c", config], stderr=output, env=environment)
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
            while not _answers(f"{url}/readyz"):
                assert service.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield url
            service.terminate()
            assert service.wait(60) == 0, log.read_text()
        finally:
            service.kill()
            service.wait()

    return serve


def _answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False
