"""The most that an event or a file may hold. All are well above real use."""

from datetime import UTC, datetime

MAX_EVENT_BYTES = 1_000_000
MAX_LINES = 10_000
MAX_TEXT = 256
MAX_DEPTH = 100
SEARCH_MEGABYTES = 512
"""The least that `max_megabytes` is by default."""
MAX_NUMBER = 1e14
EARLIEST_TIME = datetime(1900, 1, 1, tzinfo=UTC).timestamp()
LATEST_TIME = datetime(3000, 1, 1, tzinfo=UTC).timestamp()

MAX_EXPANSION = 100
"""How many times its own size a compressed file may unpack to, once it passes `FREELY_UNPACKED_BYTES`."""
FREELY_UNPACKED_BYTES = 256_000_000
MAX_SPARSE_CELLS = 5_000_000
"""The cells that a mostly empty sheet may span."""
