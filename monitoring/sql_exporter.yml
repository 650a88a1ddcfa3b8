# Queries for prometheus-sql-exporter. See "Monitoring" in docs/operations.md.
jobs:
  - name: topk_window
    interval: 15s
    # One for each database that has the extension, as a member of pg_monitor
    connections:
      - "postgres://monitor@localhost:5432/postgres?sslmode=disable"
    queries:
      - name: topk_stream_state
        help: 1 for the state that a stream is in, and 0 for the others
        labels: [schema, stream, state]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT coalesce(stream_schema, '') AS schema, stream,
            states.state, (s.state = states.state)::int::float8 AS value
          FROM topk_stat_streams s,
            unnest('{live,backfilling,paused,lagging,capture missing,failing}'::text[]) states (state)

      - name: topk_stream
        help: The gauges of a stream, named by the label col
        labels: [schema, stream]
        values: [lag_seconds, backlog, events_future, bytes, slices, last_event_age_seconds]
        allow_zero_rows: true
        query: |
          SELECT coalesce(stream_schema, '') AS schema, stream,
            coalesce(lag, 'NaN') AS lag_seconds, backlog::float8, events_future::float8,
            bytes::float8, coalesce(slice_count::float8, 'NaN') AS slices,
            coalesce(extract(epoch FROM now() - last_event)::float8, 'NaN') AS last_event_age_seconds
          FROM topk_stat_streams

      - name: topk_stream_total
        help: The counters of a stream, named by the label col
        labels: [schema, stream]
        values: [events, events_late, events_skipped, events_duplicate, refreshes, refresh_seconds]
        allow_zero_rows: true
        query: |
          SELECT coalesce(stream_schema, '') AS schema, stream,
            events::float8, events_late::float8, events_skipped::float8,
            events_duplicate::float8, refresh_count::float8 AS refreshes,
            total_refresh_time / 1000 AS refresh_seconds
          FROM topk_stat_streams

      # The exporter keeps a query's last result when it fails, so this shows how old results are.
      - name: topk_query_time_seconds
        help: When topk_stat_streams was last read
        values: [value]
        query: SELECT extract(epoch FROM now())::float8 AS value, count(*) FROM topk_stat_streams
