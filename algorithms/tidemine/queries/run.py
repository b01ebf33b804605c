"""The one way from a window and a query to a result."""

from tidemine.queries.incremental import IncrementalMiner
from tidemine.queries.results import cut_to
from tidemine.queries.rules import add_rules
from tidemine.queries.scratch import mine_from_scratch
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.search.control import Control
from tidemine.settings import Query
from tidemine.windows.data import WindowData


def run_query(
    window: WindowData, query: Query, control: Control, incremental: IncrementalMiner | None = None
) -> Result:
    mine = incremental.mine if incremental else mine_from_scratch
    result, sums = mine(window, query, control)
    return add_rules(
        cut_to(result, query), query, lambda itemsets: value_itemsets(window, itemsets).sums, control, sums
    )
