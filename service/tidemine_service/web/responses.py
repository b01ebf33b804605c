"""Answers as JSON or as files, and errors."""

from typing import Any

import orjson
from starlette.responses import Response

JSON = "application/json"
FILE_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def as_json(body: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(body), status, media_type=JSON)


def as_file(content: bytes, name: str, form: str) -> Response:
    """`name` must be ours or a miner's, which are safe in a header."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return Response(content, media_type=FILE_TYPES[form], headers=headers)


def error(status: int, cause: str) -> Response:
    response = as_json({"error": cause}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response
