"""Tables with a row for each transaction and a column for each item: true or false, or a quantity."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats, Ints, offsets_of
from tidemine.common.interning import intern
from tidemine.errors import InputError
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.header import numbered_columns, width_of
from tidemine.files.tables.numbers import FALSE, TRUE, are_flags, decimal_marks, is_number, to_numbers
from tidemine.files.tables.roles import Chosen, named_roles, positions_of
from tidemine.files.tables.table import CellError, Column, Table, text_of
from tidemine.files.tables.usual_names import TOTAL, fits, is_known, meanings
from tidemine.files.tables.whole_rows import FIELDS, fields_of
from tidemine.model.transactions import Transactions


class OneHot(NamedTuple):
    """Which columns of a one-hot table are items, and which give ids, times and keys."""

    items: list[int]
    """The positions of the items' columns."""
    fields: Chosen


def find_one_hot(table: Table, options: ReadOptions) -> OneHot | None:
    """The layout, if the first rows fit it."""
    names, rows = table.names, table.sample
    if any(len(row) != len(names) for row in rows) or not (rows or table.has_schema):
        return None
    cells = list(zip(*rows, strict=True)) or [()] * len(names)
    is_flag = list(map(are_flags, cells))
    stated = (name for role in FIELDS for name in options.column(role) or ())
    if table.header.row >= 0 and not set(stated) <= set(names):
        return None
    fields = named_roles(table, options, FIELDS)
    for at, name in enumerate(meanings(names)):
        for role in FIELDS:
            # Two rows numbered 0 and 1 look like flags.
            if fits(role, name) and role not in fields and not (is_flag[at] and (at or role != "id")):
                fields[role] = [at]
    unnamed = {at for at, name in enumerate(names) if not name or name.startswith("Unnamed: ")}
    others = positions_of(fields) | unnamed | set(table.index)
    items = [at for at in range(len(names)) if at not in others]
    if items[:1] == [0] and not is_flag[0] and (all(is_flag[1:]) or _are_ids(cells[0])):
        others.add(items.pop(0))
        fields.setdefault("id", [0])
    ids = list(zip(*(cells[at] for role in FIELDS for at in fields.get(role, ())), strict=True))
    if ("id" in fields and len(set(ids)) < len(ids)) or len(items) < (1 if table.has_schema else 2):
        return None
    if not table.has_schema and table.header.row >= 0 and are_flags([names[at] for at in items]):
        return None
    if are_flags([cell for at in items for cell in set(cells[at])]):
        # Baskets under a header leave columns empty, but something must be marked.
        is_marked = table.has_schema or any(any(cells[at]) for at in items)
        return OneHot(items, fields) if is_marked else None
    return OneHot(items, fields) if _is_pivot(table, items, cells, has_index=bool(others)) else None


def _is_quantity(cell: str) -> bool:
    return cell.casefold() in FALSE or is_number(cell)


def _are_ids(cells: Sequence[str]) -> bool:
    """An item's quantities are numbers, and some of them are equal."""
    return not all(map(_is_quantity, cells)) or len(set(cells)) == len(cells) >= 5


def _is_pivot(table: Table, items: list[int], cells: Sequence[Sequence[str]], *, has_index: bool) -> bool:
    """Quantities, with many gaps or zeros. Other tables of numbers are nearly full."""
    names = [table.names[at] for at in items]
    if len(items) < 2 or not all(_is_quantity(cell) for at in items for cell in set(cells[at])):
        return False
    counts = [at for at in items if not are_flags(cells[at])]
    if any(is_known(table.names[at]) or TOTAL.fullmatch(table.names[at]) for at in counts):
        return False
    if counts and not any(cell.casefold() in FALSE for at in counts for cell in cells[at]):
        return False  # Flags beside an age or a total.
    absent = np.array([[cell.casefold() in FALSE for cell in cells[at]] for at in items])
    is_full = np.array([not own.any() for own in absent])
    first_is_id = (
        not has_index and is_full[0] and list(cells[0]) == sorted(cells[0], key=lambda c: (len(c), c))
    )
    if absent.mean() < 0.15 or first_is_id or is_full.mean() > (0.5 if len(table.sample) < 20 else 0):
        return False
    if not (numbered_columns(names)[1] or any(map(is_number, names))):
        return True
    # Baskets of item numbers have their gaps at the ends of rows, and may have no header.
    rows = [[row[at] for at in items] for row in table.sample]
    is_packed = all(all(row[: width_of(row)]) and row.count("0") < 2 for row in rows)
    return not is_packed and (has_index or table.has_schema or table.header.row < 0)


