# ruff: noqa: E501
"""Line tables as web shops and tills export them: an order's fields, labels, and rows that are bad."""

import pytest

from tests.algorithms.files.plain import baskets
from tidemine import InputError, Miner
from tidemine.errors import Option

EXPORTS = {
    "Shopify": """\
Name,Subtotal,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Device ID,Id,Receipt Number
#101,8.00,12.00,2024-03-01 10:00:00 +0100,2,fig,3.00,,4,9001,1-1
#101,,,2024-03-01 10:00:00 +0100,1,oat,2.00,,,,
#102,3.00,7.00,2024-03-02 11:00:00 +0100,1,fig,3.00,,,9002,
""",
    "Square": """\
Date,Time,Category,Item,Qty,Price Point Name,SKU,Gross Sales,Discounts,Net Sales,Transaction ID,Device Name,Count
2024-03-04,10:15:00,Food,Dried fig,2.0,Regular,fig,$6.00,$0.00,$6.00,T1,iPad,2
2024-03-04,10:15:00,Food,oat,1.0,Regular,,$2.00,$0.00,$2.00,T1,iPad,1
2024-03-04,10:20:00,Food,Dried fig,1.0,Regular,fig,$4.00,-$1.00,$3.00,T2,iPad,1
""",
    "Toast": """\
Location,Order Id,Order #,Order Date,Check Id,Item Id,SKU,PLU,Menu Item,Gross Price,Discount,Net Price,Qty,Void?
Main,901,1,3/14/24 12:01 PM,71,fig,,,Fig,6.00,0.00,6.00,2.0,false
Main,901,1,3/14/24 12:01 PM,71,oat,77,,Oat,2.00,0.00,2.00,1.0,false
Main,901,1,3/14/24 12:01 PM,71,tea,,,Tea,5.00,0.00,5.00,1.0,true
Main,902,1,3/15/24 12:30 PM,72,fig,,,Fig,4.00,1.00,3.00,1.0,false
""",
    "a total on first rows": "order,store,total,item,qty,price\n1,N,12,fig,2,3\n1,,,oat,1,2\n2,S,7,fig,1,3\n",
    "two decimal marks": 'id,item,qty,price\n1,fig,2.0,"3,00 €"\n1,oat,1.0,"2,00 €"\n2,fig,1.0,"3,00 €"\n',
    "a cost that is no number": "id,item,amount,cost\n1,fig,6,tbd\n1,oat,2,1\n2,fig,3,1\n",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_needs_no_options(read_text, export):
    miner = Miner("hui")
    miner.extend(read_text(EXPORTS[export]))
    assert [(p.items, p.value) for p in miner.mine()] == [(("fig",), 9), (("fig", "oat"), 8), (("oat",), 2)]
    assert miner.transactions == 2


def test_an_orders_total_is_never_a_lines(read_text):
    with pytest.raises(InputError, match="Total is only on each transaction's first row"):
        read_text(EXPORTS["Shopify"], amount_column="Total")
    alone = read_text("".join(EXPORTS["Shopify"].splitlines(keepends=True)[::3]))
    assert (list(alone.prices), alone.amounts) == ([3], None)


def test_an_id_on_first_rows_only(read_text):
    text = "order,store,item\n1,N,a\n,,b\n2,S,a\n3,N,c\n,,d\n"
    found = read_text(text)
    assert (baskets(found), list(found.keys)) == ([["a", "b"], ["a"], ["c", "d"]], list("NSN"))
    with pytest.raises(InputError, match="line 7: this row has no id"):
        read_text(text + ",,Total\n")


def test_one_column_never_takes_two_roles(read_text):
    with pytest.raises(InputError, match="item_column"):
        read_text("Name,Ware\n1,a\n", id_column="Name")
    with pytest.raises(InputError, match="both the id and the item"):
        read_text("id,item\n1,a\n", id_column="id", item_column="id")


@pytest.mark.parametrize(
    ("header", "times", "options"),
    [
        ("Member_number,Date", ["21-03-2024", "21-03-2024", "14-06-2024"], {}),
        ("customer_id,Date", ["21-03-2024", "21-03-2024", "14-06-2024"], {"id_column": "customer_id"}),
        ("receipt,timestamp", ["2024-03-01 08:00:01", "2024-03-01 08:00:09", "2024-03-02 08:00:00"], {}),
    ],
)
def test_the_advice_for_an_id_that_spans_days_gives_a_transaction_for_each_day(
    read_text, header, times, options
):
    text = f"{header},item\n" + "".join(f"7,{time},{item}\n" for time, item in zip(times, "abc", strict=True))
    with pytest.raises(InputError, match="different days") as refusal:
        read_text(text, **options)
    advice = next(part for part in refusal.value.message.parts if isinstance(part, Option))
    assert baskets(read_text(text, **dict([advice]))) == [["a", "b"], ["c"]]


def test_a_named_id_that_spans_days_gets_a_remark(read_text):
    assert len(read_text("Bon,date,item\n1,2024-03-01,a\n1,2024-03-02,b\n", id_column="Bon")) == 1
    assert "different days" in read_text.remarks[-1]


LABELLED = "id,sku,description,category\n1,A,Damaged,fruit\n1,B,Plum,fruit\n2,A,Fig,fruit\n3,A,,fruit\n3,A,Fig,fruit\n"


def test_a_label_is_the_commonest_and_belongs_to_its_item(read_text):
    assert read_text(LABELLED).labels == {"A": "Fig", "B": "Plum"}
    assert read_text(LABELLED, item_column="category").labels == {}
    assert read_text(LABELLED, item_column="category", label_column="description").labels == {"fruit": "Fig"}
    assert read_text("id,sku,name\n1,A,Ann\n2,A,Bob\n3,A,Cy\n").labels == {}


def test_costs_are_for_one_unit(read_text):
    rows = "1,a,1,{}\n2,a,2,{}\n3,a,3,{}\n4,a,4,{}\n"
    assert list(read_text("id,item,qty,Unit cost\n" + rows.format(2, 2, 2, "")).costs[:3]) == [2, 2, 2]
    assert read_text("id,item,qty,cost\n" + rows.format(2, 4, 6, 8)).costs is None


BAD_ROWS = [
    "1,,2,2024-03-01",
    ",b,2,2024-03-01",
    "1,b,two,2024-03-01",
    "1,b,2,soon",
    "1,b,c,2,3",
    "1,#N/A,1,",
]


@pytest.mark.parametrize("bad", [*BAD_ROWS, "\n".join(BAD_ROWS)])
def test_bad_rows_stop_the_reading_or_are_skipped_and_counted(read_text, bad):
    text = "id,item,qty,date\n" + "1,a,1,2024-03-01\n" * 6 + f"{bad}\n2,c,3,2024-03-02\n"
    with pytest.raises(InputError, match=r"line \d+: .*skip_bad_rows"):
        read_text(text)
    assert baskets(read_text(text, skip_bad_rows=True), "quantities") == [[("a", 1)] * 6, [("c", 3)]]
    assert f"skipped {len(bad.splitlines())} bad row" in read_text.remarks[-1]


def test_bad_events_can_be_skipped_too(read_text):
    found = read_text('{"items": ["a"]}\n{"items": 3}\nx\n{"items": ["b"]}\n', skip_bad_rows=True)
    assert (baskets(found), list(found.places)) == ([["a"], ["b"]], [1, 4])
    assert "skipped 2 bad rows" in read_text.remarks[-1]


@pytest.mark.parametrize("cells", [("1,250", "2"), ("2,5", "2.5")])
def test_what_can_be_read_two_ways_is_never_skipped(read_text, cells):
    with pytest.raises(InputError, match="decimal"):
        read_text("id;item;price\n1;a;{}\n1;b;{}\n".format(*cells), skip_bad_rows=True)
