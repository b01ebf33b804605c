"""`bundles`, `compare` and `suggest` on the generated grocer, whose answers are known."""

import csv
import gzip
import json
import re
import runpy
from pathlib import Path

import pytest

from tidemine_service.cli import main

EXAMPLES = Path(__file__).parents[3] / "examples"
GENERATOR = runpy.run_path(str(EXAMPLES / "generate_grocer.py"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.csv.gz").symlink_to(EXAMPLES / "generated-grocer.csv.gz")
    Path("products.csv").symlink_to(EXAMPLES / "generated-products.csv")
    Path("few.csv").symlink_to(EXAMPLES / "sales.csv")


@pytest.fixture
def run(capsys):
    def run(arguments, status=0):
        with pytest.raises(SystemExit) as exit_:
            main(arguments.split())
        out, err = capsys.readouterr()
        assert (exit_.value.code or 0) == status, err
        if "--json" in arguments:
            return list(map(json.loads, out.splitlines()))
        return " ".join((err if status else out).split())

    return run


def movers(result):
    return {(*row["items"], row["change"] > 0) for row in result["patterns"] if row["significant"]}


def test_the_example_is_what_its_generator_writes():
    assert gzip.decompress(Path("shop.csv.gz").read_bytes()).decode() == GENERATOR["sales"]()
    assert Path("products.csv").read_text() == GENERATOR["products"]()


def test_bundles_are_the_planted_meals_and_are_mines_answer(run):
    (found,) = run("bundles shop.csv.gz --json")
    assert [found] == run("mine shop.csv.gz -a hui --min-affinity 2 --distinct --top-k 20 --json")
    meals = [
        next(meal for meal in GENERATOR["MEALS"] if {*row["items"]} <= {*meal}) for row in found["patterns"]
    ]
    assert sorted(meals) == sorted(GENERATOR["MEALS"])


def test_bundles_count_where_there_are_no_prices(run):
    Path("baskets.txt").write_text("1 2\n3 4\n5 6\n" * 30)
    assert re.match(
        r"uds-fim: 3 patterns .* pattern count affinity \S+ 1 1 \+ 2 30 3\.0", run("bundles baskets.txt")
    )
    assert run("bundles baskets.txt --default-price 2 --json")[0]["algorithm"] == "hui"


def test_people_are_told_what_to_try(run):
    assert "Too little data: in 8 transactions" in run("bundles few.csv")
    assert "Try a lower --min-affinity" in run("bundles shop.csv.gz --min-affinity 50")
    assert "Nothing is linked to this basket" in run("suggest shop.csv.gz --item milk")
    assert "Nothing rose or fell" in run("compare shop.csv.gz shop.csv.gz")
    Path("posted.txt").write_text("".join(f"999 {n % 30}\n" for n in range(300)))
    assert re.search(
        "999 is in 20 of the top 20 .* try `tidemine bundles`",
        run("mine posted.txt -a uds-fim --min-length 2"),
    )
    assert "bundles" not in run("mine posted.txt -a uds-fim --containing 999")


def test_each_way_to_compare(run):
    seasonal = {("mulled wine", True), ("mince pies", True), ("burgers", False), ("buns", False)}
    (months,) = run("compare shop.csv.gz --since 2025-12 --json")
    assert (movers(months), months["before"]["start_time"]) == (seasonal, "2025-11-01T08:00:00Z")
    days = run("compare shop.csv.gz --batch-seconds 86400 --recent-batches 31 --json")
    assert days[0]["patterns"] == months["patterns"]
    header, *rows = gzip.decompress(Path("shop.csv.gz").read_bytes()).decode().splitlines(keepends=True)
    for month in ("11", "12"):
        Path(f"{month}.csv").write_text(header + "".join(row for row in rows if f"2025-{month}" in row))
    assert run("compare 12.csv 11.csv --json")[0]["patterns"] == months["patterns"]
    (station,) = run("compare shop.csv.gz --key station --json")
    assert movers(station) == {("coffee", True), ("croissants", True)}
    assert run("compare shop.csv.gz --per-key --json")[2] == station
    (within,) = run("compare shop.csv.gz --key station --since 2025-12 --json")
    assert within["transactions"] + within["before"]["transactions"] == station["transactions"]


def test_many_results_have_dates_and_no_batch_numbers(run):
    weekly = (
        "mine shop.csv.gz --batch-seconds 604800 --batch-origin 2025-11-03 --window-batches 1 --every-batch"
    )
    shown = run(f"{weekly} --top-k 1")
    assert "2025-11-03 08:00 to 2025-11-09" in re.sub(r"08:\d\d", "08:00", shown)
    assert "batch" not in shown
    run(f"{weekly} --top-k 1 --output weeks.csv")
    assert list(csv.DictReader(Path("weeks.csv").read_text().splitlines()))[1]["start_time"].startswith(
        "2025-11-03"
    )


def test_suggestions_go_by_label_and_give_reasons(run):
    Path("labels.csv").write_text("item,label\nspaghetti,Pasta\n")
    shown = run("suggest shop.csv.gz --catalogue labels.csv --item Pasta --item nappies --item caviar")
    assert re.search(r"1 parmesan [\d.% ]+ because of Pasta \(spaghetti\)", shown)
    assert re.search(r"wipes [\d.% ]+ because of nappies .*does not hold: caviar", shown)
    assert run("suggest shop.csv.gz --by chance --top-k 1 --json")[0]["suggestions"][0]["item"] == "milk"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bundles shop.csv.gz --level aisle", "--level aisle needs a --catalogue"),
        (
            "bundles shop.csv.gz --catalogue products.csv --across aisle",
            "no text column 'aisle': it has category",
        ),
        ("suggest shop.csv.gz --item milk --catalogue products.csv --level aisle", "it has category"),
        ("suggest shop.csv.gz", "--item"),
        ("compare shop.csv.gz", "say what to compare: --since"),
        ("compare shop.csv.gz --key staton", "the nearest are 'station'"),
        ("compare few.csv --key north", "--key-column"),
        ("compare shop.csv.gz --since 2025-10", 'the side "before" has no transactions'),
        ("compare shop.csv.gz --since 2026-10", 'the side "now" has no transactions'),
        ("compare shop.csv.gz --recent-batches 6", "Lower --recent-batches"),
        ("compare shop.csv.gz few.csv --recent-batches 1", "each name a side"),
        ("compare shop.csv.gz few.csv --output few.csv", "would overwrite"),
        ("bundles shop.csv.gz --scheduler tcp://127.0.0.1:1", "add --algorithm hui"),
    ],
)
def test_a_mistake_is_named(run, arguments, message):
    assert message in run(arguments, status=2)
