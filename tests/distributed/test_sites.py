"""Files mined on a cluster give what one miner gives."""

import pickle
import subprocess
import sys
from itertools import pairwise

import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.algorithms.test_known_answers import EIGHT, PRICES, priced
from tests.oracle import Oracle
from tidemine import InputError, Miner, SettingError, mine_sites
from tidemine.distributed.site import Site
from tidemine.output.json import header_fields
from tidemine.settings import ALGORITHMS, Settings


def split(rng, events):
    """Up to five sites, some of them tiny or empty, and at times sorted so that they differ in kind."""
    if rng.random() < 0.5:
        events = sorted(events, key=lambda event: str(event["items"]))
    cuts = sorted(rng.choice([0, 1, rng.randint(0, len(events))]) for _ in range(rng.randint(1, 4)))
    return [events[start:end] for start, end in pairwise([0, *cuts, len(events)])]


def on_one_machine(algorithm, sites, **settings):
    miner = Miner(algorithm, **settings)
    for events in sites:
        miner.extend(events)
    return miner.mine()


def values(result):
    return {"".join(pattern.items): pattern.value for pattern in result}


def test_the_papers_example(client, write_sites):
    files, rounds, fractions = write_sites(EIGHT[:4], EIGHT[4:]), [], []
    result = mine_sites(
        files, "hui", client, prices=PRICES, min_ratio=0.25, on_round=rounds.append, progress=fractions.append
    )
    assert (result.total, result.threshold) == (335, 83.75)
    assert values(result) == {"B": 160, "BD": 150, "AB": 116, "D": 84}
    assert [one.name for one in rounds][:6] == [
        "reading",
        "totals",
        "tallies",
        "tallies",
        "proposals",
        "tallies",
    ]
    assert fractions == sorted(fractions) and 0 < fractions[-1] <= 1


def test_a_pattern_that_is_high_only_in_total(client, write_sites):
    files = write_sites(priced("a:2 b:2, c:9"), priced("a:2 b:2, d:9"), priced("a:2 b:2"))
    assert values(mine_sites(files, "hui", client, min_value=10, min_count=3)) == {"ab": 12}


