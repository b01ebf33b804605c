"""Giving each row of a line table one item and its transaction's fields, however the export left them."""

import numpy as np

from tidemine.common.arrays import Bools
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.lists import as_lists
from tidemine.files.tables.numbers import NUMBER_ROLES, TRUE
from tidemine.files.tables.role_columns import RoleColumns, filled_down
from tidemine.files.tables.table import Column
from tidemine.files.tables.usual_names import TOTAL, plain


def split_baskets(rows: RoleColumns, options: ReadOptions, report: Report) -> bool:
    """If the item cells hold lists, make a row of each entry. An empty basket gets one with no item."""
    items = rows["item"] if options.item_separator == "" else as_lists(rows["item"], options.item_separator)
    if items.offsets is None:
        return False
    lists = {"item": items}
    for role in [role for role in (*NUMBER_ROLES, "label") if role in rows]:
        column = as_lists(rows.roles.pop(role)[0], options.item_separator)
        if column.offsets is not None and np.array_equal(column.offsets, items.offsets):
            lists[role] = column
        elif options.column(role):
            raise rows.table.error(f"{column.name} does not have a value for each item in {items.name}")
        else:
            report(f"{rows.table.source}: {column.name} is not used: it has no value for each item")
    del rows.roles["item"]
    rows.check_no_lists()
    lengths = np.diff(items.offsets)
    rows.roles.setdefault("id", [Column("", rows.places, np.arange(len(lengths))).texts()])
    rows.take(np.repeat(np.arange(len(lengths)), np.maximum(lengths, 1)))
    for role, column in lists.items():
        codes = np.insert(column.codes.astype(np.int32), items.offsets[:-1][lengths == 0], len(column.cells))
        cells = column.cells if isinstance(column.cells, list) else column.cells.tolist()
        flat = Column(column.name, [*cells, ""], codes).where(np.arange(len(codes)))
        rows.roles[role] = [flat if role in NUMBER_ROLES else flat.texts()]
    return True


def name_uncoded_items(rows: RoleColumns, report: Report) -> None:
    """Shops leave the code out for some products. Their description is then the item."""
    if "label" not in rows or plain(rows["label"].name) == "name":  # That may be the customer's.
        return
    item, label = rows["item"], rows["label"]
    if (gaps := item.holds("")).any() and (gaps := gaps & _names_goods(label)).any():
        codes = np.where(gaps, label.codes + len(item.cells), item.codes)
        both = Column(item.name, [*item.cells, *label.cells], codes)
        rows.roles["item"] = [both.where(np.arange(len(codes))).texts()]
        report(f"{rows.table.source}: {label.name} is the item in {gaps.sum():,} rows with no {item.name}")


def _names_goods(column: Column) -> Bools:
    return np.array([bool(cell) and not TOTAL.fullmatch(cell) for cell in column.cells], bool)[column.codes]


def fill_from_first_rows(rows: RoleColumns, report: Report) -> None:
    """Web shops and tills write an order's fields on its first row only."""
    ids = rows["id"]
    if (gaps := ids.holds("")).any():
        stated = ids.codes[~gaps]
        gaps &= _names_goods(rows["item"])
        # Where ids also repeat, or there is only one gap, an empty id is a fault and not the file's style.
        if len(np.unique(stated)) == len(stated) and np.sum(gaps[1:] & ~gaps[:-1]) >= 2:
            ids = rows.roles["id"][0] = filled_down(ids, gaps)
            report(f"{rows.table.source}: {gaps.sum():,} rows with no {ids.name} take the one above them")
    continues = np.append(False, ids.codes[1:] == ids.codes[:-1])[: len(ids.codes)]
    for role in ("id", "key"):
        for position, column in enumerate(rows.roles.get(role, ())):
            if (gaps := column.holds("") & continues).any():
                rows.roles[role][position] = filled_down(column, gaps)


def drop_voided(rows: RoleColumns, report: Report) -> None:
    if "void" in rows:
        void = rows["void"]
        if (voided := np.array([cell.casefold() in TRUE for cell in void.cells], bool)[void.codes]).any():
            report(f"{rows.table.source}: {voided.sum():,} of the rows are left out, as {void.name} says")
            rows.take(~voided)
