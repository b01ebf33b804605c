"""Each run is a new process, as after an upgrade or in a container."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tidemine.common.kernel_cache import portable_processors
from tidemine.common.stamps import stamp
from tidemine.search.memory import record_at

SOURCES = {
    "constants": "FACTOR = 2\nUNUSED = 1\n",
    "parts": """
from constants import FACTOR
from tidemine.common.compiled import step

@step
def scaled(number):
    return number * FACTOR + 0
""",
    "main": """
from parts import scaled
from tidemine.common.compiled import kernel

@kernel
def run(number):
    return scaled(number)

print(run(10), "loaded" if run.stats.cache_hits else "compiled")
""",
}


@pytest.fixture
def program(tmp_path):
    folder = tmp_path / "program"
    folder.mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run(folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-B", folder / "main.py"]
    return subprocess.check_output(command, env=inherited | variables, text=True).strip()


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_a_kernel_is_compiled_again_when_what_it_inlines_changes_and_only_then(program):
    assert run(program) == "20 compiled"
    edit(program / "parts.py", "+ 0", "+ 1")
    assert run(program) == "21 compiled"
    edit(program / "constants.py", "FACTOR = 2", "FACTOR = 3")
    assert run(program) == "31 compiled"
    edit(program / "constants.py", "UNUSED = 1", "UNUSED = 2")
    moved = shutil.move(program, program.with_name("moved"))
    assert run(moved) == "31 loaded"
    (moved / "parts.py").rename(moved / "renamed.py")
    edit(moved / "main.py", "from parts", "from renamed")
    assert run(moved) == "31 compiled"


def test_code_for_a_processor_family_loads_from_a_read_only_folder(program, tmp_path):
    cache = tmp_path / "cache"
    family = {"NUMBA_CPU_NAME": portable_processors()[0], "NUMBA_CPU_FEATURES": ""}
    assert run(program, NUMBA_CACHE_DIR=str(cache), **family) == "20 compiled"
    cache.chmod(0o555)
    assert run(program, NUMBA_CACHE_DIR=str(cache)) == "20 loaded"


def test_a_kernel_runs_where_nothing_can_be_written(program):
    assert run(program, NUMBA_CACHE_DIR=str(program / "main.py" / "cache")) == "20 compiled"


def test_an_old_processor_gets_no_code_that_it_cannot_run():
    assert portable_processors("+sse3,+avx,-avx2") == ["generic"]


def test_the_stamp_covers_the_layout_of_records_behind_an_intrinsic():
    first, second = np.dtype([("a", "i8"), ("b", "i8")]), np.dtype([("b", "i8"), ("a", "i8")])
    assert stamp(record_at(first)) == stamp(record_at(first)) != stamp(record_at(second))
