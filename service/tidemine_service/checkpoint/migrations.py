"""Brings a document from the format that it was stored in to the current one, a format at a time.

Every record states its own format, so a topic may hold several and is never rewritten as a whole.
To change the format, add a step to `_STEPS` and a fixture of the new format to the tests.
"""

import orjson

from tidemine_service.checkpoint.errors import reading
from tidemine_service.checkpoint.reported import from_arrays


def _from_1(name: str, document: bytes) -> bytes:
    within = name.partition("/")[2]
    if within.startswith("reported/"):
        return from_arrays(document)
    if within != "manifest":
        return document
    # Format 1 knew only each partition's latest time, and not which keys had reached it.
    manifest = orjson.loads(document)
    manifest["watermark"], manifest["cursors"] = manifest.pop("clock"), manifest.pop("feeds")
    for cursor in manifest["cursors"].values():
        cursor["times"] = {"lead": cursor.pop("latest")}
    return orjson.dumps(manifest)


_STEPS = (_from_1,)
FORMAT_VERSION = len(_STEPS) + 1


def migrated(name: str, document: bytes, version: int) -> bytes:
    with reading(name):
        for step in _STEPS[version - 1 :]:
            document = step(name, document)
    return document
