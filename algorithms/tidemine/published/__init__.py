"""The papers' own structures in plain Python: for study, as second oracles and as baselines."""

from tidemine.published.engine import Engine, mine

__all__ = ["Engine", "mine"]
