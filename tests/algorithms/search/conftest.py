import pytest

from tidemine.search import driver, work_stealing, worker


@pytest.fixture
def small_steps(monkeypatch):
    """Small inputs then take the paths of large ones: threads, rounds, a rising border and new arenas."""
    monkeypatch.setattr(work_stealing, "_BURST", 50)
    monkeypatch.setattr(driver, "_FEW", 8)
    monkeypatch.setattr(worker, "_EFFORT_OF_A_FLUSH", 0)
    monkeypatch.setattr(worker, "_SMALLEST_ARENA", 1)
