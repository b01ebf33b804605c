"""The alert rules, the dashboard and the operations page agree with the metrics in the code."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tidemine_service.telemetry.metrics import Metrics
from tidemine_service.telemetry.monitor import State

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "config/prometheus/alerts.yml"
DASHBOARD = ROOT / "config/grafana/dashboards/tidemine.json"
MANUAL = ROOT / "docs/operations.md"
ENDINGS = {"counter": ["_total"], "gauge": [""], "histogram": ["", "_bucket", "_sum", "_count"]}


def metrics():
    """Each of our metrics as a row of the manual's table."""
    for metric in vars(Metrics()).values():
        for family in getattr(metric, "describe", list)():
            labels = ", ".join(f"`{label}`" for label in metric._labelnames)
            yield family, f"| `{family.name}{ENDINGS[family.type][0]}` | {labels} | {family.documentation} |"


def alert_names():
    return {rule["alert"] for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}


@pytest.mark.parametrize("path", [ALERTS, DASHBOARD, MANUAL], ids=lambda path: path.name)
def test_every_metric_named_exists(path):
    known = {family.name + ending for family, _ in metrics() for ending in ENDINGS[family.type]}
    named = set(re.findall(r"\btidemine_(?!service)[a-z_]+", path.read_text()))

    assert named
    assert named <= known


def test_the_manual_lists_every_metric_state_and_alert():
    manual = MANUAL.read_text()

    assert [row for _, row in metrics() if row not in manual] == []
    assert [state for state in State if f"| `{state.value}` |" not in manual] == []
    assert set(re.findall(r"^\| `(Tidemine\w+)`", manual, re.MULTILINE)) == alert_names()


def test_the_manual_lists_every_log_event():
    code = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    events = set(re.findall(r'log\.(?:info|warning|error)\(\s*"(\w+)"', code))

    assert "restored" in events
    assert {event for event in events if f"`{event}`" not in MANUAL.read_text()} == set()


def test_every_alert_fires_when_it_should(program):
    cases = Path(__file__).with_name("alerts_test.yml")

    subprocess.run([program("promtool"), "check", "config", ALERTS.with_name("prometheus.yml")], check=True)
    subprocess.run([program("promtool"), "test", "rules", cases], check=True)
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == alert_names()


def test_the_dashboards_queries_are_valid(program, tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
    ]
    rules = [{"record": f"query:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))

    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)
