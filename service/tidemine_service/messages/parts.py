"""The subscriber's side: joining a result's parts."""

from typing import Any

import orjson

from tidemine.errors import InputError
from tidemine_service.messages.models import ErrorMessage, ResultMessage, SuggestionsMessage

_LISTS = ("patterns", "rules", "entered", "left")


class Joiner:
    """Takes a topic's messages in order. Parts whose beginning was not seen are passed over."""

    def __init__(self) -> None:
        self._begun: dict[str, dict[str, Any]] = {}

    def add(self, value: bytes | None) -> dict[str, Any] | None:
        """A whole result, suggestions or an error, if this message completes one."""
        part = _checked(value or b"")
        if "error" in part or "suggestions" in part:
            return part
        if part["part"] == 1:
            self._begun[part["id"]] = part
        elif whole := self._begun.get(part["id"]):
            for name in whole.keys() & _LISTS:
                whole[name] += part[name]
            whole.get("labels", {}).update(part.get("labels", {}))
        else:
            return None
        return self._begun.pop(part["id"]) | {"parts": 1} if part["part"] == part["parts"] else None


def _checked(value: bytes) -> dict[str, Any]:
    try:
        part: dict[str, Any] = orjson.loads(value)
        samples = {name: part[name][:1] for name in _LISTS if name in part}
        model = (
            ErrorMessage
            if "error" in part
            else SuggestionsMessage
            if "suggestions" in part
            else ResultMessage
        )
        model.model_validate(part | samples)
    except (ValueError, LookupError, TypeError):
        raise InputError("it is not one of tidemine's results") from None
    return part
