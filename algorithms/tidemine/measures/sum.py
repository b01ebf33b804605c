"""SUM, the Scented Utility Miner: high utility itemsets of recent items, over a threshold that rises.

`constraints/reinduction.py` says which items are recent. Both that and the rise follow the order of the
transactions, which sites do not share.
"""

from tidemine.measures.measure import PRICE_SETTINGS, Measure

SUM = Measure(
    "sum",
    settings=PRICE_SETTINGS | {"closed", "reinduction", "raise_threshold"},
    raises_threshold=True,
    splits_over_sites=False,
)
