"""The data that every other part passes around: transactions, rows, batches, patterns and results."""
