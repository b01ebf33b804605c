"""`make wheel-check`: installs tidemine outside the checkout, as its users do, and runs it there."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from devtools.broker import any_broker

ROOT = Path(__file__).parents[1]
SALES = ROOT / "examples" / "sales.csv"
QUERY = ["--top-k", "3", "--min-length", "2", "--min-count", "2", "--json"]
BEST = {"items": ["cheese", "wine"], "value": 28.2, "count": 2}
# Root may write anywhere unless it gives up that right.
_UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def _output(*command: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def broker() -> Iterator[str]:
    with any_broker() as address:
        yield address


@pytest.fixture(scope="module")
def venv(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("venv")
    _output(sys.executable, "-m", "venv", folder, folder=folder)
    return folder


@pytest.fixture(params=["wheel", "git"])
def tidemine(request: pytest.FixtureRequest, venv: Path, tmp_path: Path) -> Iterator[list[str]]:
    """The command, installed with no extras in a folder that it cannot write to."""
    pip = [venv / "bin" / "python", "-m", "pip", "--quiet"]
    source: object = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        _output(*pip, "wheel", "--no-deps", ROOT, folder=tmp_path)
        [source] = tmp_path.glob("*.whl")
    _output(*pip, "install", "-c", ROOT / "constraints.txt", source, folder=tmp_path)
    _output("chmod", "-R", "a-w", venv, folder=tmp_path)
    assert subprocess.run([*_UNPRIVILEGED, "touch", venv / "probe"], capture_output=True).returncode
    yield [*_UNPRIVILEGED, str(venv / "bin" / "tidemine")]
    _output("chmod", "-R", "u+w", venv, folder=tmp_path)
    _output(*pip, "uninstall", "--yes", "tidemine", folder=tmp_path)


def test_demo_mine_and_run(
    tidemine: list[str], venv: Path, broker: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TIDEMINE_KAFKA__BOOTSTRAP_SERVERS", broker)
    monkeypatch.setenv("TIDEMINE_HTTP__PORT", "0")
    monkeypatch.setenv("TIDEMINE_NAME", name := f"package-{os.urandom(6).hex()}")
    monkeypatch.setenv("TIDEMINE_INPUT", f"{name}-in")
    shutil.copy(SALES, tmp_path)
    assert len(list(venv.glob("lib/*/site-packages/tidemine*/py.typed"))) == 2

    def run(*arguments: str) -> str:
        return _output(*tidemine, *arguments, folder=tmp_path)

    assert json.loads(run("mine", SALES.name, "--algorithm", "shau", *QUERY))["patterns"][0] == BEST
    assert run("demo", "--seconds", "3", "--port", "0").strip()
    run("init")
    with subprocess.Popen([*tidemine, "run", "-c", "tidemine.toml"], cwd=tmp_path) as service:
        try:
            run("send", SALES.name, "-c", "tidemine.toml")
            answer = run("request", "baskets", "-c", "tidemine.toml", *QUERY)
        finally:
            service.terminate()
    assert (json.loads(answer)["patterns"][0], service.returncode) == (BEST, 0)
