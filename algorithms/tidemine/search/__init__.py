"""The compiled search that every algorithm uses. `walk` is its heart, and `team` its way in."""
