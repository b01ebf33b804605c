"""Line tables and price tables, as people and spreadsheets save them."""

import io
from datetime import UTC, date, datetime, time

import pandas as pd
import pytest

from tests.algorithms.files.plain import baskets, workbook
from tidemine import InputError
from tidemine.files import read_prices
from tidemine.files.tables import arrow

CLEAN = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice
1,007,Café,2,2024-03-01 08:26:00,2.55
2,7,Jam,-1,2024-03-14 17:45:00,1234.5
1,7,,3,2024-03-01 08:27:00,4
"""
LINES = [[("007", 2, 2.55), ("7", 3, 4)], [("7", -1, 1234.5)]]


def seconds(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


def assert_clean(found):
    assert baskets(found, "quantities", "prices") == LINES
    assert list(found.times) == [seconds(2024, 3, 1, 8, 26), seconds(2024, 3, 14, 17, 45)]
    assert (list(found.ids), found.labels) == (["1", "2"], {"007": "Café", "7": "Jam"})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.5", '"£1,234.50"').replace(",-1", ",(1)"),
        CLEAN.replace("InvoiceNo,StockCode", "invoice #,STOCK_CODE").replace("UnitPrice", "Unit Price (€)"),
        'Sales, "spring\n\n' + CLEAN.replace("\n2,", "\n\n,,,,,\n  \n2,") + "\n\n",
        CLEAN + CLEAN.splitlines()[0],
        CLEAN.replace("2024-03-01", "01/03/2024").replace("2024-03-14", "14/03/2024"),
        CLEAN.replace("2024-03-01", "3/1/24").replace("2024-03-14 17:45:00", "3/14/24 5:45 PM"),
        CLEAN.replace("2024-03-01", "1 Mar 2024")
        .replace("2024-03-14", '"March 14th 2024')
        .replace("45:00", '45"'),
        CLEAN.replace("17:45:00", "18:45:00+01:00"),
        CLEAN.replace("InvoiceDate", "Date,Time").replace("-01 ", "-01,").replace("-14 ", "-14,"),
    ],
)
def test_variations_give_the_clean_files_transactions(read_text, text):
    assert_clean(read_text(text))


def test_the_chosen_columns_are_reported(read_text):
    read_text("Receipt,Item,SKU,Qty,Total,Till\n1,Jam,7,2,8,3\n")
    assert read_text.remarks[0].endswith(
        "columns id = Receipt, item = SKU, quantity = Qty, amount = Total, label = Item; not used: Till"
    )


def test_named_columns_and_encoding(read_text):
    text = "Bon;Ware;Menge;Preis;Filiale\n1;Käse;2;1,250;Süd\n1;Käse;1;2;Nord\n".encode("cp1252")
    names = {"id": "bon", "item": "Ware", "quantity": "Menge", "price": "Preis", "key": "Filiale"}
    columns = {f"{role}_column": name for role, name in names.items()}
    found = read_text(text, encoding="cp1252", decimal="comma", **columns)
    assert baskets(found, "quantities", "prices") == [[("Käse", 2, 1.25)], [("Käse", 1, 2)]]
    assert list(found.keys) == ["Süd", "Nord"]


RESTARTING = "receipt,date,item\n1,2024-03-01,a\n1,2024-03-02,b\n"


def test_receipt_numbers_that_restart(read_text):
    found = read_text(RESTARTING, id_column=["receipt", "date"])
    assert (baskets(found), found.times[1]) == ([["a"], ["b"]], seconds(2024, 3, 2))
    assert baskets(read_text(RESTARTING, id_column="receipt")) == [["a", "b"]]


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("1709281560", {}, (2024, 3, 1, 8, 26)),
        ("1709281560000", {}, (2024, 3, 1, 8, 26)),
        ("20240301", {}, (2024, 3, 1)),
        ("45352.5", {}, (2024, 3, 1, 12)),
        ("01.03.2024", {}, (2024, 3, 1)),
        ("2024/3/1 12:05 am", {}, (2024, 3, 1, 0, 5)),
        ("Fri Mar 1 08:26:00 2024", {}, (2024, 3, 1, 8, 26)),
        ("01/03/2024", {"date_order": "mdy"}, (2024, 1, 3)),
        ("24/03/01", {"date_order": "ymd"}, (2024, 3, 1)),
    ],
)
def test_spellings_of_a_time(read_text, cell, options, expected):
    assert read_text(f"id,item,date\n1,a,{cell}\n", **options).times[0] == seconds(*expected)


def test_a_spreadsheets_days_are_told_from_small_unix_seconds(read_text):
    assert read_text("id,item,time\n1,a,46083.3368055556\n").times[0] == seconds(2026, 3, 2, 8, 5)
    assert read_text("id,item,time\n1,a,46083.25\n").times[0] == 46083.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RESTARTING, "line 3: receipt 1 recurs on different days.*id_column=.'receipt', 'date'"),
        ("Bon,Ware,Preis\n1,a,2\n2,b,3\n", "id_column.* Candidates: Bon, Ware, Preis"),
        ("Bon,Ware,Notiz\n1,a,\n2,b,x\n3,b,\n", "id_column"),
        ("order_id,invoice_no,item\n1,1,a\n", "Candidates: order_id, invoice_no"),
        ("id,item,qty shipped\n1,a,2\n", "quantity_column.*Candidates: qty shipped"),
        ("id,item,amount,price\n1,a,2,3\n", "quantity or the line's total"),
        ("id,item,qty,price\n1,a,2,5\n2,a,3,7.5\n3,a,4,10\n4,a,1,2.5\n", "price grows with the quantity"),
        ("id,item,date,time\n1,a,2024-03-01,826\n", "line 2: time is '826'"),
        ("id,item,total\n1,a,9\n1,b,9\n2,a,4\n", "receipt's total"),
        ("id,item,date\n1,a,01/02/2024\n", "line 2: date is '01/02/2024'.*date_order"),
        ("id,item,date\n1,a,2024-01-01\n2,a,soon\n", "line 3: date is 'soon'"),
        ('id,item,price\n1,a,"1,250"\n', "line 2: price is '1,250'.*decimal"),
        ("id;item;price\n1;a;1.250\n", "line 2: price is '1.250'.*decimal"),
        ("id;item;price\n1;a;2,5\n1;b;2.5\n", "line 3: price is '2.5'"),
        ("id,item,price\n1,a,1\n\n1,b,#DIV/0!\n", "line 4: price is '#DIV/0!'"),
        ("id,item,price\n1,a,inf\n", "line 2: price is 'inf'"),
        ("id,item,quantity\n1,a,n/a\n", "line 2: quantity is 'n/a'"),
        ("id,item,probability\n1,a,80\n", "line 2: probability is '80', but must be from 0 to 1"),
        ("id,item,price\n1,a,2\nTotal,,2\n", "line 3: this row has no item"),
        ("id,item,price\n1,a,2\n,b,2\n", "line 3: this row has no id"),
        ('id,item,price\n1,"a\nb",2\n1,jam, plum,2\n', "line 4: the table has 3 columns, this row 4"),
        ('id,price,item\n1,2,"pizza\n2,2,b\n3,2,c\n', "line 2: a quote opens"),
        (b"PK\x03\x04 not a workbook", "cannot be read"),
        (b"PAR1 not Parquet PAR1", "cannot be read"),
    ],
)
def test_a_doubt_or_fault_names_its_cause(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("name", ["Price (total)", "Total Price", "Line total", "Sales"])
def test_a_total_is_never_a_unit_price(read_text, name):
    found = read_text(f"id,item,qty,{name}\n1,a,2,5\n")
    assert (list(found.amounts), found.prices) == ([5], None)


@pytest.mark.parametrize("clock", ["18:00", "0.75", "1899-12-31 18:00:00", "2024-03-02T03:00:00+09:00"])
def test_a_time_of_day_beside_a_date(read_text, clock):
    assert read_text(f"id,item,date,time\n1,a,2024-03-01,{clock}\n").times[0] == seconds(2024, 3, 1, 18)


def test_a_misspelt_column_gets_a_suggestion(read_text):
    with pytest.raises(InputError, match="did you mean UnitPrice"):
        read_text(CLEAN, price_column="UnitPrise")


def test_an_empty_quantity_counts_as_one_and_is_reported(read_text):
    assert baskets(read_text("id,item,qty\n1,a,\n1,b,2\n"), "quantities") == [[("a", 1), ("b", 2)]]
    assert "qty is empty in 1" in read_text.remarks[-1]


def test_parquet(read_text):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"StockCode": str}, parse_dates=["InvoiceDate"])
    frame = frame.astype({"UnitPrice": "float32", "StockCode": "category"})
    frame["InvoiceDate"] = frame["InvoiceDate"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert_clean(read_text(frame.to_parquet(row_group_size=2), "in.parquet"))


def test_parquet_with_damaged_text(read_text):
    saved = pd.DataFrame({"id": [1], "item": ["marmalade"]}).to_parquet(compression=None)
    with pytest.raises(InputError, match="cannot be read"):
        read_text(saved.replace(b"marmalade", b"marm\xfflade"), "in.parquet")


def test_arrow_is_never_lent_memory_that_python_owns():
    """Its threads would give it back while the interpreter exits, which aborts about one run in sixty."""
    text = bytearray(b"a,b")
    stream = arrow._stream(memoryview(text))
    text.clear()  # Raises BufferError while the memory is lent.
    assert stream.read() == b"a,b"


SHEET = [
    ["Spring sales"],
    [],
    [None, "Receipt", "SKU", "Name", "Qty", "Date", "Time", "Price"],
    [None, 1, "007", "Café", 2, date(2024, 3, 1), time(8, 26), 2.55],
    [],
    [None, 2, 7, "Jam", -1, date(2024, 3, 14), time(17, 45), "1,234.50"],
    [None, "1", "7", None, 3, date(2024, 3, 1), time(8, 27), 4],
]


def test_workbooks(read_text):
    assert_clean(read_text(workbook(Notes=[["Read me"]], March=SHEET), "in.xlsx"))
    two_months = workbook(March=SHEET, April=SHEET[:4])
    with pytest.raises(InputError, match=r"sheet\. Candidates: March, April"):
        read_text(two_months, "in.xlsx")
    assert len(read_text(two_months, "in.xlsx", sheet="April")) == 1
    with pytest.raises(InputError, match=r"line 2: qty is .#N/A"):
        read_text(workbook(S=[["id", "item", "qty"], [1, "a", "#N/A"]]), "in.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "item,price\n007,2.5\n7,4\n7,4\n",
        "Price list\n\nPrice (€);Name;SKU\n2,50;Café;007\n4;Jam;7\n",
        "Artikel;Preis\n007;2,5\n7;4\n",
        "007, 2.5\n7, 4\n",
        workbook(S=[["item", "price"], ["007", 2.5], [7, 4]]),
    ],
    ids=range(5),
)
def test_price_tables(tmp_path, content):
    (path := tmp_path / "prices").write_bytes(content.encode() if isinstance(content, str) else content)
    assert read_prices(path) == {"007": 2.5, "7": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,price\na,1\na,2\n", "line 2: item 'a' has two prices"),
        ("item,price\na,n/a\n", "line 2: item 'a' has no price"),
        ("item,price\na,free\n", "line 2: price is 'free'"),
        ("a,b,c\n1,2,3\n", "named item.*this has a, b, c"),
    ],
)
def test_faults_in_a_price_table(tmp_path, text, message):
    (path := tmp_path / "prices.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_prices(path)
