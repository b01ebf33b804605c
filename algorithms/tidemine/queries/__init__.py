"""Running a query on a window: from scratch or incrementally, and then what follows from its patterns."""
