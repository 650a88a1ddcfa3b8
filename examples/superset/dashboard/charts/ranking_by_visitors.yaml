slice_name: Ranking by visitors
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
    comparator: visitors
  row_limit: 100
  show_cell_bars: true
  color_pn: false
  column_config:
    rank:
      d3NumberFormat: ',d'
      showCellBars: false
    measure_value:
      d3NumberFormat: ',d'
    min_value:
      d3NumberFormat: ',d'
      showCellBars: false
    max_value:
      d3NumberFormat: ',d'
      showCellBars: false
    share:
      d3NumberFormat: .1%
      d3SmallNumberFormat: .1%
      showCellBars: false
  datasource: 6__table
uuid: 251bc4cd-97ae-4643-ad4d-84ef14edd8a2
version: 1.0.0
dataset_uuid: 6dc673f4-81eb-4882-b8ec-91433eafb816
