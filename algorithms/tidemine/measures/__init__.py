"""The algorithms. Other code asks a `Measure` what it does, and never tests its name."""

from tidemine.measures.hui import HUI
from tidemine.measures.ihuqi import IHUQI
from tidemine.measures.measure import Measure
from tidemine.measures.shau import SHAU
from tidemine.measures.sum import SUM
from tidemine.measures.uds_fim import UDS_FIM

__all__ = ["DEFAULT_MEASURE", "MEASURES", "Measure", "measures_with", "register"]

MEASURES: dict[str, Measure] = {}
DEFAULT_MEASURE = SHAU


def register(measure: Measure) -> None:
    MEASURES[measure.name] = measure


def measures_with(setting: str) -> list[str]:
    """The names of the algorithms that a setting applies to."""
    return [name for name, measure in MEASURES.items() if setting in measure.settings] or list(MEASURES)


register(SHAU)
register(UDS_FIM)
register(HUI)
register(SUM)
register(IHUQI)
