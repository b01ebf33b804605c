"""The compiled pattern search. `driver` is the way in, and `walk` the loop to read first."""
