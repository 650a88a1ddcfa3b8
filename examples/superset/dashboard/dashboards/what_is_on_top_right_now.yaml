dashboard_title: What is on top right now
slug: topk
published: true
uuid: 3a2de04c-4efd-4919-9c40-8df67e0e9e68
position:
  CHART-overall:
    children: []
    id: CHART-overall
    meta:
      chartId: 1
      height: 39
      sliceName: Overall ranking
      uuid: 0e475cc0-1b45-41ac-a8ef-e8747947c064
      width: 6
    parents:
    - ROOT_ID
    - GRID_ID
    - ROW-rankings
    type: CHART
  CHART-series:
    children: []
    id: CHART-series
    meta:
      chartId: 3
      height: 40
      sliceName: Leaders of the slice, minute by minute
      uuid: de2e350e-3d62-4fda-a7a5-4c733e9f3c08
      width: 12
    parents:
    - ROOT_ID
    - GRID_ID
    - ROW-series
    type: CHART
  CHART-slice:
    children: []
    id: CHART-slice
    meta:
      chartId: 2
      height: 39
      sliceName: Ranking of the slice
      uuid: 6a85db6f-9f3c-4cf3-9fea-7ca90b30e51c
      width: 6
    parents:
    - ROOT_ID
    - GRID_ID
    - ROW-rankings
    type: CHART
  CHART-revenue:
    children: []
    id: CHART-revenue
    meta:
      chartId: 4
      height: 39
      sliceName: Ranking by revenue
      uuid: 2265bfde-bb75-4024-92f8-8c11aafa582c
      width: 6
    parents:
    - ROOT_ID
    - GRID_ID
    - ROW-measures
    type: CHART
  CHART-visitors:
    children: []
    id: CHART-visitors
    meta:
      chartId: 5
      height: 39
      sliceName: Ranking by visitors
      uuid: 251bc4cd-97ae-4643-ad4d-84ef14edd8a2
      width: 6
    parents:
    - ROOT_ID
    - GRID_ID
    - ROW-measures
    type: CHART
  DASHBOARD_VERSION_KEY: v2
  GRID_ID:
    children:
    - ROW-rankings
    - ROW-series
    - ROW-measures
    id: GRID_ID
    parents:
    - ROOT_ID
    type: GRID
  HEADER_ID:
    id: HEADER_ID
    meta:
      text: What is on top right now
    type: HEADER
  ROOT_ID:
    children:
    - GRID_ID
    id: ROOT_ID
    type: ROOT
  ROW-rankings:
    children:
    - CHART-overall
    - CHART-slice
    id: ROW-rankings
    meta:
      background: BACKGROUND_TRANSPARENT
    parents:
    - ROOT_ID
    - GRID_ID
    type: ROW
  ROW-series:
    children:
    - CHART-series
    id: ROW-series
    meta:
      background: BACKGROUND_TRANSPARENT
    parents:
    - ROOT_ID
    - GRID_ID
    type: ROW
  ROW-measures:
    children:
    - CHART-revenue
    - CHART-visitors
    id: ROW-measures
    meta:
      background: BACKGROUND_TRANSPARENT
    parents:
    - ROOT_ID
    - GRID_ID
    type: ROW
metadata:
  native_filter_configuration:
  - id: NATIVE_FILTER-stream
    name: Stream
    type: NATIVE_FILTER
    filterType: filter_select
    targets:
    - column:
        name: stream
      datasetUuid: c982f948-10da-41ef-90de-d1c7655a52d2
    controlValues:
      enableEmptyFilter: true
      defaultToFirstItem: false
      multiSelect: false
      searchAllOptions: false
      inverseSelection: false
    adhoc_filters:
    - expressionType: SIMPLE
      clause: WHERE
      subject: rank
      operator: ==
      comparator: '1'
    cascadeParentIds: []
    scope:
      rootPath:
      - ROOT_ID
      excluded: []
    defaultDataMask:
      extraFormData:
        filters:
        - col: stream
          op: IN
          val:
          - demo
      filterState:
        value:
        - demo
        label: demo
      ownState: {}
  - id: NATIVE_FILTER-window_name
    name: Window
    type: NATIVE_FILTER
    filterType: filter_select
    targets:
    - column:
        name: window_name
      datasetUuid: c982f948-10da-41ef-90de-d1c7655a52d2
    controlValues:
      enableEmptyFilter: true
      defaultToFirstItem: false
      multiSelect: false
      searchAllOptions: false
      inverseSelection: false
    adhoc_filters:
    - expressionType: SIMPLE
      clause: WHERE
      subject: rank
      operator: ==
      comparator: '1'
    cascadeParentIds:
    - NATIVE_FILTER-stream
    scope:
      rootPath:
      - ROOT_ID
      excluded:
      - 3
    defaultDataMask:
      extraFormData:
        filters:
        - col: window_name
          op: IN
          val:
          - 5m
      filterState:
        value:
        - 5m
        label: 5m
      ownState: {}
  - id: NATIVE_FILTER-dimension
    name: Dimension
    type: NATIVE_FILTER
    filterType: filter_select
    targets:
    - column:
        name: dimension
      datasetUuid: def22840-b92b-41dd-aea2-9c2b9c5703bc
    controlValues:
      enableEmptyFilter: true
      defaultToFirstItem: false
      multiSelect: false
      searchAllOptions: false
      inverseSelection: false
    adhoc_filters:
    - expressionType: SIMPLE
      clause: WHERE
      subject: rank
      operator: ==
      comparator: '1'
    cascadeParentIds:
    - NATIVE_FILTER-stream
    scope:
      rootPath:
      - ROOT_ID
      excluded:
      - 1
      - 4
      - 5
    defaultDataMask:
      extraFormData:
        filters:
        - col: dimension
          op: IN
          val:
          - country
      filterState:
        value:
        - country
        label: country
      ownState: {}
  - id: NATIVE_FILTER-value
    name: Slice
    type: NATIVE_FILTER
    filterType: filter_select
    targets:
    - column:
        name: value
      datasetUuid: def22840-b92b-41dd-aea2-9c2b9c5703bc
    controlValues:
      enableEmptyFilter: true
      defaultToFirstItem: false
      multiSelect: false
      searchAllOptions: false
      inverseSelection: false
    adhoc_filters:
    - expressionType: SIMPLE
      clause: WHERE
      subject: rank
      operator: ==
      comparator: '1'
    cascadeParentIds:
    - NATIVE_FILTER-stream
    - NATIVE_FILTER-dimension
    scope:
      rootPath:
      - ROOT_ID
      excluded:
      - 1
      - 4
      - 5
    defaultDataMask:
      extraFormData:
        filters:
        - col: value
          op: IN
          val:
          - US
      filterState:
        value:
        - US
        label: US
      ownState: {}
  refresh_frequency: 60
  cross_filters_enabled: false
  default_filters: '{}'
  timed_refresh_immune_slices: []
  expanded_slices: {}
  color_scheme: ''
  label_colors: {}
  shared_label_colors: []
  map_label_colors: {}
  color_scheme_domain: []
version: 1.0.0
