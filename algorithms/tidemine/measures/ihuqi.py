"""IHUQI: high utility patterns whose items carry ranges of quantities.

The search joins neighbouring quantities into ranges (see `search/ranges.py`), so the result depends on
neither its order nor the batches. A range must have both its ends among the transactions that hold the
pattern. One row can make or break that, so the window is always mined whole.
"""

from tidemine.measures.measure import PRICE_SETTINGS, Measure

IHUQI = Measure(
    "ihuqi",
    settings=PRICE_SETTINGS | {"qrc", "combine"},
    has_ranges=True,
    is_incremental=False,
    splits_over_sites=False,
)
