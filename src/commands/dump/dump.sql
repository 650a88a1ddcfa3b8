-- How pg_dump saves and restores the streams.  docs/architecture.md describes it.

CREATE FUNCTION topk_internal.dump_streams()
RETURNS SETOF pg_catalog.text[] AS 'MODULE_PATHNAME', 'topk_dump_streams' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.dump_streams()
	IS 'the records of the streams whose sources the user may read';

CREATE FUNCTION topk_internal.load_record()
RETURNS trigger AS 'MODULE_PATHNAME', 'topk_load_record' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.load_record() IS 'moves a restored record to its private table';

CREATE FUNCTION topk_internal.begin_restore()
RETURNS bigint AS 'MODULE_PATHNAME', 'topk_begin_restore' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.begin_restore() IS 'identifies the restore that this session runs';

ALTER TABLE topk_internal.stream ALTER restore_id SET DEFAULT topk_internal.begin_restore();

CREATE TRIGGER load_record BEFORE INSERT ON topk_internal.dump
FOR EACH ROW EXECUTE FUNCTION topk_internal.load_record();
ALTER TABLE topk_internal.dump ENABLE ALWAYS TRIGGER load_record;

-- pg_dump appends the second argument to its SELECT from the table, which is empty.
SELECT pg_catalog.pg_extension_config_dump('topk_internal.dump',
	'WHERE false UNION ALL SELECT topk_internal.dump_streams()');
GRANT SELECT ON topk_internal.dump TO PUBLIC;
GRANT EXECUTE ON FUNCTION topk_internal.dump_streams() TO PUBLIC;
