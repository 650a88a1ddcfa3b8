# Prometheus alert rules over the metrics of sql_exporter.yml.
groups:
  - name: topk_window
    rules:
      - alert: TopkStreamFailing
        expr: sql_topk_stream_state{state="failing"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Stream {{ $labels.stream }} in {{ $labels.database }} is failing
          description: Its owner can read last_error in topk_streams.

      - alert: TopkCaptureMissing
        expr: sql_topk_stream_state{state="capture missing"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Stream {{ $labels.stream }} in {{ $labels.database }} does not count new rows
          description: Its source or its trigger is dropped or disabled.

      # The lag is negative if the clock has been set back.
      - alert: TopkStreamLagging
        expr: >
          abs(sql_topk_stream{col="lag_seconds"}) > 60
          and ignoring (col, state) sql_topk_stream_state{state="lagging"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Stream {{ $labels.stream }} in {{ $labels.database }} lags by {{ $value | humanizeDuration }}
          description: It has no worker, has too much work, or waits for a lock. See advice in topk_streams.

      - alert: TopkBacklogGrowing
        expr: >
          min_over_time(sql_topk_stream{col="backlog"}[5m])
            > max_over_time(sql_topk_stream{col="backlog"}[5m] offset 5m)
          unless ignoring (col, state) sql_topk_stream_state{state="live"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backlog of stream {{ $labels.stream }} in {{ $labels.database }} keeps growing

      - alert: TopkEventsSkipped
        expr: increase(sql_topk_stream_total{col="events_skipped"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} in {{ $labels.database }} skips invalid events

      - alert: TopkEventsInFuture
        expr: sql_topk_stream{col="events_future"} > sql_topk_stream{col="events_future"} offset 10m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} in {{ $labels.database }} gets events from the future
          description: Check the writers' clocks and time zones.

      - alert: TopkMetricsStale
        expr: time() - sql_topk_query_time_seconds > 120 or absent(sql_topk_query_time_seconds)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The exporter does not read topk_stat_streams
