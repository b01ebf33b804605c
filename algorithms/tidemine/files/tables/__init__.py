"""Tables from any source: to columns (`table`), to roles (`roles`), checked (`checks`), to transactions."""
