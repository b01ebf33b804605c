"""The last timer or batch result of a window, kept to tell what has entered and left since."""

from typing import Annotated

import msgspec
import numpy as np

from tidemine.result import Result
from tidemine_service.checkpoint.packing import Packed, require
from tidemine_service.messages.rendering import HASH_BYTES, Listed, render


class Reported(msgspec.Struct, array_like=True):
    key: str | None
    timed: str
    """The signature of the window that the timer last published; empty if it has published none."""
    parts: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]
    """How many messages hold it in the topic of latest results."""
    lines: bytes
    hashes: bytes

    @property
    def patterns(self) -> Listed:
        return Listed(self.lines, self.hashes)


encode_reported = msgspec.msgpack.encode
decode_reported = msgspec.msgpack.Decoder(Reported).decode


def checked_reported(document: bytes) -> Reported:
    """Its lines go into messages unparsed, so those read from the state topic are parsed once."""
    reported = decode_reported(document)
    require(reported.lines.count(b"\n") * HASH_BYTES == len(reported.hashes))
    require(len(_LINES.decode_lines(reported.lines)) * HASH_BYTES == len(reported.hashes))
    require(not reported.lines or reported.lines.endswith(b"\n"))
    return reported


class _Line(msgspec.Struct):
    items: list[str]
    value: float
    count: int


_LINES = msgspec.json.Decoder(_Line)


def from_arrays(document: bytes) -> bytes:
    """Format 1 held the patterns as arrays."""
    packed = Packed(document)
    items, offsets, codes = packed.ragged()
    require(np.diff(offsets).all())
    values = packed.array("values", np.float64, len(offsets) - 1, (0, np.finfo(float).max))
    counts = packed.array("counts", np.int64, len(values))
    ranges = packed.optional("quantities", np.int64, 2 * len(codes), (0, 2**31))
    result = Result(
        "", items, offsets, codes, values, counts, None if ranges is None else ranges.reshape(-1, 2)
    )
    listed = render([result])[0].patterns
    return encode_reported(Reported(packed.fields["key"], packed.fields["timed"], 0, *listed))
