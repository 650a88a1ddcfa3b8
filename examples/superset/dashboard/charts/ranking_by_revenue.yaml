slice_name: Ranking by revenue
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns:
  - rank
  - item
  - measure_value
  - min_value
  - max_value
  - share
  order_by_cols:
  - '["rank", true]'
  adhoc_filters:
  - expressionType: SIMPLE
    clause: WHERE
    subject: rank
    operator: <=
    comparator: '7'
  - expressionType: SIMPLE
    clause: WHERE
    subject: measure
    operator: ==
    comparator: revenue
  row_limit: 100
  show_cell_bars: true
  color_pn: false
  column_config:
    rank:
      d3NumberFormat: ',d'
      showCellBars: false
    measure_value:
      d3NumberFormat: ',.2f'
    min_value:
      d3NumberFormat: ',.2f'
      showCellBars: false
    max_value:
      d3NumberFormat: ',.2f'
      showCellBars: false
    share:
      d3NumberFormat: .1%
      d3SmallNumberFormat: .1%
      showCellBars: false
  datasource: 6__table
uuid: 2265bfde-bb75-4024-92f8-8c11aafa582c
version: 1.0.0
dataset_uuid: 6dc673f4-81eb-4882-b8ec-91433eafb816
