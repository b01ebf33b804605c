import json
import os
import pty
import random
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tidemine.settings import SETTINGS
from tidemine_service.cli import COMMANDS, main, make_app

PROGRAM = [sys.executable, "-c", "from tidemine_service.cli import main; main()"]
SALES = """receipt,store,date,sku,description,quantity,price
1,north,2024-03-01,b,Bread,2,2.5
1,north,2024-03-01,j,Jam,1,4
2,south,2024-03-02,b,Bread,1,2.5
3,north,2024-03-03,j,Jam,3,4
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text(SALES)


@pytest.fixture
def mine(capsys):
    def run(arguments):
        with pytest.raises(SystemExit) as exit_:
            main(["mine", *arguments.split()])
        return exit_.value.code or 0, *capsys.readouterr()

    return run


def results(out):
    return list(map(json.loads, out.splitlines()))


def test_people_get_a_table_and_are_told_the_columns(mine):
    status, out, err = mine("sales.csv --algorithm hui --show 2")
    assert status == 0
    assert re.search(r"1 +Jam \(j\) +16\.00 +2\n2 +Bread \(b\) \+ Jam \(j\) +9\.00 +1\nand 1 more", out)
    assert "item = sku" in err


def test_an_item_can_be_named_by_its_label(mine):
    for flag in ("--exclude-items Bread", "--containing Jam --max-length 1"):
        [result] = results(mine(f"sales.csv -a hui --json {flag}")[1])
        assert result["patterns"] == [{"items": ["j"], "value": 16, "count": 2}]


def test_profit_from_a_catalogue_over_a_span_of_one_store(mine):
    Path("items.csv").write_text("SKU;Name;Unit cost\nb;Loaf;1,50\nj;Jam;3\n")
    flags = "--catalogue items.csv --utility profit --key north --until 2024-03-03"
    assert re.search(r"1 +Loaf \(b\) \+ Jam \(j\) +3\.00 +1", mine(f"sales.csv -a hui {flags}")[1])


def test_json_is_all_that_standard_output_holds(mine):
    [result] = results(mine("sales.csv -a hui --min-value 9 --json --output out.csv")[1])
    assert result["patterns"] == [
        {"items": ["j"], "value": 16, "count": 2},
        {"items": ["b", "j"], "value": 9, "count": 1},
    ]
    assert (result["total"], result["end_time"], result["complete"]) == (23.5, "2024-03-03T00:00:00Z", True)
    assert Path("out.csv").read_text().splitlines()[1] == '"j","Jam",16.0,2'


def test_every_batch_includes_the_last_one(mine):
    found = results(mine("sales.csv --batch-size 2 --window-batches 1 --every-batch --json")[1])
    assert [(result["last_batch"], result["transactions"]) for result in found] == [(0, 2), (1, 1)]


def test_per_key(mine):
    found = results(mine("sales.csv --per-key --json")[1])
    assert [(result["key"], result["total"]) for result in found] == [("north", 21), ("south", 2.5)]


def test_the_published_engine_agrees(mine):
    flags = "sales.csv -a shau --min-value 4 --json"
    assert results(mine(f"{flags} --engine published")[1]) == results(mine(flags)[1])


def test_rules_are_shown(mine):
    assert re.search(
        r"Bread \(b\) → Jam \(j\) +1\.00 +50\.0% +0\.75", mine("sales.csv -a uds-fim --min-confidence 0.5")[1]
    )


def test_a_cut_result_has_status_3(mine):
    status, out, err = mine("sales.csv --min-value 1 --max-patterns 1 --json")
    assert (status, results(out)[0]["cut_by"]) == (3, "max_patterns")
    assert "--max-patterns" in err


def test_one_large_basket_points_to_min_count(mine):
    Path("in.txt").write_text("a b c d:0:90 90 90 90\n" + "e:1:1\n" * 30)
    assert "--min-count" in mine("in.txt")[1]
    assert "--min-count" not in mine("in.txt --min-count 2")[1]


def test_skipped_transactions_are_reported(mine):
    events = [{"id": 1, "timestamp": time, "items": ["a"]} for time in (100, 100, 1)]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, events)))
    _, out, err = mine("in.jsonl -a uds-fim --batch-seconds 10 --window-batches 2 --json")
    assert results(out)[0]["transactions"] == 1
    assert re.search(r"Skipped 1 .*left the window.\nSkipped 1 .*repeat", err)


def test_an_empty_file_gives_an_empty_result(mine):
    Path("in.txt").write_text("")
    status, out, err = mine("in.txt --every-batch --per-key --json")
    assert (status, results(out)[0]["patterns"]) == (0, [])
    assert "no transactions" in err


def test_names_cannot_steer_the_terminal(mine):
    Path("in.jsonl").write_text(json.dumps({"items": ["\x1b[2J[red]:smile:"]}))
    assert r"\x1b[2J[red]:smile:" in mine("in.jsonl -a uds-fim")[1]
    assert "\x1b" not in mine("in.jsonl -a hui")[2]


def test_a_plot_shows_patterns_and_their_course(mine):
    Path("sales.csv").write_text(SALES.replace("Jam", r"$\Jam$"))
    assert mine("sales.csv --batch-size 1 --every-batch --plot top.svg")[0] == 0
    drawing = Path("top.svg").read_text()
    assert r"$\Jam$ (j)" in drawing and "end of the window, UTC" in drawing
    Path("untimed.txt").write_text("1 2\n2 3\n")
    assert mine("untimed.txt -a uds-fim --batch-size 1 --every-batch --plot top.svg")[0] == 0
    assert "<!-- batch -->" in Path("top.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv"),
        ("sales.csv --algorithm fast", "shau, uds-fim"),
        ("sales.csv --top-k many", "--top-k"),
        ("sales.csv --qrc 2", "ihuqi"),
        ("sales.csv --top-k 3 --min-value 1", "keep one"),
        ("sales.csv --price-column Cost", "no column 'Cost'"),
        ("sales.csv --price-column=", "--algorithm uds-fim or `tidemine bundles`"),
        ("sales.csv --exclude-items Jamm", "no item has the name or label 'Jamm'; the nearest are 'Jam'"),
        ("sales.csv --containing J", "--containing: no item"),
        ("sales.csv --key-column= --per-key", "--key-column"),
        ("sales.csv --output sales.csv", "overwrite"),
        ("sales.csv --output out.doc", ".parquet"),
        ("sales.csv --plot absent/top.png", "no folder"),
        ("sales.csv sales.csv", "--workers"),
        ("sales.csv --workers 2 --every-batch", "cannot be distributed"),
        ("sales.csv --workers 2 --pin sales.csv", "FILE=WORKER"),
    ],
)
def test_bad_usage_has_status_2_and_spoils_nothing(mine, arguments, message):
    Path("out.csv").write_text("kept")
    status, out, err = mine(f"--output out.csv {arguments}")
    assert (status, out, Path("out.csv").read_text(), Path("sales.csv").read_text()) == (2, "", "kept", SALES)
    assert message in err


def flags_of(name):
    command = typer.main.get_command(make_app([name])).commands[name]
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}


def test_every_setting_is_a_flag():
    assert {"--" + name.replace("_", "-") for name in SETTINGS} <= flags_of("mine")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_in_the_manual(name):
    docs = Path(__file__).parents[3] / "docs"
    manual = "".join((docs / page).read_text() for page in ("commands.md", "files.md", "feeds.md"))
    settings = re.findall(r"^\| `(\w+)` \|", (docs / "configuration.md").read_text(), re.MULTILINE)
    as_flags = {"--" + setting.replace("_", "-") for setting in settings if setting in SETTINGS}
    assert flags_of(name) <= as_flags | set(re.findall(r"--[a-z-]+", manual))


def test_help_loads_nothing_heavy():
    script = f"""
