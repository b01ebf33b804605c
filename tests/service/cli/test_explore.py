"""`tidemine explore` serves a file."""

import json
import subprocess
from contextlib import contextmanager

from tests.service.events import LAST_YEAR
from tests.service.on_kafka import COMMAND
from tests.service.over_http import BUNDLES, Client, shop


@contextmanager
def exploring(path, *flags):
    command = [*COMMAND, "explore", path, "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(process.stdout.readline().split()[-1])
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_file_is_served_whole_and_by_key_and_its_recent_days_go_by_date(tmp_path):
    events = [event | {"timestamp": LAST_YEAR + 3600 * int(event["id"])} for event in shop()]
    (path := tmp_path / "sales.jsonl").write_text("\n".join(map(json.dumps, reversed(events))))

    with exploring(path, "--exclude-items", "other1") as client:
        miners = client.get("")["miners"]
        bundles = client.get("/all/patterns", min_affinity=2, distinct=True)["patterns"]
        risers = client.get("/all/compare", recent_batches=5)["patterns"]
        north = client.get("/by-key/compare", key="north")["patterns"]
        excluded, status = client.get("/all/items", q="other1"), client.raw("/status.json").body

    assert [(one["name"], one["algorithm"]) for one in miners] == [("all", "hui"), ("by-key", "hui")]
    assert {frozenset(row["items"]) for row in bundles} == set(map(frozenset, BUNDLES))
    assert (risers[0]["items"], north[0]["items"]) == (["ice"], ["haggis"])
    assert "other1" not in [row["item"] for row in excluded["items"]]
    assert (status["name"], status["is_file"]) == ("sales.jsonl", True)


def test_a_file_without_prices_is_counted(tmp_path):
    (path := tmp_path / "baskets.txt").write_text("1 2\n1 3\n1 2\n")

    with exploring(path, "--top-k", "1") as client:
        assert client.get("/all/patterns")["patterns"] == [{"items": ["1"], "value": 3, "count": 3}]
