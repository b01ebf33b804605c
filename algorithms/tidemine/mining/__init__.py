"""From a window and a query to ordered patterns: all that surrounds the search."""
