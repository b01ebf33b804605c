"""Queries from requests, the timer and HTTP: when each runs, and the one place that runs them."""
