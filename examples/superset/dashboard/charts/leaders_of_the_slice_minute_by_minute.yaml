slice_name: Leaders of the slice, minute by minute
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: window_start
  time_grain_sqla: PT1M
  metrics:
  - expressionType: SIMPLE
    aggregate: SUM
    column:
      column_name: count
    label: events
    hasCustomLabel: true
  groupby:
  - item
  limit: 5
  order_desc: true
  row_limit: 10000
  adhoc_filters:
  - expressionType: SIMPLE
    clause: WHERE
    subject: period
    operator: ==
    comparator: minute
  - expressionType: SIMPLE
    clause: WHERE
    subject: rank
    operator: <=
    comparator: '20'
  - expressionType: SQL
    clause: WHERE
    sqlExpression: window_start >= now() - interval '1 hour' AND window_end <= as_of
  markerEnabled: true
  markerSize: 5
  show_legend: true
  legendType: scroll
  legendOrientation: top
  rich_tooltip: true
  y_axis_format: SMART_NUMBER
  x_axis_time_format: '%H:%M'
  truncateXAxis: true
  truncate_metric: true
  show_empty_columns: true
  datasource: 4__table
uuid: de2e350e-3d62-4fda-a7a5-4c733e9f3c08
version: 1.0.0
dataset_uuid: 699dd29d-056c-44cf-a183-4931653b5dd5