import contextlib, sys
from tidemine_service.cli import main
for name in ["--help", *{list(COMMANDS)}]:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
sys.exit(" ".join({{"numpy", "numba", "kafka", "pyarrow"}} & set(sys.modules)) or 0)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stderr, run.stdout.count("Usage:")) == (0, "", len(COMMANDS) + 1)


def test_a_terminal_shows_progress_and_ctrl_c_stops_the_search(mine):
    mine("sales.csv -a uds-fim")  # Compiles the kernels.
    # Dense baskets and a length that no pattern reaches: a search with no end in sight.
    choose = random.Random(0)
    Path("in.txt").write_text(
        "\n".join(" ".join(map(str, choose.sample(range(80), 50))) for _ in range(3000))
    )
    flags = "mine in.txt -a uds-fim --min-value 1 --min-count 3 --min-length 45 --max-seconds 0"
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [*PROGRAM, *flags.split()], stdout=terminal, stderr=terminal, env=environment
    ) as run:
        try:
            shown = b""
            while not re.search(rb"Mining.*%", shown) and select.select([screen], [], [], 60)[0]:
                shown += os.read(screen, 4096)
            run.send_signal(signal.SIGINT)
            assert run.wait(30) == 130
        finally:
            run.kill()
            os.close(screen)
            os.close(terminal)
    assert b"Mining" in shown
