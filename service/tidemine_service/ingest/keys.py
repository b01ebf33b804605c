"""The keys of messages, as text."""

import numpy as np

from tidemine.common.arrays import Array
from tidemine.common.interning import intern


def key_text(key: bytes | None) -> str | None:
    # Keys need not be text, as when a Java producer writes numbers. Escapes keep such keys apart.
    return None if key is None else key.decode("utf-8", "backslashreplace")


def key_texts(keys: list[bytes | None]) -> Array:
    distinct, codes = intern(keys)
    return np.array(list(map(key_text, distinct)), object)[codes]
