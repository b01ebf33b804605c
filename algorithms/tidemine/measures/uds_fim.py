"""UDS-FIM: frequent itemsets of uncertain streams. A pattern's value is its expected support.

Decay is a weight on each row, applied only when mining, so a new batch touches no older data.
"""

from tidemine.measures.measure import Measure

UDS_FIM = Measure(
    "uds-fim",
    value_name="expected support",
    spmf_tag="SUP",
    settings=frozenset({"closed", "min_confidence", "consequent", "min_improvement"}),
    multiplies=True,
)
