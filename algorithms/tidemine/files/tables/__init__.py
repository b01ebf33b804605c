"""Anything with rows and cells: delimited text, workbooks, Parquet and frames.

Each source becomes a `Table` (`opening`). `layouts` tells whether that holds lines, one-hot rows or baskets.
A line table's columns get their roles (`roles`) and pass one list of checks (`checks`).
"""
