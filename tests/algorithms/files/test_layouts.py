"""The same five baskets in the layouts that people keep them in, and files that only look like baskets."""

import random
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.algorithms.files.plain import baskets, workbook
from tidemine import InputError, Miner
from tidemine.errors import Option
from tidemine.frames import from_frame

BASKETS = [["fig", "oat", "rye"], ["fig", "oat"], ["oat", "tea"], ["fig", "oat"], ["tea"]]
ITEMS = ["fig", "oat", "rye", "tea"]
PADDED = pd.DataFrame([[*basket, None, None][:3] for basket in BASKETS])
ONE_HOT = pd.DataFrame([{item: item in basket for item in ITEMS} for basket in BASKETS])
PIVOT = (ONE_HOT * [2, 1, 3, 1]).rename_axis("Bon")
LISTS = pd.DataFrame({"id": range(5), "items": BASKETS})


def lines(template, separator=",", header=None):
    """The template for each basket: {0} is its items, and {1} its number."""
    rows = [template.format(separator.join(basket), number) for number, basket in enumerate(BASKETS, 1)]
    return "\n".join([header, *rows] if header else rows) + "\n"


def marks(present, absent, **options):
    return ONE_HOT.map(lambda is_in: present if is_in else absent).to_csv(**{"index": False} | options)


CLEAR = {
    "plain": lines("{0}"),
    "numbered header": PADDED.to_csv(index=False),
    "index and NaN": PADDED.to_csv(na_rep="NaN"),
    "item columns": lines("T{1},{0}", header="TID,Item 1,Item 2,Item 3"),
    "title and a count": "March\n\n" + lines("9,{0}", header="Item(s),Item 1,Item 2,Item 3"),
    "one name": lines("{0}", header="Products"),
    "lists on lines": "\n".join(map(str, BASKETS)),
    "R's sets": lines('"{{{0}}}",{1}', header='"items","transactionID"'),
    "lists in cells": LISTS.to_csv(),
    "lists under any name": LISTS.rename(columns={"items": "Waren"}).drop(columns="id").to_csv(),
    "lists and totals": LISTS.assign(total=9.5, qty=3).to_csv(index=False),
    "booleans": ONE_HOT.to_csv(index=False),
    "an index": marks(1, 0, index=True, sep=";"),
    "gaps": marks("1.0", "") + "\n",
    "an id": marks("yes", "no", index=True, index_label="TID"),
    "any id": marks("x", "", index=True, index_label="Bon"),
    "a title": "Week 10\n" + marks("t", "?"),
    "R's row numbers": marks("TRUE", "FALSE").split("\n")[0]
    + "".join(f"\n{n},{row}" for n, row in enumerate(marks("TRUE", "FALSE").split()[1:], 1)),
    "pivot": PIVOT.rename_axis("InvoiceNo").replace(0, np.nan).to_csv(),
    "pivot with any id": PIVOT.to_csv(),
    "sheet of baskets": workbook(S=[[None, *basket] for basket in BASKETS]),
    "one-hot sheet": workbook(S=[ITEMS, *ONE_HOT.to_numpy().tolist()]),
    "parquet lists": LISTS.to_parquet(),
    "parquet pivot": PIVOT.set_axis([7, 3, 9, 1, 2]).to_parquet(),
}


@pytest.mark.parametrize("layout", CLEAR)
def test_a_clear_layout_needs_no_options(read_text, layout):
    assert baskets(read_text(CLEAR[layout])) == BASKETS


