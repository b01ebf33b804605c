"""The stored state: its format, its migrations and the order of a commit. docs/state.md describes them."""
