"""The records in which a search keeps its state, so that it can pause and go on.

A row is what is left of a transaction (or of several merged ones) below a pattern, and a column is
an item that may extend that pattern. A row's base is the pattern's utility or probability in it.
"""

from typing import Any

import numpy as np

from tidemine.search.memory import record_at

# Why a walk returned.
DONE, PAUSED, NEEDS_SPACE, OUTPUT_FULL = range(4)
# How a frame holds its rows. The input is a sparse frame whose only child is the empty pattern.
INPUT, SPARSE, DENSE, SUBSETS = range(4)


def _record(integers: str, reals: str = "") -> np.dtype[Any]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()]
    return np.dtype(fields, align=True)


TALLY = _record(integers="count kept", reals="sum utility_bound prefix_utility largest_item gain order")
"""What the rows that hold both the pattern and one column add up to.

`count` and `sum` belong to the longer pattern; `bounds` explains the bounds and `gain`.
`order` sorts the columns that are kept, and `kept` marks those that a range needs.
"""

COLUMN = _record(
    integers="code bit address turn", reals="utility_bound prefix_utility largest_item gain excess"
)
"""A column of a frame, with the bounds on the patterns that start with it.

In a dense frame `bit` marks it in the masks and `address` has its values. In a sparse one `address`
is where its occurrences start. The nth column's `turn` says which column is the nth to be searched.
"""

SORTABLE = np.dtype([("key", "f8"), ("tie", "i4"), ("index", "i4")])

FRAME = _record(
    """
    kind pattern length node  next end stride  columns width  rows bases
    starts line_columns line_values occurrences ends origins
    masks counts held merged_width  lacks lack_words bit_items
    free limit
    """
)
"""The projected database of one pattern. Children `next` to `end`, by `stride`, are still to be searched.

Sparse: `starts` cuts the lines into rows, and `occurrences` has (row, line) pairs column by column.
Dense: a row holds the pattern if its mask has the bits `held`, and stands for `counts` transactions.
`closure` explains `origins` and `lacks`.
"""

SUBSET_STATE = _record(
    integers="size count shortest  codes values chosen  toggles free_toggles  stack totals depth candidate",
    reals="base",
)
"""Where a subset frame stands. `codes`, `values` and `chosen` list its `size` items in code order.

`toggles` has the columns' places, cheapest first. `stack` has the `depth` toggles in force, as falling
indexes, `totals` the utility after each, and `candidate` is the next to try.
"""

BORDER = _record(integers="pattern length rises", reals="floor ceiling")
"""The border threshold. Values below `floor` are out.

Those below `ceiling` at best tie with `pattern`, the last that is in.
A border never changes, so raising it for every thread is one write of an address.
"""

SEARCH = _record(
    integers="""
        averages multiplies certain limited  min_count min_length max_length
        required required_count  item_of quantity_of qrc spans
        border last_pattern last_length rises
        frames depth effort pause_at wanted_space wanted_patterns wanted_codes
        tallies touched slots  resume_at tallied
        has_pairs neighbour_offsets neighbours group_offsets groups
        epoch added masked link_mark  linked taken_groups verdicts column_groups group_best open_lines
        closed whole_offsets whole_items  common common_mark item_bits
        guided given target
        found quota flush_at capacity code_capacity  found_sums found_counts found_offsets found_codes
    """,
    reals="floor ceiling",
)
"""One thread's search: what is asked, the border to pass, where it stands, and what it has found.

`effort` counts steps of about a nanosecond or two, and any thread may lower `pause_at`.
`touched` lists the columns that have tallies, and `slots` has each kept column's new place plus 1.
A step over ranges that was interrupted has `tallied` columns, and goes on from the `resume_at`th.
`pairs` and `closure` explain their fields, which are 0 unless needed. A `masked` step skips some columns.
A `guided` search follows a coordinator, who reports the patterns (see `joint`).
"""

subsets_at = record_at(SUBSET_STATE)
border_at = record_at(BORDER)
sortable_at = record_at(SORTABLE)
tally_at = record_at(TALLY)
column_at = record_at(COLUMN)
frame_at = record_at(FRAME)
