"""Columns as a pandas or Polars frame. Neither library is imported unless it is used."""

from typing import Any

import numpy as np

from tidemine.model.columns import Columns, ListColumn


def to_pandas(columns: Columns) -> Any:
    """Lists become tuples, which pandas can group by and compare."""
    import pandas

    return pandas.DataFrame(
        {
            name: np.fromiter(column.tolist(), object, len(column))
            if isinstance(column, ListColumn)
            else column
            for name, column in columns.items()
        }
    )


def to_polars(columns: Columns) -> Any:
    import polars

    from tidemine.output.arrow import arrow_table

    frame: Any = polars.from_arrow(arrow_table(columns, {}))
    return frame.with_columns(polars.col(polars.List(polars.Categorical)).cast(polars.List(polars.String)))