UNCLEAR = {
    "quoted": lines('"{0}"'),
    "quoted below a name": lines('"{0}"', header="items"),
    "in a cell": lines("{1},2024-03-0{1},{0}", " | ", "order_id,date,product"),
    "in a cell with no id": lines('2024-03-0{1},"{0}"', ", ", "date,items"),
    "blanks in a cell": lines("{1},{0}", " ", "tid,items"),
    "blanks in one column": lines("{0}", " "),
    "a title": lines("{0}", header="Market stall"),
    "any header": lines("{0}", header="first,second,third"),
    "leading numbers": lines("{1},{0}"),
    "leading ids": lines("T{1}00,{0}"),
    "leading names": "".join(
        f"{name},{line}\n" for name, line in zip("vwxyz", lines("{0}").split(), strict=True)
    ),
    "under any name": lines('T{1},"{0}"', header="TID,Bought"),
    "leading dates": lines("2024-03-0{1},{0}"),
    "ids below a header": lines("{1},{0}", header=",goods"),
    "ids below known names": lines("{1},{0}", header="TID,items"),
    "padded ids": PADDED.to_csv(header=False),
    "names as marks": pd.DataFrame({i: np.where(ONE_HOT[i], i, "") for i in ITEMS}).to_csv(index=False),
    "ids in a sheet": workbook(S=[[number, *basket] for number, basket in enumerate(BASKETS)]),
}


def first_advice(error):
    """The options of the message's first advice, which ends at the first word after an option."""
    advised = {}
    for part in error.message.parts:
        if isinstance(part, Option):
            advised[part.name] = part.value
        elif advised and re.search(r"\w", part.replace("and", "")):
            break
    return advised


