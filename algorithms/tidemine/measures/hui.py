"""High utility itemsets. A pattern's value is its items' utility in the transactions that hold it."""

from tidemine.measures.measure import Measure

HUI = Measure("hui")
