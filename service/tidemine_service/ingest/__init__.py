"""The one path from the input's bytes to columns: decode, filter, gather, and judge event time."""
