"""The compiled search that every algorithm uses. `walk` is its heart, and `rounds` its way in."""
