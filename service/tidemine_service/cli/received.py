"""Showing a result that came from a pattern topic."""

from typing import Any

from tidemine.result import from_json
from tidemine_service.cli.results import Results
from tidemine_service.cli.terminal import say


def add_message(results: Results, message: dict[str, Any]) -> None:
    results.add(
        from_json(message), {name: v for name, v in message.items() if name not in ("patterns", "rules")}
    )
    if missed := message["missed_events"]:
        say(f"{missed:,} events expired from the input topic before the service could read them.")
