"""Frames, workbooks and plots of results, rules and suggestions."""

import csv
import io
import json

import openpyxl
import pandas
import polars
import pyarrow.parquet as pq
import pytest

from tidemine import InputError, Miner, SettingError
from tidemine.output import xlsx
from tidemine.output.writers import to_bytes

CATALOGUE = {"007": {"label": "Gin", "price": 3}, "=1+1": {"label": "<r>&</r>", "price": 1}}


def miner_of(algorithm, **settings):
    miner = Miner(algorithm, catalogue=CATALOGUE, batch_size=200, **settings)
    miner.extend([["007", "=1+1"]] * 60 + [[f"a{n % 7}", f"b{n % 5}"] for n in range(340)])
    return miner


@pytest.fixture(scope="module")
def answers():
    priced = miner_of("hui", default_price=1)
    with_rules = miner_of("uds-fim").bundles(min_confidence=0.5)
    return {
        "bundles": priced.bundles(),
        "with rules": with_rules,
        "rules": with_rules.rules,
        "ranges": miner_of("ihuqi", default_price=1).bundles(),
        "comparison": priced.compare(recent_batches=1),
        "suggestions": priced.suggest("007"),
        "no suggestions": priced.suggest("none"),
        "no bundles": priced.bundles(min_affinity=1000),
    }


def sheets(answer):
    book = openpyxl.load_workbook(io.BytesIO(to_bytes(answer, ".xlsx")))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= set("snb")
    return {sheet.title: list(sheet.values) for sheet in book}


def test_a_workbook_has_names_and_keeps_text_as_text(answers):
    assert sheets(answers["bundles"])["patterns"] == [
        ("items", "labels", "shares", "value", "count", "affinity"),
        ("007 | =1+1", "Gin | <r>&</r>", "0.75 | 0.25", 240, 60, pytest.approx(400 / 60)),
    ]
    assert sheets(answers["with rules"])["rules"][1][:4] == ("=1+1", "007", "<r>&</r>", "Gin")
    assert sheets(answers["suggestions"])["suggestions"][1][:4] == ("=1+1", "<r>&</r>", "007", "Gin")
    assert sheets(answers["comparison"])["patterns"][-1][-1] is True


def test_too_much_for_a_sheet_is_refused(answers, monkeypatch):
    monkeypatch.setattr(xlsx, "_MOST_ROWS", 3)
    with pytest.raises(InputError, match=r"write \.csv"):
        to_bytes(answers["comparison"], ".xlsx")


def test_every_answer_goes_to_every_table_format(answers, tmp_path):
    for name, answer in answers.items():
        if name != "rules":
            for suffix in (".csv", ".parquet", ".jsonl", ".xlsx"):
                answer.write(tmp_path / f"out{suffix}")
            assert (tmp_path / "out.csv").read_bytes() == to_bytes(answer, ".csv")
            assert len(pandas.read_csv(tmp_path / "out.csv")) == len(answer)
            assert pq.read_table(tmp_path / "out.parquet").column_names == list(answer.columns(labelled=True))
            line = json.loads((tmp_path / "out.jsonl").read_text())
            assert len(line["suggestions" if "sugg" in name else "patterns"]) == len(answer)
            assert "<r>" not in answer._repr_html_()
    assert (tmp_path / "out.rules.csv").read_text().startswith("antecedent,consequent,antecedent_labels,")
    with pytest.raises(SettingError, match="cannot hold suggestions"):
        answers["suggestions"].write(tmp_path / "out.txt")


def test_frames_write_to_csv(answers):
    for answer in answers.values():
        texts = [answer.to_pandas().to_csv(index=False), answer.to_polars("join").write_csv()]
        from_pandas, from_polars = ([row[:2] for row in csv.reader(io.StringIO(text))] for text in texts)
        assert from_pandas == from_polars
        assert answer.to_polars("explode").write_csv().startswith("rank,")
    assert "007 | =1+1,Gin | <r>&</r>" in answers["bundles"].to_pandas().to_csv()


def test_frames_join_to_a_product_table(answers):
    products, bundles = {"item": ["007", "=1+1"], "stock": [5, 6]}, answers["bundles"]
    joined = bundles.to_pandas("explode").merge(pandas.DataFrame(products))
    assert joined[["rank", "label", "share", "stock"]].values.tolist() == [
        [1, "Gin", 0.75, 5],
        [1, "<r>&</r>", 0.25, 6],
    ]
    table = polars.DataFrame(products)
    assert bundles.to_polars("explode").join(table, on="item")["stock"].sum() == 11
    assert len(bundles.to_polars().explode("items").join(table, left_on="items", right_on="item")) == 2
    assert len(answers["rules"].to_polars("explode").join(table, left_on="antecedent", right_on="item")) == 2
    assert answers["suggestions"].to_polars().join(table, on="item")["stock"].to_list() == [6]


def test_plots_show_names_and_a_comparisons_significant_changes(answers):
    figure = answers["bundles"].plot()
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["Gin (007) + <r>&</r> (=1+1)"]
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert [bar.get_width() for bar in answers["comparison"].plot().axes[0].patches] == pytest.approx(
        [-60 * 400 / 520, -180 * 400 / 520]
    )
    assert not answers["no bundles"].plot().axes[0].patches
