"""Side-by-side measurements of tidemine and its peers. Run `python -m benchmarks --help`."""
