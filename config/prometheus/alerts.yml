# docs/operations.md says what to do for each alert.
# Scrape the instances of one service under one job, whose name starts with "tidemine".
groups:
  - name: tidemine
    rules:
      - alert: TidemineDown
        expr: up{job=~"tidemine.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The instance does not answer.

      - alert: TidemineGone
        # With service discovery, a vanished instance has no `up` series at all.
        expr: >-
          (max by (job) (max_over_time(up{job=~"tidemine.*"}[1d])) unless on (job) up)
          or (absent(up{job=~"tidemine.*"}) unless on () max_over_time(up{job=~"tidemine.*"}[1d]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no instance to scrape.

      - alert: TidemineNotReady
        expr: tidemine_ready == 0 unless on (job, instance) tidemine_state{state="memory_limit"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The instance is not consuming. /readyz says why.

      - alert: TidemineMinerHasNoOwner
        expr: max by (job, miner) (tidemine_miner_active) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance runs the miner {{ $labels.miner }}.

      - alert: TidemineMemoryLimitReached
        expr: tidemine_state{state="memory_limit"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Windows reached the memory limit, so events wait in Kafka.

      - alert: TidemineMemoryNearLimit
        expr: sum without (miner) (tidemine_window_bytes) / (tidemine_memory_limit_bytes > 0) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Windows hold over 80% of the memory limit.

      - alert: TidemineInputExpired
        # A loss is mostly found at start, before the first scrape, where it shows as no increase.
        expr: >-
          increase(tidemine_expired_events_total[1h]) > 0
          or (tidemine_expired_events_total > 0 and time() - process_start_time_seconds < 3600)
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted events before they were read.

      - alert: TidemineInputStopped
        expr: sum by (job) (increase(tidemine_events_total[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No instance has consumed an event for 30 minutes.

      - alert: TidemineFallingBehind
        expr: tidemine_consumer_lag > 10000 and deriv(tidemine_consumer_lag[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The lag is over 10,000 events and is not shrinking.

      - alert: TidemineManyRejections
        expr: >-
          sum without (reason) (rate(tidemine_rejected_total[10m]))
          / ignoring (miner) group_left rate(tidemine_events_total[10m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of events go to the dead letters.

      - alert: TidemineKeyRejected
        expr: tidemine_rejected_keys > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Every event of some key goes to the dead letters. The page names the key.

      - alert: TidemineKeySplit
        expr: tidemine_split_keys > 0
        labels: {severity: critical}
        annotations:
          summary: A key of {{ $labels.miner }} is in two partitions, so its results lack events.

      - alert: TidemineSearchesFailing
        # As above, a failure before the first scrape shows as no increase.
        expr: >-
          increase(tidemine_search_failures_total[15m]) > 0
          or (tidemine_search_failures_total > 0 and on (job, instance) time() - process_start_time_seconds < 900)
        labels: {severity: warning}
        annotations:
          summary: A search of {{ $labels.miner }} gave an error in place of a result.

      - alert: TidemineCheckpointsFailing
        expr: increase(tidemine_checkpoint_failures_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Checkpoints keep failing, and each failure costs a restore.

      - alert: TidemineResultsCut
        expr: increase(tidemine_results_cut_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.budget }} keeps cutting the results of {{ $labels.miner }}."

      - alert: TidemineThresholdPastEveryPattern
        expr: tidemine_threshold_past_every_pattern == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The rising threshold of {{ $labels.miner }} leaves no pattern.

      - alert: TidemineDaskAway
        expr: increase(tidemine_dask_fallbacks_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Dask cluster is away, so searches run in the service.
