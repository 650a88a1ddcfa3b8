slice_name: Overall ranking
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns:
  - rank
  - item
  - count
  - min_count
  - max_count
  - share
  order_by_cols:
  - '["rank", true]'
  adhoc_filters:
  - expressionType: SIMPLE
    clause: WHERE
    subject: rank
    operator: <=
    comparator: '7'
  row_limit: 100
  show_cell_bars: true
  color_pn: false
  column_config:
    rank:
      d3NumberFormat: ',d'
      showCellBars: false
    count:
      d3NumberFormat: ',d'
    min_count:
      d3NumberFormat: ',d'
      showCellBars: false
    max_count:
      d3NumberFormat: ',d'
      showCellBars: false
    share:
      d3NumberFormat: .1%
      d3SmallNumberFormat: .1%
      showCellBars: false
  datasource: 6__table
uuid: 0e475cc0-1b45-41ac-a8ef-e8747947c064
version: 1.0.0
dataset_uuid: c982f948-10da-41ef-90de-d1c7655a52d2
