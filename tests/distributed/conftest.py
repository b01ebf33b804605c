import json

import pytest

from tidemine.distributed import connect


@pytest.fixture(scope="package")
def client():
    """Two worker processes, for tests that leave them running."""
    with connect(workers=2) as client:
        yield client


@pytest.fixture
def write_sites(tmp_path):
    """Writes each list of events to a file of its own."""

    def write(*sites):
        paths = [tmp_path / f"site-{number}.jsonl" for number in range(len(sites))]
        for path, events in zip(paths, sites, strict=True):
            path.write_text("".join(json.dumps(event) + "\n" for event in events))
        return paths

    return write
