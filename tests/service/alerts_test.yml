# For `promtool test rules`. Each alert is shown firing, and staying quiet on a near miss.
rule_files: [../../config/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: health
    interval: 1m
    input_series:
      - {series: 'up{job="tidemine", instance="down"}', values: 0x10}
      - {series: 'up{job="tidemine", instance="restarted"}', values: 1x8 0 0}
      - {series: 'up{job="other", instance="down"}', values: 0x10}
      - {series: 'tidemine_ready{instance="waiting"}', values: 0x10}
      - {series: 'tidemine_ready{instance="full"}', values: 0x10}
      - {series: 'tidemine_state{instance="waiting", state="memory_limit"}', values: 0x10}
      - {series: 'tidemine_state{instance="full", state="memory_limit"}', values: 1x10}
      - {series: 'tidemine_miner_active{instance="a", miner="owned"}', values: 0x10}
      - {series: 'tidemine_miner_active{instance="b", miner="owned"}', values: 1x10}
      - {series: 'tidemine_miner_active{instance="a", miner="orphan"}', values: 0x10}
    promql_expr_test:
      - expr: &firing sum by (alertname, instance, miner) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TidemineDown", instance="down"}', value: 1}
          - {labels: '{alertname="TidemineNotReady", instance="waiting"}', value: 1}
          - {labels: '{alertname="TidemineMemoryLimitReached", instance="full"}', value: 1}
          - {labels: '{alertname="TidemineMinerHasNoOwner", miner="orphan"}', value: 1}

  - name: input
    interval: 1m
    input_series:
      - &scraped {series: 'up{job="tidemine"}', values: 1x120}
      - {series: 'tidemine_consumer_lag{instance="growing"}', values: 20000+1000x120}
      - {series: 'tidemine_consumer_lag{instance="catching-up"}', values: 900000-1000x120}
      - {series: 'tidemine_events_total{instance="a"}', values: 0+1000x120}
      - {series: 'tidemine_rejected_total{instance="a", miner="many", reason="late"}', values: 0+6x120}
      - {series: 'tidemine_rejected_total{instance="a", miner="many", reason="no_price"}', values: 0+6x120}
      - {series: 'tidemine_rejected_total{instance="a", miner="few", reason="late"}', values: 0+6x120}
      - {series: 'tidemine_expired_events_total{instance="just-now"}', values: 0x100 7x20}
      - {series: 'tidemine_expired_events_total{instance="at-start"}', values: _x100 7x20}
      - {series: 'process_start_time_seconds{instance="at-start"}', values: _x100 6000x20}
      - {series: 'tidemine_expired_events_total{instance="long-ago"}', values: 7x120}
      - {series: 'process_start_time_seconds{instance="long-ago"}', values: 0x120}
    promql_expr_test:
      - expr: *firing
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="TidemineFallingBehind", instance="growing"}', value: 1}
          - {labels: '{alertname="TidemineManyRejections", instance="a", miner="many"}', value: 1}
          - {labels: '{alertname="TidemineInputExpired", instance="just-now"}', value: 1}
          - {labels: '{alertname="TidemineInputExpired", instance="at-start"}', value: 1}

  - name: windows and results
    interval: 1m
    input_series:
      - *scraped
      - {series: 'tidemine_window_bytes{instance="tight", miner="a"}', values: 45x30}
      - {series: 'tidemine_window_bytes{instance="tight", miner="b"}', values: 45x30}
      - {series: 'tidemine_window_bytes{instance="roomy", miner="a"}', values: 79x30}
      - {series: 'tidemine_memory_limit_bytes{instance="tight"}', values: 100x30}
      - {series: 'tidemine_memory_limit_bytes{instance="roomy"}', values: 100x30}
      - {series: 'tidemine_checkpoint_failures_total{instance="often"}', values: 0+1x30}
      - {series: 'tidemine_checkpoint_failures_total{instance="once"}', values: 0x25 1x5}
      - {series: 'tidemine_results_cut_total{miner="often", budget="max_seconds"}', values: 0+1x30}
      - {series: 'tidemine_results_cut_total{miner="once", budget="max_seconds"}', values: 0x22 1x8}
      - {series: 'tidemine_threshold_past_every_pattern{miner="passed"}', values: 1x30}
      - {series: 'tidemine_threshold_past_every_pattern{miner="fine"}', values: 0x30}
      - {series: 'tidemine_dask_fallbacks_total{instance="away"}', values: 0+2x30}
      - {series: 'tidemine_dask_fallbacks_total{instance="back"}', values: 0+2x15 30x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TidemineMemoryNearLimit", instance="tight"}', value: 1}
          - {labels: '{alertname="TidemineCheckpointsFailing", instance="often"}', value: 1}
          - {labels: '{alertname="TidemineResultsCut", miner="often"}', value: 1}
          - {labels: '{alertname="TidemineThresholdPastEveryPattern", miner="passed"}', value: 1}
          - {labels: '{alertname="TidemineDaskAway", instance="away"}', value: 1}

  - name: silent faults
    interval: 1m
    input_series:
      - {series: 'up{job="tidemine-gone", instance="a"}', values: 1x10 stale}
      - {series: 'up{job="tidemine-moved", instance="a"}', values: 1x10 stale}
      - {series: 'up{job="tidemine-moved", instance="b"}', values: _x11 1x60}
      - {series: 'tidemine_events_total{job="stopped", instance="a"}', values: 0+9x20 180x40}
      - {series: 'tidemine_events_total{job="paused", instance="a"}', values: 0+9x40 360x20}
      - {series: 'tidemine_events_total{job="busy", instance="a"}', values: 0+9x60}
      - {series: 'tidemine_events_total{job="busy", instance="standby"}', values: 0x60}
      - {series: 'tidemine_rejected_keys{miner="deaf"}', values: 0x50 1x10}
      - {series: 'tidemine_rejected_keys{miner="healed"}', values: 1x50 0x10}
      - {series: 'tidemine_split_keys{miner="split"}', values: 1x60}
      - {series: 'tidemine_split_keys{miner="whole"}', values: 0x60}
      - {series: 'tidemine_search_failures_total{instance="a", miner="failing"}', values: 0x55 1x5}
      - {series: 'tidemine_search_failures_total{instance="a", miner="long-ago"}', values: 0x10 1x50}
      - {series: 'tidemine_search_failures_total{instance="b", miner="at-start"}', values: _x55 1x5}
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x60}
      - {series: 'process_start_time_seconds{instance="b"}', values: _x55 3300x5}
    promql_expr_test:
      - expr: &firing_by_job sum by (alertname, job, miner) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="TidemineGone", job="tidemine-gone"}', value: 1}
          - {labels: '{alertname="TidemineInputStopped", job="stopped"}', value: 1}
          - {labels: '{alertname="TidemineKeyRejected", miner="deaf"}', value: 1}
          - {labels: '{alertname="TidemineKeySplit", miner="split"}', value: 1}
          - {labels: '{alertname="TidemineSearchesFailing", miner="failing"}', value: 1}
          - {labels: '{alertname="TidemineSearchesFailing", miner="at-start"}', value: 1}

  - name: never scraped
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    promql_expr_test:
      - expr: *firing_by_job
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TidemineGone"}', value: 1}