def read_one_hot(table: Table, layout: OneHot, options: ReadOptions, report: Report) -> Transactions:
    table.columns([*layout.items, *positions_of(layout.fields)])
    columns = table.columns(layout.items)
    items, codes = intern([column.name.strip() for column in columns])
    rows, quantities, counts = _present_cells(table, columns, options)
    order, are_ones = np.argsort(rows, kind="stable"), np.all(quantities == 1)
    if not are_ones and quantities.max() <= 1 and np.any(quantities % 1):
        raise table.error(
            "its cells are fractions, which may be quantities or probabilities: "
            "save it with a row for each line, and a column that says which"
        )
    holds = "marks the item" if are_ones else "is the item's quantity"
    report(f"{table.source}: read with a column for each of {len(items):,} items; a cell {holds}")
    lengths = np.bincount(rows, minlength=len(table.places))
    kept = _transaction_rows(table, layout, lengths)
    lines = Transactions(
        items, offsets_of(lengths), np.repeat(codes, counts)[order], None if are_ones else quantities[order]
    )
    fields = {role: [c.where(kept) for c in table.columns(own)] for role, own in layout.fields.items() if own}
    return replace(lines[kept], **fields_of(table, fields, table.places[kept], options))


def _present_cells(
    table: Table, columns: list[Column], options: ReadOptions
) -> tuple[Ints, Floats, list[int]]:
    """The rows and quantities of the cells that hold an item, column by column, and how many each has."""
    marks = decimal_marks(dict(enumerate(columns)), options.decimal, table.delimiter)
    rows, quantities = [], []
    for position, column in enumerate(columns):
        try:
            by_cell = _quantities(column, marks[position])
        except CellError as error:
            raise InputError(error.message(table, table.places)) from None
        is_bool = len(by_cell) == 2 and by_cell.tolist() == [0, 1]
        rows.append(np.flatnonzero(column.codes != 0 if is_bool else (by_cell != 0).take(column.codes)))
        quantities.append(by_cell[column.codes[rows[-1]]])
    return np.concatenate(rows), np.concatenate(quantities), list(map(len, rows))


def _transaction_rows(table: Table, layout: OneHot, lengths: Ints) -> Ints:
    """A row of zeros is a transaction. An empty line is not, nor is a pivot's last row of sums."""
    blank = np.flatnonzero(lengths == 0)[: 0 if table.has_schema else None]
    for column in table.columns([*layout.items, *positions_of(layout.fields)]):
        blank = blank[column.where(blank).is_empty()] if len(blank) else blank
    kept = np.delete(np.arange(len(lengths)), blank)
    for column in table.columns([*layout.fields.get("id", ()), *table.index]) if len(kept) else ():
        if TOTAL.fullmatch(name := column.where(kept[-1:]).texts().cells[0]):
            place = table.places[kept[-1]]
            table.bad_rows.add([place], f"{table.place(place)}: {name!r} is a row of sums")
            return kept[:-1]
    return kept


def _quantities(column: Column, mark: str | None) -> Floats:
    """For each cell; 0 where the item is absent."""
    cells = column.cells
    if isinstance(cells, list):
        words = [text_of(cell).casefold() for cell in cells]
        cells = [
            1 if word in TRUE else 0 if word in FALSE else cell
            for word, cell in zip(words, cells, strict=True)
        ]
    return np.nan_to_num(to_numbers(column._replace(cells=cells), mark, by_cell=True))
