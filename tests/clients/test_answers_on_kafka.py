"""A shop's questions through a real broker get the answers that the file gets."""

import json
from pathlib import Path

from tidemine_service.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SALES, PRODUCTS = EXAMPLES / "generated-grocer.csv.gz", EXAMPLES / "generated-products.csv"
CONFIG = """
name = "{name}"
input = "{name}-in"
kafka.bootstrap_servers = "{broker}"
miners.money = {{ algorithm = "hui", utility = "profit", {window} }}
miners.stores = {{ algorithm = "hui", utility = "profit", per_key = true, {window} }}
miners.habits = {{ algorithm = "uds-fim", {window} }}
"""
RULES = "--containing wipes --min-confidence 0.5 --consequent wipes --min-improvement 0.1"
QUESTIONS = [
    ("money --min-affinity 2 --distinct --top-k 20", "bundles"),
    ("money --level category --top-k 9", "mine -a hui --level category --top-k 9"),
    ("money --across category --closed --top-k 9", "mine -a hui --across category --closed --top-k 9"),
    ("money --item spaghetti --item wipes", "suggest --item spaghetti --item wipes"),
    ("money --recent-batches 3", "compare --recent-batches 3"),
    ("money --since 2025-12", "compare --since 2025-12"),
    ("stores --compare --key station", "compare --key station"),
    (f"habits {RULES}", f"mine -a uds-fim {RULES}"),
]


def test_requests_agree_with_the_commands_for_files(broker, name, tmp_path, serving, capsys):
    def run(*arguments):
        try:
            main(list(map(str, arguments)))
        except SystemExit as exit_:
            assert not exit_.code, capsys.readouterr().err
        return capsys.readouterr().out

    path, window = tmp_path / "shop.toml", f'window_batches = 0, every_seconds = 0, catalogue = "{PRODUCTS}"'
    path.write_text(CONFIG.format(name=name, broker=broker, window=window))
    with serving(path):
        run("send", SALES, "-c", path)
        for request, command in QUESTIONS:
            money = [] if "habits" in request else ["--utility", "profit"]
            wanted = json.loads(run(*command.split(), SALES, "--catalogue", PRODUCTS, *money, "--json"))
            answer = json.loads(run("request", *request.split(), "-c", path, "--json"))
            lists = [name for name in ("patterns", "rules", "suggestions") if name in wanted]
            assert all(answer[name] == wanted[name] != [] for name in lists), request
        assert "because of spaghetti" in run("request", *QUESTIONS[3][0].split(), "-c", path)
        shown = run("watch", "money", "--from-start", "--count", 6, "-c", path)
    assert all(word in shown for word in ("affinity", "offer", "riser", "faller"))
