"""The configuration file, its overrides, its errors, and its reference page."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from tidemine import limits
from tidemine.errors import SettingError
from tidemine.settings import SETTINGS, Settings
from tidemine_service.config import Config, MinerConfig, load_config
from tidemine_service.config.events import EventsConfig
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.config.registry import RegistryConfig
from tidemine_service.config.service import HttpConfig, LimitsConfig
from tidemine_service.messages.requests import MAX_REQUEST_BYTES

MINER = '[miners.Top-sales]\nalgorithm = "shau"\nwindow_batches = 3\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "t.toml").write_text(text)
        return load_config(tmp_path / "t.toml")

    return load


def test_defaults_and_topics(load):
    config = load("\ufeff" + MINER)
    assert config.miners["Top-sales"].settings == Settings.of("shau", window_batches=3)
    assert (config.http.host, config.http.port, config.input) == ("127.0.0.1", 9464, "transactions")
    assert config.patterns_topic("a") == "tidemine.patterns.a"
    assert set(SETTINGS) <= set(MinerConfig.model_fields)


def test_prices_come_from_a_file_beside_it_or_a_table(load, tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\n007,2.5\n")
    for prices in ('"prices.csv"', '{ "007" = 2.5 }'):
        assert load(f"{MINER}prices = {prices}").miners["Top-sales"].settings.prices == {"007": 2.5}


def test_the_environment_overrides_it(load, monkeypatch):
    for name, value in {
        "NAME": "123",
        "KAFKA__BOOTSTRAP_SERVERS": "a:1,b:2",
        "MINERS__TOP_SALES__TOP_K": "4",
        "MINERS__TOP_SALES__EVERY_BATCH": "true",
        "MINERS__TOP_SALES__CONTAINING": '["jam"]',
        "GATHER__BY": "id",
        "GATHER__SECONDS": "5",
    }.items():
        monkeypatch.setenv(f"TIDEMINE_{name}", value)
    config = load(MINER + "top_k = 9")
    assert (config.name, config.kafka.bootstrap_servers, config.gather.seconds) == ("123", "a:1,b:2", 5)
    assert config.miners["Top-sales"].settings == Settings.of(
        "shau", window_batches=3, top_k=4, containing=["jam"]
    )
    assert config.miners["Top-sales"].every_batch


@pytest.mark.parametrize("password", ["123", "true", "null", '{"a": 1}', "[x", "a__b"])
def test_a_password_from_the_environment_stays_text(load, monkeypatch, password):
    monkeypatch.setenv("TIDEMINE_KAFKA__SASL_PASSWORD", password)
    kafka = '[kafka]\nsecurity_protocol = "SASL_SSL"\nsasl_mechanism = "PLAIN"\nsasl_username = "u"'
    assert load(MINER + kafka).kafka.sasl_password.get_secret_value() == password


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("HTTP__PORT", "the variable TIDEMINE_HTTP__PORT: http.port: must be a valid integer"),
        (
            "KAFKA__BOOTSTRAP_SERVER",
            "the variable TIDEMINE_KAFKA__BOOTSTRAP_SERVER: unknown key .* bootstrap_servers",
        ),
        (
            "KAFAK__BOOTSTRAP_SERVERS",
            "TIDEMINE_KAFAK__BOOTSTRAP_SERVERS: unknown key kafak; did you mean kafka",
        ),
        ("MINERS__TOP_SALES__CONTAINING", "TIDEMINE_MINERS__TOP_SALES__CONTAINING.*must be a list"),
        ("MINERS", 'a TIDEMINE_ variable .* not JSON.*"miners"'),
    ],
)
def test_a_bad_variable_is_named_and_its_value_is_not(load, monkeypatch, variable, message):
    monkeypatch.setenv(f"TIDEMINE_{variable}", "hunter2")
    with pytest.raises(SettingError, match=message) as caught:
        load(MINER)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no miner"),
        ("name = ", "not valid TOML"),
        (MINER + "topk = 1", "unknown key miners.Top-sales.topk; did you mean top_k?"),
        ('[miners.a]\nalgoritm = "hui"', "did you mean algorithm?"),
        ("[miners.a]\ndecay = 0.5", "miners.a.algorithm: is required"),
        ('[miners]\nalgorithm = "hui"', "miners.algorithm: must be a table"),
        ('[miner.a]\nalgorithm = "hui"', "did you mean miners?"),
        ('[miners.a]\nalgorithm = "hui"', "miners.a: state window_batches"),
        ('[miners.a]\nalgorithm = "apriori"', "must be one of shau"),
        ('[miners."a b"]\nalgorithm = "hui"\ndecay = 0.5', "miners.a b: goes into a topic's name"),
        (MINER + 'input = "sales"', "it belongs at the top"),
        ("port = 1\n" + MINER, "it belongs under [http]"),
        (MINER + "[events]\nitme = 'sku'", "unknown key events.itme; did you mean item?"),
        (MINER + "[events]\nitem = 'a..b'", "events: item cannot be mapped"),
        (MINER + "[gather]\nby = 'id'\nsecond = 1", "did you mean seconds?"),
        (
            MINER + "[gather]\nby='time'\nseconds=1\nvalue_field='item'\nbands.t={names=['a'], edges=[]}",
            "another field uses",
        ),
        (MINER + "qrc = 2", "miners.Top-sales: qrc does not apply to shau"),
        (MINER + "top_k = 1\nmin_value = 2", "cannot be used together"),
        (MINER + "batch_size = true", "batch_size: must be a number"),
        (MINER + "batch_size = 0", "batch_size must be at least 1"),
        (MINER + "every_seconds = nan", "every_seconds: must be a finite number"),
        (MINER + "containing = [1.5]", "miners.Top-sales.containing"),
        (MINER + "future_seconds = 5", "only to batches by time"),
        (MINER + "prices = 'absent.csv'", "absent.csv"),
        ('input = "tidemine.requests"\n' + MINER, "the service's own topics"),
    ],
)
def test_errors_name_the_file_and_the_key(load, tmp_path, text, message):
    with pytest.raises(SettingError, match=re.escape(message)) as caught:
        load(text)
    assert str(caught.value).startswith(str(tmp_path / "t.toml"))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SettingError, match=r"absent\.toml: No such file"):
        load_config(tmp_path / "absent.toml")


def reference_rows():
    """A row of docs/configuration.md for each key."""
    for model in (Config, KafkaConfig, HttpConfig, LimitsConfig, MinerConfig):
        for name, field in model.model_fields.items():
            default = SETTINGS[name].default if model is MinerConfig and name in SETTINGS else field.default
            shown = "" if default in (None, ()) or field.is_required() else f"`{default}`"
            shown = shown.lower() if isinstance(default, bool) else shown
            if field.description:
                yield f"| `{name}` | {shown} | {field.description} |"


def test_the_page_of_limits_has_the_numbers_in_force():
    page = (Path(__file__).parents[2] / "docs" / "guarantees.md").read_text()
    for text, number in {
        "Bytes in an event": limits.MAX_EVENT_BYTES,
        "Lines in an event": limits.MAX_LINES,
        "item, id or key": limits.MAX_TEXT,
        "Nesting": limits.MAX_DEPTH,
        "Bytes in a request": MAX_REQUEST_BYTES,
        "(`max_keys`)": SETTINGS["max_keys"].default,
        **{
            f"(`limits.{name}`)": field.default
            for name, field in LimitsConfig.model_fields.items()
            if field.default
        },
    }.items():
        assert f"{text} | {number:,} |" in page


def test_the_reference_page_has_every_key():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    assert [row for row in reference_rows() if row not in page] == []
    feeds = "".join(
        (Path(__file__).parents[2] / "docs" / name).read_text() for name in ("feeds.md", "messages.md")
    )
    names = [*(field.name for field in fields(EventsConfig)), *RegistryConfig.model_fields]
    assert [name for name in names if f"`{name}`" not in feeds and f"\n{name} = " not in feeds] == []
