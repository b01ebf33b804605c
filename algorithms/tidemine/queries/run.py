"""The one way from a window and a query to a result."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tidemine.common.arrays import Floats
from tidemine.constraints.constraint import Scope
from tidemine.measures import MEASURES
from tidemine.queries.distinct import mine_distinct
from tidemine.queries.incremental import IncrementalMiner
from tidemine.queries.levels import at_level
from tidemine.queries.results import Mined, cut_to, empty_result
from tidemine.queries.rules import Valuing, add_rules
from tidemine.queries.scratch import mine_from_scratch
from tidemine.queries.shares import shares_of
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.search.budget import OutOfMemory, OutOfTime
from tidemine.search.control import Control
from tidemine.settings import Query
from tidemine.windows.data import WindowData


def run_query(
    window: WindowData, query: Query, control: Control, incremental: IncrementalMiner | None = None
) -> Result:
    window = at_level(window, query.level)
    mine = incremental.mine if incremental and not query.distinct else mine_from_scratch
    return run_steps(
        query,
        scope_of(window, query, control),
        control,
        mine=lambda asked: mine(window, asked, control),
        value=lambda itemsets: value_itemsets(window, itemsets).sums,
        empty=lambda: empty_result(window, query),
    )


def run_steps(
    query: Query,
    scope: Scope,
    control: Control,
    mine: Callable[[Query], Mined],
    value: Valuing,
    empty: Callable[[], Result],
) -> Result:
    """A query's steps, whether its rows are in one window or at several sites."""
    try:
        query = query.resolved(scope)
    except (OutOfMemory, OutOfTime) as error:
        cut_by = "max_megabytes" if isinstance(error, OutOfMemory) else "max_seconds"
        return cut_to(replace(empty(), cut_by=cut_by), query)
    if query.distinct:
        return finish(mine_distinct(query, lambda asked: mine(asked).result), query, scope, value, control)
    result, sums = mine(query)
    return finish(result, query, scope, value, control, sums)


def scope_of(window: WindowData, query: Query, control: Control) -> Scope:
    """For one machine, which is a single site. The window is viewed at the query's level."""

    def ask(function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [function(window.view(), control, *arguments)]

    return Scope(ask, window.catalogue, query.level, query.constraints)


def finish(
    result: Result, query: Query, scope: Scope, value: Valuing, control: Control, sums: Floats | None = None
) -> Result:
    """Cut a resolved query's patterns to size, and add its further columns and its rules."""
    result = cut_to(result, query)
    extra = {
        name: column for one in query.constraints for name, column in one.columns(result.itemsets).items()
    }
    if query.distinct and not MEASURES[result.algorithm].multiplies:
        extra["shares"] = shares_of(result, scope)
    return add_rules(replace(result, extra=extra) if extra else result, query, value, control, sums)
