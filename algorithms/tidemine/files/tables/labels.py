"""Each item's label: the commonest description on its rows."""

import numpy as np

from tidemine.files.tables.table import Column


def commonest_labels(item: Column, label: Column) -> tuple[dict[str, str], float]:
    """The labels, and the share of described rows that bear their item's label. The first wins a tie."""
    described = ~label.holds("")
    items, labels = (column.codes if described.all() else column.codes[described] for column in (item, label))
    # Nearly all rows have their item's first description, so only the others need to be sorted and counted.
    first = np.full(len(item.cells), len(items))
    np.minimum.at(first, items, np.arange(len(items)))
    seen = np.flatnonzero(first < len(items))
    differs = labels != np.append(labels, 0)[first][items]
    others, counts = np.unique(
        items[differs] * np.int64(len(label.cells)) + labels[differs], return_counts=True
    )
    owners = np.append(seen, others // max(len(label.cells), 1))
    candidates = np.append(labels[first[seen]], others % max(len(label.cells), 1))
    counts = np.append(np.bincount(items[~differs], minlength=len(item.cells))[seen], counts)
    order = np.lexsort((-counts, owners))
    best = order[np.unique(owners[order], return_index=True)[1]]
    pairs = zip(owners[best].tolist(), candidates[best].tolist(), strict=True)
    found = {item.cells[owner]: label.cells[code] for owner, code in pairs}
    share = counts[best].sum() / len(items) if len(items) else 1.0
    return {name: text for name, text in found.items() if name and name != text}, share
