import pandas as pd
import pytest

from tidemine import InputError, Miner
from tidemine.files import read_catalogue, read_prices

CATALOGUE = "Our range\nSKU;Name;Price (€);Unit cost;Aisle\n007;Bread;2,50;1;bakery\n\n7;Jam;4;;\n7;Jam;4;;\n"
ROWS = {
    "007": {"label": "Bread", "price": 2.5, "cost": 1, "Aisle": "bakery"},
    "7": {"label": "Jam", "price": 4},
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "items.csv").write_text(text)
        return path

    return save


def test_a_catalogue_from_a_file_or_a_frame(saved):
    frame = pd.DataFrame.from_dict(ROWS, "index").rename_axis("item")
    assert read_catalogue(saved(CATALOGUE)).rows == ROWS
    for source in (saved(CATALOGUE), frame):
        assert Miner("hui", catalogue=source).settings.catalogue.rows == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pie,aisle\na,b\n", "needs a column named item; this has pie, aisle"),
        ("item,aisle\na,b\na,c\n", "line 3: item 'a' has two rows"),
        ("item,cost\na,1\nb,low\n", "line 3: cost is 'low'"),
        ("item,aisle\na,b\n,b\n", "line 3: this row has no item"),
    ],
)
def test_faults_in_a_catalogue(saved, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_catalogue(saved(text))
    assert "skip_bad_rows" not in str(refusal.value)


@pytest.mark.parametrize("header", ["pie_id,item_name,kind,price", "pie_id,pie,kind,price"])
def test_the_sales_show_which_column_holds_the_items(saved, header):
    path = saved(f"{header}\n101,fig tart,sweet,4\n102,oat bun,sweet,2.5\n")
    assert read_prices(path, items=["102", "101"]) == {"101": 4, "102": 2.5}
    assert read_catalogue(path, items=["102"]).column("kind") == {"101": "sweet", "102": "sweet"}
