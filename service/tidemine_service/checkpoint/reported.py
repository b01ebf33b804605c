"""The last timer or batch result of a window, kept to tell what has entered and left since."""

from typing import NamedTuple

import numpy as np

from tidemine.measures import MEASURES
from tidemine.model.rows import without_unused
from tidemine.result import Result
from tidemine_service.checkpoint.packing import Packed, pack, require


class Reported(NamedTuple):
    result: Result
    timed: str
    """The signature of the window that the timer last published; empty if it has published none."""


def encode_reported(result: Result, timed: str) -> bytes:
    items, codes = without_unused(result.items, result.codes)
    arrays = {
        "lengths": np.diff(result.offsets),
        "codes": codes,
        "values": result.values,
        "counts": result.counts,
        "quantities": result.quantities,
    }
    return pack({"key": result.key, "timed": timed, "items": items}, arrays)


def decode_reported(document: bytes, algorithm: str) -> Reported:
    packed = Packed(document)
    items, offsets, codes = packed.ragged()
    key, timed = packed.fields["key"], packed.fields["timed"]
    require(isinstance(key, str | None) and isinstance(timed, str) and np.diff(offsets).all())
    values = packed.array("values", np.float64, len(offsets) - 1, (0, np.finfo(float).max))
    counts = packed.array("counts", np.int64, len(values))
    quantities = None
    if MEASURES[algorithm].has_ranges:
        quantities = packed.array("quantities", np.int64, 2 * len(codes), (0, 2**31)).reshape(-1, 2)
    return Reported(Result(algorithm, items, offsets, codes, values, counts, quantities, key=key), timed)