@pytest.mark.parametrize("algorithm", ["hui", "shau", "uds-fim"])
@pytest.mark.parametrize("seed", streams.seeds(4))
def test_random_splits(client, write_sites, algorithm, seed):
    rng = streams.seeded(algorithm, seed)
    delivered, firsts = streams.delivered(rng, streams.dense(rng, rng.randint(5, 50), longest=6)), {}
    # Sites refuse an event that revises another's, so one that would is made a copy.
    copies = [
        firsts.setdefault((event["key"], event["id"], event["timestamp"]), event) if "id" in event else event
        for event in delivered
    ]
    sites = split(rng, copies)
    files, events = write_sites(*sites), [event for site in sites for event in site]
    window = Oracle(algorithm).extend(events).windows[None]
    patterns = window.patterns()
    for query in rng.sample(list(streams.queries(rng, window, patterns)), 4):
        result = mine_sites(files, algorithm, client, batch_size=7, **query)
        assert_agrees(result, window, query, patterns)
        expected = header_fields(on_one_machine(algorithm, sites, batch_size=7, **query))
        assert header_fields(result) == pytest.approx(expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_one_file_is_searched_in_parts_on_any_window(client, write_sites, algorithm, seed):
    rng = streams.seeded(algorithm, seed)
    settings = rng.choice([{}, {"batch_size": 5, "window_batches": 4}, {"batch_size": 5, "decay": 0.9}])
    events = streams.dense(rng, 50, longest=4)
    (file,) = write_sites(events)
    window = Oracle(algorithm, **settings).extend(events).windows[None]
    patterns = window.patterns()
    for query in streams.queries(rng, window, patterns):
        assert_agrees(mine_sites(file, algorithm, client, **settings, **query), window, query, patterns)


def test_a_tiny_site_with_a_huge_basket_does_not_explode(client, write_sites):
    sites = priced("a:3 b:2") * 200, priced(" ".join(f"i{number}:1" for number in range(60)) + " a:1")
    sites[0].extend(
        priced(" ".join(f"i{number}:9" for number in range(start, start + 2)))[0]
        for start in range(59)
        for _ in range(3)
    )
    result = mine_sites(write_sites(*sites), "hui", client, min_value=100)
    assert result.complete
    assert list(result) == list(on_one_machine("hui", sites, min_value=100))


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim"])
def test_ties_in_huge_baskets_at_every_site(client, write_sites, algorithm):
    sites = [priced(" ".join(f"i{number}:1" for number in range(40)))] * 3
    result = mine_sites(write_sites(*sites), algorithm, client)
    assert result.complete
    assert list(result) == list(on_one_machine(algorithm, sites))


def exploding_sites():
    """Each site's basket is worth more than its share of the threshold, and the two have little in common."""
    rng = streams.seeded("exploding")
    baskets = [[f"{own}{number}" for number in range(40)] + ["both"] for own in "xy"]
    return [
        [
            streams.event_of(rng, basket, streams.tied_lines),
            *priced(" , ".join(f"{item}:1 z:30" for item in basket)),
        ]
        for basket in baskets
    ]


def test_max_seconds_gives_true_values(client, write_sites):
    sites = exploding_sites()
    query = {"min_value": 60, "min_length": 2, "max_seconds": 0.001}
    result = mine_sites(write_sites(*sites), "hui", client, **query)
    assert result.cut_by == "max_seconds"
    assert set(result) <= set(on_one_machine("hui", sites, **query | {"max_seconds": 0}))


@pytest.mark.parametrize(
    "query", [{}, {"min_value": 60, "max_patterns": 2000}, {"min_count": 2, "min_length": 2}]
)
def test_sites_whose_baskets_are_each_worth_more_than_their_share_finish(client, write_sites, query):
    sites = exploding_sites()
    result, expected = (
        mine_sites(write_sites(*sites), "hui", client, **query),
        on_one_machine("hui", sites, **query),
    )
    assert (result.cut_by, list(result)) == (expected.cut_by, list(expected))


def test_max_megabytes_cuts_a_joint_search(client, write_sites):
    result = mine_sites(
        write_sites(*exploding_sites()), "hui", client, min_value=1, max_patterns=0, max_megabytes=8
    )
    assert result.cut_by == "max_megabytes"


def test_a_revision_of_another_sites_event_is_refused(client, write_sites):
    first, second = ({"id": "1", "timestamp": 5} | priced(lines)[0] for lines in ("a:2", "a:3"))
    with pytest.raises(InputError, match=r"1\.\w+ revises or voids an event of .*0\.\w+"):
        mine_sites(write_sites([first], [second]), "hui", client)


def test_an_event_in_two_files_counts_once_and_is_reported(client, write_sites):
    event, remarks = priced("a:2")[0] | {"id": "1"}, []
    result = mine_sites(
        write_sites([event], [event, event | {"id": "2"}]), "hui", client, report=remarks.append
    )
    assert values(result) == {"a": 4}
    assert "Skipped 1 of the events" in remarks[-1]


def test_a_site_travels_as_its_path_alone(client, write_sites):
    (file,) = write_sites(priced("saffron:2") * 1000)
    site = client.submit(Site.opened, Site(str(file), Settings.of("hui"), {}))
    assert b"saffron" not in client.submit(pickle.dumps, site).result()
    assert client.submit(Site.summary, site).result().blank.items == ["saffron"]


def test_a_missing_or_bad_file_is_named(client, write_sites):
    good, bad = write_sites(priced("a:1"), priced("a:1, saffron"))
    with pytest.raises(InputError, match=r"site-1.jsonl, line 2.*saffron"):
        mine_sites([good, bad], "hui", client)
    with pytest.raises(InputError, match=r"nowhere\.csv"):
        mine_sites([good, "nowhere.csv"], "hui", client)


@pytest.mark.parametrize(
    ("algorithm", "settings", "named"),
    [
        ("hui", {"window_batches": 2}, "window"),
        ("hui", {"decay": 0.9}, "decay"),
        ("hui", {"per_key": True}, "per_key"),
        ("sum", {}, "sum cannot be distributed"),
        ("ihuqi", {}, "ihuqi cannot be distributed"),
        ("hui", {"pins": {"c.csv": "north"}}, "c.csv"),
    ],
)
def test_what_cannot_be_distributed_is_refused(algorithm, settings, named):
    with pytest.raises(SettingError, match=named):
        mine_sites(["a.csv", "b.csv"], algorithm, **settings)


def test_without_dask_the_message_gives_the_install_command():
    script = "import sys; sys.modules['distributed'] = None; from tidemine import mine_sites"
    assert (
        "pip install" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
