"""The stored state: its format, and what a checkpoint writes. docs/state.md describes both."""
