slice_name: Ranking of the slice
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
  datasource: 7__table
uuid: 6a85db6f-9f3c-4cf3-9fea-7ca90b30e51c
version: 1.0.0
dataset_uuid: def22840-b92b-41dd-aea2-9c2b9c5703bc
