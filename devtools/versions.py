"""Runs quick tests on the lowest versions that pyproject.toml allows, or on the newest Python.

`python -m devtools.versions lowest` or `newest`. Further arguments go to pytest, in place of `QUICK_TESTS`.
"""

import asyncio
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import rattler
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
NEWEST_PYTHON = "3.14"
"""The newest for which every dependency has a wheel."""

# Between them, these call each dependency and run the kernels.
QUICK_TESTS = [
    "tests/algorithms/files",
    "tests/algorithms/test_known_answers.py",
    "tests/distributed/test_sites.py::test_the_papers_example",
    "tests/ingest/test_registry.py",
    "tests/service/cli/test_mine.py",
    "tests/service/test_config.py",
    "tests/service/test_http.py",
    "tests/service/test_on_kafka.py::test_each_algorithm_gives_the_librarys_results",
    "tests/service/test_results.py",
    "tests/service/test_web.py",
]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
_EXTRAS = [extra for extra in _PROJECT["optional-dependencies"] if extra not in ("dev", "bench")]


def lowest_pins() -> list[str]:
    """Each dependency of the product, pinned to its lower bound."""
    optional = [text for extra in _EXTRAS for text in _PROJECT["optional-dependencies"][extra]]
    pins = []
    for requirement in map(Requirement, _PROJECT["dependencies"] + optional):
        bounds = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        if not bounds:
            sys.exit(f"pyproject.toml gives {requirement.name} no lower bound")
        pins.append(f"{requirement.name}=={bounds[0]}")
    return pins


async def _install_newest_python(folder: Path) -> Path:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"python={NEWEST_PYTHON}"], virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)
    return folder / "bin" / "python"


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], cwd=ROOT, check=True)


def main(which: str, *tests: str) -> None:
    folder = ROOT / "build" / which
    if which == "lowest":
        base, pins = Path(sys.executable), lowest_pins()
    elif which == "newest":
        base, pins = asyncio.run(_install_newest_python(folder / "python")), []
    else:
        sys.exit(__doc__)
    python = folder / "venv" / "bin" / "python"
    _uv("venv", "--clear", "--python", base, folder / "venv")
    _uv("pip", "install", "--python", python, "--editable", f".[dev,{','.join(_EXTRAS)}]", *pins)
    # Another Numba would replace the machine code that .venv has compiled.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    selection = ["-q", "-p", "no:cacheprovider", "-m", "not slow", *(tests or QUICK_TESTS)]
    sys.exit(subprocess.run([python, "-m", "pytest", *selection], cwd=ROOT, env=environment).returncode)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["help"])
