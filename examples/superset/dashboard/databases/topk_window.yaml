database_name: topk_window
sqlalchemy_uri: postgresql+psycopg2://superset:XXXXXXXXXX@localhost:5432/demo
expose_in_sqllab: true
allow_run_async: false
allow_ctas: false
allow_cvas: false
allow_dml: false
allow_file_upload: false
extra:
  metadata_params: {}
  engine_params: {}
  metadata_cache_timeout: {}
  schemas_allowed_for_file_upload: []
uuid: 7488531b-886e-440a-ba4b-0ad64d19ca37
version: 1.0.0
