"""`make schemas`: writes docs/schemas, and the tables in docs/messages.md, from the message models."""

import json
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tidemine.events import event_schema
from tidemine_service.messages.models import ErrorMessage, ResultMessage, SuggestionsMessage
from tidemine_service.messages.publisher import ERROR_TYPE, RESULT_TYPE, SUGGESTIONS_TYPE
from tidemine_service.messages.requests import RequestMessage

DOCS = Path(__file__).parents[1] / "docs"
_DIALECT = "http://json-schema.org/draft-07/schema#"
_DEAD_LETTER_HEADERS = {
    "reason": "One word for the kind of fault.",
    "error": "The fault, for people.",
    "topic": "The original's topic.",
    "partition": "Its partition.",
    "offset": "Its offset.",
    "timestamp": "Its Kafka time, in Unix milliseconds.",
    "miner": "The miners that rejected it, with commas between; absent if it could not be read at all.",
    "original_headers": "How many of the headers, from the first, are the original's; absent if none.",
    "truncated": "`true` if the key or value was cut to fit `kafka.max_message_bytes`.",
    "original_bytes": "The size of the key and value before that cut.",
}
_CLOUD_EVENT_HEADERS = {
    "content-type": "`application/json`",
    "ce_specversion": "`1.0`",
    "ce_type": f"`{RESULT_TYPE}`, `{SUGGESTIONS_TYPE}` or `{ERROR_TYPE}`",
    "ce_source": "`/tidemine/NAME/MINER`",
    "ce_id": "The message's `id`, and for a result a slash and the part's number.",
    "ce_time": "When the message was made.",
    "ce_subject": "The window's key, if it has one.",
}


def _schemas() -> dict[str, Any]:
    models: dict[str, Any] = {
        "request": RequestMessage,
        "result": ResultMessage,
        "suggestions": SuggestionsMessage,
        "error": ErrorMessage,
    }
    schemas = {"event": event_schema()} | {name: model.model_json_schema() for name, model in models.items()}
    return {name: {"$schema": _DIALECT} | _in_draft_7(schema, schema) for name, schema in schemas.items()}


def _in_draft_7(node: Any, root: dict[str, Any]) -> Any:
    """The draft that AsyncAPI and Schema Registry both read, with every definition written in its place."""
    if isinstance(node, list):
        return [_in_draft_7(child, root) for child in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _in_draft_7(root["$defs"][node["$ref"].rpartition("/")[2]], root)
    renamed = {"prefixItems": "items"}
    return {renamed.get(key, key): _in_draft_7(child, root) for key, child in node.items() if key != "$defs"}


def _headers(meanings: dict[str, str]) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": text} for name, text in meanings.items()}
    return {"type": "object", "properties": properties}


def _asyncapi() -> dict[str, Any]:
    def payload(name: str) -> dict[str, Any]:
        return {"payload": {"$ref": f"./{name}.json"}}

    answers = {
        name: payload(name) | {"headers": _headers(_CLOUD_EVENT_HEADERS)}
        for name in ("result", "suggestions", "error")
    }
    letter = {"contentType": "application/octet-stream", "headers": _headers(_DEAD_LETTER_HEADERS)}
    topics = {
        "events": ("{input}", "receive", {"event": payload("event")}),
        "requests": ("{name}.requests", "receive", {"request": payload("request")}),
        "patterns": ("{name}.patterns.{miner}", "send", answers),
        "latest": ("{name}.latest", "send", {"result": answers["result"]}),
        "deadLetters": ("{name}.dead-letters", "send", {"deadLetter": letter}),
    }
    parameters = {
        "input": {"description": "`input` in the configuration.", "default": "transactions"},
        "name": {"description": "`name` in the configuration.", "default": "tidemine"},
        "miner": {"description": "A miner's name."},
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "tidemine", "version": version("tidemine")},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {
            channel: {
                "address": address,
                "parameters": {name: parameters[name] for name in re.findall(r"{(\w+)}", address)},
                "messages": messages,
            }
            for channel, (address, _, messages) in topics.items()
        },
        "operations": {
            channel: {"action": action, "channel": {"$ref": f"#/channels/{channel}"}}
            for channel, (_, action, _) in topics.items()
        },
    }


def _manual(schemas: dict[str, Any]) -> str:
    """docs/messages.md, with the table under each `<!-- fields: NAME -->` written afresh."""
    result = schemas["result"]["properties"]
    lines = schemas["event"]["properties"]["items"]["items"]["anyOf"]
    objects = {"dead letter": _headers(_DEAD_LETTER_HEADERS), "pattern": result["patterns"]["items"]}
    objects["line"] = next(form for form in lines if "properties" in form)

    def table(marker: re.Match[str]) -> str:
        rows = [
            f"| `{name}` | {field['description']} |\n"
            for name, field in objects[marker[1]]["properties"].items()
        ]
        return f"<!-- fields: {marker[1]} -->\n| name | meaning |\n| --- | --- |\n{''.join(rows)}"

    return re.sub(r"<!-- fields: ([\w ]+) -->\n(?:\|.*\n)*", table, (DOCS / "messages.md").read_text())


def generated() -> dict[Path, str]:
    schemas = _schemas()
    documents = schemas | {"asyncapi": _asyncapi()}
    files = {
        DOCS / "schemas" / f"{name}.json": json.dumps(d, indent=2) + "\n" for name, d in documents.items()
    }
    return files | {DOCS / "messages.md": _manual(schemas)}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
