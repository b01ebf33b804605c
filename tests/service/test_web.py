"""Metrics, health checks, logs, and what the monitor keeps for the page."""

import json
import logging
import subprocess
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.over_http import served
from tidemine import Miner
from tidemine.errors import TidemineError
from tidemine.settings import Settings
from tidemine_service.config.http import HttpConfig
from tidemine_service.telemetry import logs
from tidemine_service.telemetry.monitor import STUCK_SECONDS, Monitor, State
from tidemine_service.web import listen


def get(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def result_of(sold, key=None, **query):
    miner = Miner("hui", default_price=1, per_key=key is not None)
    miner.extend({"key": key, "items": [{"item": item, "quantity": units}]} for item, units in sold.items())
    return miner.mine(key, **query)


@pytest.fixture
def clock():
    return SimpleNamespace(seconds=100.0)


@pytest.fixture
def monitor(clock):
    return Monitor("shop", {"baskets": Settings.of("hui")}, lambda: clock.seconds)


@pytest.fixture
def url(monitor):
    with served(monitor) as client:
        yield client.url


@pytest.fixture
def log_lines(capsys):
    root = logging.getLogger()
    handlers = root.handlers[:]

    def read():
        return [json.loads(line) for line in capsys.readouterr().err.splitlines()]

    yield read
    root.handlers[:] = handlers
    logs.log.setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_metrics_hold_what_was_reported(monitor, url, program):
    monitor.consumed(7)
    monitor.lagging(3)
    monitor.rejected("late", "too late", miner="baskets")
    monitor.holding("baskets", 5, 600, 1)
    monitor.published(
        "baskets", "timer", result_of({"a": 1, "b": 2, "c": 3}, min_value=1, max_patterns=2), 0.25
    )

    text = get(f"{url}/metrics")[1]

    values = {
        (sample.name.removeprefix("tidemine_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        ("events_total",): 7,
        ("consumer_lag",): 3,
        ("rejected_total", "baskets", "late"): 1,
        ("late_events_total", "baskets"): 1,
        ("window_transactions", "baskets"): 5,
        ("window_bytes", "baskets"): 600,
        ("mining_seconds_sum", "baskets"): 0.25,
        ("patterns_published_total", "baskets"): 2,
        ("results_cut_total", "max_patterns", "baskets"): 1,
        ("results_cut_total", "max_seconds", "baskets"): 0,
    }
    assert {name: values[name] for name in expected} == expected
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


@pytest.mark.parametrize("state", State)
def test_only_a_running_or_standby_instance_is_ready(monitor, url, state):
    monitor.enter(state, "a reason")
    is_ready = state in (State.RUNNING, State.STANDBY)

    assert get(f"{url}/readyz") == (200 if is_ready else 503, f"{state.value}: a reason\n")
    assert get(f"{url}/healthz") == (200, "ok\n")
    assert monitor.metrics.registry.get_sample_value("tidemine_ready") == is_ready


def test_a_loop_that_stops_polling_is_unhealthy_unless_it_waits_for_the_broker(monitor, url, clock):
    monitor.enter(State.RUNNING)
    with monitor.polling():
        assert get(f"{url}/healthz")[0] == 200
    clock.seconds += STUCK_SECONDS + 1

    assert get(f"{url}/healthz")[0] == get(f"{url}/readyz")[0] == 503
    monitor.enter(State.WAITING)
    assert get(f"{url}/healthz")[0] == 200


def test_the_threshold_metric_rises_when_sum_has_passed_every_pattern():
    miner = Miner("sum", default_price=1, batch_size=1, min_value=1)
    monitor = Monitor("shop", {"rising": miner.settings})

    def passed():
        monitor.published("rising", "timer", miner.mine(), 0)
        metric = "tidemine_threshold_past_every_pattern"
        return monitor.metrics.registry.get_sample_value(metric, {"miner": "rising"})

    assert passed() == 0
    miner.add({"a": 5})
    assert passed() == 0
    miner.add({"b": 1})
    assert passed() == 1


def test_a_taken_port_is_named(monitor, url):
    port = int(url.rsplit(":", 1)[1])
    with pytest.raises(TidemineError, match=f"127.0.0.1:{port}"):
        listen(HttpConfig(port=port))


def test_the_view_stays_small_whatever_is_reported(monitor):
    for number in range(1000):
        monitor.rejected("json", "x" * 100_000, place=f"sales/0@{number}", key="k" * 100_000)

    assert monitor.view()["rejected"] == 1000
    assert len(json.dumps(monitor.view())) < 200_000


def test_a_message_that_several_miners_reject_counts_once(monitor):
    for miner in ("a", "b"):
        for number in range(500):
            monitor.rejected("no_price", "no price", miner, f"sales/0@{number}", "north", str(number))

    newest = monitor.view()["rejections"][0]
    assert (monitor.view()["rejected"], newest["id"], newest["miners"]) == (500, "499", ["a", "b"])


def test_the_rate_counts_whole_seconds_and_quiet_ones(monitor, clock):
    for clock.seconds, events in [(100.1, 1), (100.9, 2), (102.5, 4), (103.2, 8)]:
        monitor.consumed(events)

    assert monitor.view()["rate"] == [3, 0, 4]


def test_logs_are_json_lines_and_floods_are_thinned(monitor, log_lines):
    logs.configure("debug")
    for _ in range(100):
        monitor.enter(State.WAITING, "no broker")
        monitor.rejected("json", "two\nlines \x1b[31m", place="sales/0@4")
        logging.getLogger("kafka.net").error("refused by %s", "127.0.0.1")
        logging.getLogger("kafka.net").debug("password=secret")

    state, rejected, library = log_lines()

    assert (state["level"], state["state"], state["detail"]) == ("warning", "waiting_for_broker", "no broker")
    assert (rejected["message"], rejected["place"]) == ("two\nlines \x1b[31m", "sales/0@4")
    assert (library["logger"], library["message"]) == ("kafka.net", "refused by 127.0.0.1")
