from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.algorithms.files.plain import baskets
from tidemine import InputError, Miner
from tidemine.frames import from_frame

LINES = {"order_id": [5, 6, 5], "sku": ["007", "7", "7"], "qty": [2, None, 3], "price": [2.55, 1.0, 4.0]}
ONE_HOT = {"bread": [True, False, True], "jam": [True, False, False]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(LINES),
        pd.DataFrame(LINES).convert_dtypes(),
        pd.DataFrame(LINES).astype({"sku": "category", "price": "float32"}).set_index("order_id"),
        pd.DataFrame(LINES | {"sku": ["007", 7, 7.0], "price": list(map(Decimal, ["2.55", "1", "4"]))}),
        pl.DataFrame(LINES),
        pl.DataFrame(LINES).cast({"sku": pl.Categorical}).lazy(),
        pa.table(LINES),
    ],
)
def test_line_tables(frame):
    assert baskets(from_frame(frame), "quantities", "prices") == [
        [("007", 2, 2.55), ("7", 3, 4)],
        [("7", 1, 1)],
    ]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(ONE_HOT),
        pd.DataFrame(ONE_HOT).astype(int),
        pd.DataFrame(ONE_HOT).astype("boolean"),
        pd.DataFrame(ONE_HOT).astype(pd.SparseDtype(bool, False)),
        pl.DataFrame(ONE_HOT),
    ],
)
def test_one_hot_frames(frame):
    assert baskets(from_frame(frame)) == [["bread", "jam"], [], ["bread"]]


def test_a_frame_is_neither_changed_nor_shared():
    frame = pd.DataFrame(LINES)
    found = from_frame(frame)
    assert frame["qty"].isna().sum() == 1
    assert not np.shares_memory(found.prices, frame["price"].to_numpy())


def test_columns_can_be_named_and_faults_are():
    frame = pd.DataFrame({"a": [1, 1], "b": ["x", None]})
    with pytest.raises(InputError, match="id_column"):
        from_frame(frame)
    with pytest.raises(InputError, match="row 2: this row has no item"):
        from_frame(frame, id_column="a", item_column="b")
    assert len(from_frame(frame[:0], id_column="a", item_column="b")) == 0


def test_patterns_as_frames():
    miner = Miner("ihuqi", default_price=1)
    miner.extend([{"a": 1, "b": 4}, {"a": 2, "b": 4}])
    result = miner.mine(top_k=1)
    row = {"items": ("a", "b"), "quantities": ((1, 2), (4, 4)), "value": 11, "count": 2}
    assert result.to_pandas().to_dict("records") == [row]
    assert result.to_polars().rows() == [(["a", "b"], [[1, 2], [4, 4]], 11, 2)]
    assert result.to_polars().schema["items"] == pl.List(pl.String)
    assert list(result[:0].to_pandas()) == result[:0].to_polars().columns == list(row)


def test_rules_as_frames():
    miner = Miner("uds-fim")
    miner.extend(pd.DataFrame(ONE_HOT))
    rules = miner.mine(min_confidence=1).rules
    assert rules.to_pandas().to_numpy().tolist() == [[("jam",), ("bread",), 1, 1, 1.5]]
    assert rules.to_polars().rows() == [(["jam"], ["bread"], 1, 1, 1.5)]


def test_a_notebook_shows_names_as_text():
    miner = Miner("uds-fim")
    miner.add(["<script>", *"abcde"])
    html = miner.mine()._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html
    assert "and 43 more" in html