@pytest.mark.parametrize("layout", UNCLEAR)
def test_an_unclear_layout_is_refused_with_advice_that_reads_it(read_text, layout):
    with pytest.raises(InputError) as refusal:
        read_text(UNCLEAR[layout])
    assert baskets(read_text(UNCLEAR[layout], **first_advice(refusal.value))) == BASKETS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("% Stall\n@RELATION stall\n@attribute fig {t}\n@data\nt\n", "ARFF"),
        ("fig, oat=3\nfig=2, oat\n", "Orange"),
        ("a\tb\nd\td\n\tclass\nx\ty\n", "Orange"),
        ("(1,3) (2,1)\n(1,2)\n", "bracketed pairs"),
        ("1[3] 2[1]\n1[2]\n", "in brackets"),
        ("1:3 2:1\n1:2\n", "after a colon"),
        ("1 2 -1 3 -1 -2\n", "sequences"),
        ("<orders>\n<order id='1'/>\n</orders>\n", "markup"),
        ("Sales rose in March. Bread did well.\nJam did not.\n", "prose"),
        ("1,40\n1,41\n2,40\n", "no header"),
        ("1 40\n1 41\n2 40\n2 42\n3 41\n3 40\n", "no header"),
        ("7,fig,2.5\n8,oat,1.5\n", "no header"),
        ("ann,fig\nann,oat\nbob,fig\nbob,tea\n", "header=False"),
        ("T1,fig\nT2,oat\nT1,oat\nT3,fig\n", "no header"),
        ("T1: fig, oat\nT2: oat\n", "colon"),
        ("fig, oat\n" * 60 + "oat\nfig=2\n", "Orange"),
        ("id,age,fig,oat\n1,33,1,0\n2,41,0,1\n", "one-hot.* remove age"),
        ("order,fig,oat,All\n1,2,0,2\n2,0,3,3\nAll,2,3,5\n", "item_column"),
        ("order,fig,oat\n1,2,0\n2,0,3\nTotal,2,3\n", "line 4: 'Total' is a row of sums"),
        ("Week 10\nfig\toat:5:2\t3\noat:1:1\n", "colon"),
        ("1,0,1\n0,1,1\n1,1,0\n", "one-hot"),
        ("1 0 1\n0 1 1\n1 1 0\n", "one-hot"),
        ("colour,size\nred,big\nblue,small\nred,small\n", "id_column"),
        ("Bon,Ware,Preis\n1,a,2\n2,b,3\n", "Candidates: Bon, Ware, Preis"),
        ("Bon,Art,Rabatt,Pfand\n1,40,0,0\n1,41,2,0\n2,40,0,1\n", "id_column"),
        ("a,b\n0.5,0\n0,0.25\n", "quantities or probabilities"),
        ("a,b\n" + "1,0\n" * 60 + "maybe,1\n", "line 62: a is 'maybe'"),
    ],
)
def test_what_is_not_baskets_is_named_and_never_sent_to_be_read_as_baskets(read_text, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_text(text, "in.txt")
    assert "format='baskets'" not in str(refusal.value)


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_a_table_with_no_header_has_numbered_columns(read_text, delimiter):
    found = read_text("1,40\n1,41\n2,1\n".replace(",", delimiter), header=False, id_column=1, item_column=2)
    assert baskets(found) == [["40", "41"], ["1"]]


def test_a_second_title_is_no_basket(read_text):
    with pytest.raises(InputError, match="line 2 may be a second title"):
        read_text(lines("{0}", header="Market stall\nWeek 10"), header=True)


def test_a_pivot_gives_quantities_and_a_row_its_fields(read_text):
    found = read_text("order,date,store,fig,oat\nA,2024-03-01,N,2,\n\nB,2024-03-02,S,0,0\nC,,S,,1.5\n")
    assert baskets(found, "quantities") == [[("fig", 2)], [], [("oat", 1.5)]]
    assert (list(found.ids), list(found.keys), found.times[1]) == (list("ABC"), list("NSS"), 1709337600)


def test_lists_of_numbers_go_with_lists_of_items(read_text):
    frame = pd.DataFrame({"items": [["a", "it's"], [], ["é"]], "qty": [[2, 3], [], [4]], "total": 9})
    for saved in (frame.to_parquet(), frame.to_csv()):
        found = read_text(saved)
        assert baskets(found, "quantities") == [[("a", 2), ("it's", 3)], [], [("é", 4)]]
        assert found.amounts is None
    with pytest.raises(InputError, match="total does not have a value for each item"):
        read_text(frame.to_csv(), amount_column="total")


def test_pami_files_have_tabs_and_may_have_blanks_in_names(read_text):
    found = read_text("dried fig\toat:5:2\t3\noat:1:1\n", "in.txt")
    assert baskets(found, "amounts") == [[("dried fig", 2), ("oat", 3)], [("oat", 1)]]
    for text in ("fig\toat:1.5:1\t0.5\n", "fig\toat:1\t0.5\n"):
        assert baskets(read_text(text, "in.txt"), "probabilities") == [[("fig", 1), ("oat", 0.5)]]
    assert list(read_text("fig\toat:1.5:1\t0.5\n", format="spmf").amounts) == [1, 0.5]


@pytest.mark.parametrize("seed", range(40))
def test_real_baskets_are_not_refused(read_text, seed):
    """Whatever their names, sizes and padding, and however few they are."""
    choose = random.Random(seed)
    words = [
        "whole milk",
        "rolls/buns",
        "pip fruit (organic)",
        "7up",
        "cola 0.5l",
        "tea",
        "salt & pepper",
        "jam",
    ]
    names = choose.choice([words, [str(n) for n in range(1, 30)], [f"I{n}" for n in range(1, 9)]])
    made = [choose.sample(names, choose.randint(1, 6)) for _ in range(choose.choice([8, 30, 300]))]
    width, delimiter = choose.choice([0, 6]), choose.choice(",;\t")
    text = "".join(delimiter.join(basket + [""] * (width - len(basket))) + "\n" for basket in made)
    assert baskets(read_text(text)) == made


@pytest.mark.parametrize(
    "frame",
    [
        PADDED,
        PADDED.add_prefix("Item"),
        PADDED.to_numpy(),
        PIVOT,
        PIVOT.replace(0, np.nan),
        pd.concat({"quantity": PIVOT}, axis=1),
        ONE_HOT.astype(object).where(ONE_HOT),
        LISTS,
        LISTS[["items"]].rename(columns={"items": "basket"}),
        pl.DataFrame({"items": BASKETS}),
    ],
    ids=range(10),
)
def test_frames(frame):
    assert baskets(from_frame(frame)) == BASKETS


@pytest.mark.parametrize("kind", [bool, int, float])
def test_an_array_of_0_and_1_has_a_column_for_each_item(kind):
    miner = Miner("uds-fim")
    miner.extend(ONE_HOT.to_numpy(kind))
    assert [(p.items, p.count) for p in miner.mine(top_k=3)] == [(("1",), 4), (("0",), 3), (("0", "1"), 3)]


def test_an_array_of_item_numbers_is_baskets():
    assert baskets(from_frame(np.array([[1, 7], [2, 7], [3, 0]]))) == [["1", "7"], ["2", "7"], ["3", "0"]]
