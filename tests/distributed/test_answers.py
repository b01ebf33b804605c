"""Bundles, levels and the other answers are the same on a cluster as on one machine."""

import pytest

from tests import streams
from tests.distributed.test_sites import on_one_machine, split
from tidemine import Miner, SettingError, mine_sites
from tidemine.distributed.remote import RemoteSearch
from tidemine.output.json import header_fields


def assert_same(result, expected):
    header, expected_header = header_fields(result), header_fields(expected)
    assert header.pop("before", None) == expected_header.pop("before", None)
    assert header == pytest.approx(expected_header)
    assert dict(result.labels) == dict(expected.labels)
    assert [(one.items, one.count) for one in result] == [(one.items, one.count) for one in expected]
    assert result.values == pytest.approx(expected.values)
    assert result.extra.keys() == expected.extra.keys()
    for name, column in expected.extra.items():
        for own, wanted in zip(result.extra[name].tolist(), column.tolist(), strict=True):
            assert own == pytest.approx(wanted)


@pytest.mark.parametrize("algorithm", ["hui", "shau", "uds-fim"])
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_across_sites(client, write_sites, algorithm, seed):
    rng = streams.seeded("answers", algorithm, seed)
    sites, catalogue = split(rng, streams.with_bundles(rng, 400)), streams.catalogue(rng)
    files, found = write_sites(*sites), 0
    for settings in streams.answer_settings(rng, algorithm):
        settings = settings | {"catalogue": catalogue, "top_k": 12, "closed": None}
        result = mine_sites(files, algorithm, client, **settings)
        assert_same(result, on_one_machine(algorithm, sites, **settings))
        found += len(result) * ("min_affinity" in settings)
    assert found


@pytest.mark.parametrize("setting", [{"closed": True}, {"recent_batches": 1}])
def test_what_sites_cannot_do_is_refused_by_name(client, setting):
    with pytest.raises(SettingError, match=f"{next(iter(setting))} cannot be distributed"):
        mine_sites(["a.jsonl", "b.jsonl"], "hui", client, **setting)


@pytest.mark.parametrize("algorithm", ["hui", "uds-fim"])
def test_one_window_on_several_workers(client, algorithm):
    rng = streams.seeded("answers in parts", algorithm)
    miner = Miner(algorithm, batch_size=100, catalogue=streams.catalogue(rng))
    miner.extend(streams.with_bundles(rng, 400))
    queries = [*streams.answer_settings(rng, algorithm), {"recent_batches": 1}]
    queries += [{"level": "kind", "min_confidence": 0.1, "min_length": 2}] * (algorithm == "uds-fim")
    remote = RemoteSearch(client.scheduler.address)
    try:
        for query in queries:
            result = remote.mine(miner.snapshot(), miner.settings.ask(top_k=12, **query))
            expected = miner.mine(top_k=12, **query)
            assert_same(result, expected)
            assert list(result.rules or ()) == list(expected.rules or ())
    finally:
        remote.close()
