"""A catalogue that changes while the service runs."""

import pytest
from pydantic import ValidationError

from tests.service.events import LAST_YEAR

MINER = {"algorithm": "hui", "window_batches": 0, "max_length": 1}


def sale(seconds, item="jam"):
    return {"timestamp": LAST_YEAR + seconds, "items": [item]}


def values(result):
    return {pattern["items"][0]: pattern["value"] for pattern in result["patterns"]}


@pytest.mark.parametrize("crashes", [False, True])
def test_an_event_is_priced_as_of_its_own_time(service, crashes):
    running = service({"m": MINER, "profit": MINER | {"utility": "profit"}}, catalogue_topic="products")
    running.list_item("jam", {"price": 1, "cost": 0.5}, LAST_YEAR)
    running.send([sale(5)])
    running.step()
    running.list_item("jam", {"price": 10, "cost": 2}, LAST_YEAR + 10)
    running.list_item("jam", None, LAST_YEAR + 20)
    running.send([sale(15), sale(9), sale(25)])
    if crashes:
        running.restart()
    assert [running.ask(miner)["total"] for miner in ("m", "profit")] == [12, 9]
    assert {(letter["reason"], letter["offset"]) for letter in running.dead_letters} == {("no_price", "3")}


def test_the_topics_row_is_laid_over_the_files(service):
    catalogue = {"jam": {"price": 4, "label": "JAM"}}
    running = service({"m": MINER | {"catalogue": catalogue}}, catalogue_topic="products")
    for row, label in (({"label": "Jam"}, "Jam"), (None, "JAM")):
        running.list_item("jam", row, LAST_YEAR)
        running.send([sale(1)])
        assert running.ask()["labels"] == {"jam": label}
    assert running.ask()["total"] == 8


def test_the_timer_publishes_again_for_a_new_category_but_not_for_a_price_or_a_restart(service):
    running = service({"m": MINER | {"level": "aisle", "every_seconds": 1}}, catalogue_topic="products")
    running.list_item("jam", {"price": 4, "aisle": "spreads"}, LAST_YEAR)
    running.send([sale(1)])
    running.wait(1)
    for aisle in ("spreads", "breakfast"):
        running.list_item("jam", {"price": 5, "aisle": aisle}, LAST_YEAR + 9)
        running.wait(1)
        running.restart()
        running.wait(1)
    assert list(map(values, running.triggered("timer"))) == [{"spreads": 4}, {"breakfast": 4}]


def test_a_bad_row_is_one_dead_letter_and_changes_nothing(service):
    running = service({"m": MINER}, catalogue_topic="products")
    for item, row in [
        ("jam", {"price": 4}),
        ("jam", b"{"),
        ("jam", {"price": "dear"}),
        ("jam", [1]),
        (None, {"a": 1}),
    ]:
        running.list_item(item, row, LAST_YEAR)
    running.settle()
    running.restart()
    running.send([sale(1)])
    assert running.ask()["total"] == 4
    assert running.reasons() == ["not_json", "schema", "schema", "schema"]
    assert {letter["topic"] for letter in running.dead_letters} == {"products"}


def test_a_file_read_again_prices_later_events_and_a_broken_one_changes_nothing(service, tmp_path, caplog):
    (path := tmp_path / "catalogue.csv").write_text("item,price\njam,4\n")
    running = service({"m": MINER | {"catalogue": str(path)}})
    for text, total in (("item,price\njam,5\n", 9), ("item,price\njam,dear\n", 18)):
        path.write_text(text)
        running.running.pipeline.reload_catalogues()
        running.clock.wait(1)
        running.send([{"items": ["jam"]}, sale(0)])
        assert running.ask()["total"] == total
    assert "catalogue_unreadable" in caplog.messages


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"level": "aisle"}, "needs a catalogue"),
        ({"across": "isle", "catalogue": {"jam": {"aisle": "spreads"}}}, "it has aisle"),
        ({"recent_batches": 3, "window_batches": 3}, "recent_batches must be below"),
    ],
)
def test_a_query_that_could_never_run_is_refused_at_the_start(service, settings, words):
    with pytest.raises(ValidationError, match=words):
        service({"m": MINER | settings})
