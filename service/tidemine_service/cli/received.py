"""Showing an answer that came from a pattern topic."""

from typing import Any

from tidemine.result import from_json
from tidemine.suggestions import Suggestions
from tidemine_service.cli.results import Results
from tidemine_service.cli.terminal import say


def add_message(results: Results, message: dict[str, Any]) -> None:
    answer = Suggestions.from_dict(message) if "suggestions" in message else from_json(message)
    results.add(answer, {name: field for name, field in message.items() if name not in ("patterns", "rules")})
    if missed := message.get("missed_events"):
        say(f"{missed:,} events expired from the input topic before the service could read them.")
