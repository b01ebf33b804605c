"""Every Prometheus metric. Labels hold configured miners and fixed words, never keys or items."""

from collections.abc import Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

_SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """The metrics of one service, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter, gauge, histogram = self._counter, self._gauge, self._histogram

        self.state = gauge("state", "1 for the state that the instance is in, 0 for the others.", "state")
        self.ready = gauge("ready", "1 while /readyz answers 200.")

        self.events = counter("events", "Messages consumed from the input topic, usable or not.")
        self.skipped = counter(
            "skipped_events", "Messages that `where` passed over, and Debezium's tombstones."
        )
        self.registry_away = gauge("registry_away", "1 while consuming waits for the Schema Registry.")
        self.silent_keys = gauge("silent_keys", "Keys gathered by time that have stopped sending.", "miner")
        self.rejected = counter(
            "rejected",
            "Messages sent to the dead letters; miner is empty if all rejected it.",
            "miner",
            "reason",
        )
        self.rejected_keys = gauge(
            "rejected_keys", "Keys whose last 10 or more events, over a minute, were all rejected.", "miner"
        )
        self.duplicates = counter("duplicates", "Events skipped because the window holds them.", "miner")
        self.corrections = counter(
            "corrections", "Events that were `revisions` or `voids`, or `unmatched` ones.", "miner", "kind"
        )
        self.late = counter("late_events", "Events whose batch had already left the window.", "miner")
        self.expired = counter("expired_events", "Input offsets that Kafka deleted before they were read.")
        self.lag = gauge("consumer_lag", "Input offsets not yet consumed, over this instance's partitions.")
        self.poll_gap = histogram(
            "poll_gap_seconds", "Time from the end of one poll to the next one's start."
        )

        self.active = gauge("miner_active", "1 if this instance holds windows of the miner.", "miner")
        self.transactions = gauge("window_transactions", "Transactions in the miner's windows.", "miner")
        self.bytes = gauge("window_bytes", "Memory that the miner's windows hold.", "miner")
        self.keys = gauge("window_keys", "Windows that the miner holds: one for each key.", "miner")
        self.split_keys = gauge("split_keys", "Keys with a window in more than one partition.", "miner")
        self.watermark = gauge("watermark_seconds", "The event time that the miner has reached.", "miner")
        self.memory_limit = gauge("memory_limit_bytes", "The limit on the memory of all windows together.")

        self.mining = histogram("mining_seconds", "Time that a search took.", "miner")
        self.search_failures = counter("search_failures", "Searches that raised an error.", "miner")
        self.results = counter("results", "Results published.", "miner", "trigger")
        self.patterns = counter("patterns_published", "Patterns in the results published.", "miner")
        self.cut = counter("results_cut", "Results that a budget cut short.", "miner", "budget")
        self.threshold_passed = gauge(
            "threshold_past_every_pattern", "1 if sum's rising threshold leaves no pattern.", "miner"
        )
        self.requests = counter("requests", "Requests, by how they ended.", "outcome")
        self.http_requests = counter("http_requests", "Answers of the /v1 paths.", "path", "status")
        self.due = gauge("results_due", "Results that wait to be mined or published.")
        self.fallbacks = counter("dask_fallbacks", "Searches run here because the Dask cluster was away.")

        self.checkpoints = histogram("checkpoint_seconds", "Time that a committed checkpoint took.")
        self.checkpoint_bytes = counter("checkpoint_bytes", "Bytes written to the state topic.")
        self.checkpoint_failures = counter("checkpoint_failures", "Checkpoints that failed or were fenced.")
        self.restores = histogram("restore_seconds", "Time that reading stored state back took.")

    def _counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(name, text, labels, namespace="tidemine", registry=self.registry)

    def _gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(name, text, labels, namespace="tidemine", registry=self.registry)

    def _histogram(self, name: str, text: str, *labels: str) -> Histogram:
        return Histogram(name, text, labels, namespace="tidemine", registry=self.registry, buckets=_SECONDS)

    def start_at_zero(self, miners: Sequence[str]) -> None:
        """A series that first appears at 1 shows no increase, so alerts would miss its first event."""
        for miner in miners:
            for metric in (self.duplicates, self.late, self.patterns, self.mining, self.search_failures):
                metric.labels(miner)
            for held in (self.active, self.transactions, self.bytes, self.keys, self.split_keys):
                held.labels(miner)
            for budget in ("max_patterns", "max_seconds", "max_megabytes"):
                self.cut.labels(miner, budget)
