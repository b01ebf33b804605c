"""Helpers for arrays, compiled code, threads and text, which know nothing of mining."""
