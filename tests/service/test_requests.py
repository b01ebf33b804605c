"""Every request gets one answer or one dead letter."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.events import baskets, examples
from tests.service.in_memory import InMemory
from tidemine.settings import QUERY_SETTINGS

MINER = {"algorithm": "hui", "window_batches": 0}


def test_an_answer_waits_for_the_events_before_it_and_outlives_a_crash(service):
    running = service({"m": MINER})
    running.send(baskets(100))
    running.request()
    running.step(10)
    running.running.pipeline.flush()
    assert not running.results
    running.restart()
    running.settle()
    running.restart()
    running.settle()
    assert [(result["request_id"], result["transactions"]) for result in running.results] == [("1", 100)]


def test_an_answer_means_that_its_events_are_stored(service):
    running = service({"m": MINER}, checkpoint_seconds=3600)
    running.send(baskets(10))
    running.request()
    while not running.results:
        running.step()
    assert service({"m": MINER}, stores=running.stores).ask()["transactions"] == 10


def test_bad_requests(service):
    running = service({"m": MINER, "keyed": MINER | {"per_key": True}}, input_partitions=2)
    running.send(baskets(1), "a")
    assert "did you mean top_k" in running.ask("keyed", key="a", topk=1)["error"]
    assert "only lower max_seconds" in running.ask(max_seconds=0)["error"]
    assert "say which key" in running.ask("keyed")["error"]
    running.request("nobody")
    running.running.request(b"{")
    running.settle()
    assert running.reasons() == ["unknown_miner", "not_json"]


@pytest.mark.parametrize("limit", ["waiting_requests", "requests_per_second"])
def test_requests_past_a_limit_are_refused_at_once(service, limit):
    running = service({"m": MINER}, limits={limit: 5})
    for _ in range(8):
        running.request()
    running.settle()
    assert [limit in result.get("error", "") for result in running.results] == [True] * 3 + [False] * 5


def test_a_waiting_request_is_answered_when_its_miner_has_gone(service):
    running = service({"m": MINER, "other": MINER})
    running.send(baskets(2))
    running.request()
    running.running.pipeline.flush()
    running.restart({"other": MINER})
    running.settle()
    assert running.reasons() == ["unknown_miner"]


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.integers(0, 4)
_FIELDS = st.dictionaries(
    st.sampled_from(["id", "key", *QUERY_SETTINGS]), _SCALARS | st.lists(_SCALARS), max_size=3
)
_MINERS = {
    "m": MINER,
    "keyed": {"algorithm": "ihuqi", "window_batches": 0, "per_key": True},
    "likely": {"algorithm": "uds-fim", "decay": 0.5},
    "scented": {"algorithm": "sum", "window_batches": 0},
}
_REQUESTS = st.builds(
    lambda miner, fields: json.dumps({"miner": miner} | fields).encode(), st.sampled_from([*_MINERS]), _FIELDS
)


def test_any_request_has_exactly_one_outcome(caplog):
    running = InMemory(_MINERS, input_partitions=2)
    running.send(baskets(20), "a")

    @settings(deadline=None, derandomize=True, database=None, max_examples=examples(200))
    @given(
        _REQUESTS
        | st.binary()
        | st.builds(
            lambda valid, cut, junk: valid[:cut] + junk + valid[cut:],
            _REQUESTS,
            st.integers(0, 60),
            st.binary(max_size=3),
        )
    )
    def check(request):
        before = len(running.results) + len(running.dead_letters)
        running.running.request(request)
        running.settle()
        assert len(running.results) + len(running.dead_letters) == before + 1

    check()
    running.close()
    assert "search_failed" not in caplog.messages
