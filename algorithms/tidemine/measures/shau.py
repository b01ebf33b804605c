"""SHAU: high average utility patterns. A pattern's value is its utility divided by its length.

The search charges each item the threshold, which bounds far tighter than the paper's maximum
utilities (see `search/bounds.py`). Windows slide by batches, as in the paper.
"""

from tidemine.measures.measure import Measure

SHAU = Measure("shau", value_name="average utility", spmf_tag="AUTIL", averages=True)
