table_name: topk_measure_rankings
main_dttm_col: window_start
offset: 0
schema: public
filter_select_enabled: true
normalize_columns: false
always_filter_main_dttm: false
uuid: 6dc673f4-81eb-4882-b8ec-91433eafb816
metrics:
- metric_name: count
  verbose_name: COUNT(*)
  metric_type: count
  expression: COUNT(*)
columns:
- column_name: window_start
  is_dttm: true
  is_active: true
  type: TIMESTAMP WITH TIME ZONE
  groupby: true
  filterable: true
- column_name: as_of
  is_dttm: true
  is_active: true
  type: TIMESTAMP WITH TIME ZONE
  groupby: true
  filterable: true
- column_name: window_end
  is_dttm: true
  is_active: true
  type: TIMESTAMP WITH TIME ZONE
  groupby: true
  filterable: true
- column_name: share
  is_dttm: false
  is_active: true
  type: DOUBLE PRECISION
  groupby: true
  filterable: true
- column_name: is_rank_certain
  is_dttm: false
  is_active: true
  type: BOOLEAN
  groupby: true
  filterable: true
- column_name: is_exact
  is_dttm: false
  is_active: true
  type: BOOLEAN
  groupby: true
  filterable: true
- column_name: max_value
  is_dttm: false
  is_active: true
  type: NUMERIC
  groupby: true
  filterable: true
- column_name: min_value
  is_dttm: false
  is_active: true
  type: NUMERIC
  groupby: true
  filterable: true
- column_name: total
  is_dttm: false
  is_active: true
  type: NUMERIC
  groupby: true
  filterable: true
- column_name: measure_value
  is_dttm: false
  is_active: true
  type: NUMERIC
  groupby: true
  filterable: true
- column_name: rank
  is_dttm: false
  is_active: true
  type: INTEGER
  groupby: true
  filterable: true
- column_name: window_name
  is_dttm: false
  is_active: true
  type: TEXT
  groupby: true
  filterable: true
- column_name: stream
  is_dttm: false
  is_active: true
  type: TEXT
  groupby: true
  filterable: true
- column_name: item
  is_dttm: false
  is_active: true
  type: TEXT
  groupby: true
  filterable: true
- column_name: measure
  is_dttm: false
  is_active: true
  type: TEXT
  groupby: true
  filterable: true
version: 1.0.0
database_uuid: 7488531b-886e-440a-ba4b-0ad64d19ca37
