-- The functions that manage streams, and the event triggers.

CREATE FUNCTION topk_create(stream text, source regclass, item text, event_time text,
	weight text DEFAULT NULL, filter text DEFAULT NULL, dimensions text[] DEFAULT '{}',
	k integer DEFAULT 100, windows text[] DEFAULT '{5m,1h,1d,all}', time_zone text DEFAULT NULL,
	refresh_every interval DEFAULT '1 second', close_after interval DEFAULT '10 minutes',
	keep_minutes interval DEFAULT '2 days', keep_hours interval DEFAULT '90 days',
	keep_days interval DEFAULT NULL, event_id text DEFAULT NULL,
	dedupe_for interval DEFAULT '1 hour', exact boolean DEFAULT false,
	reconcile_after interval DEFAULT '2 hours', measures text[] DEFAULT '{}',
	on_update text DEFAULT 'apply', on_delete text DEFAULT 'keep',
	max_slices integer DEFAULT 1000000, or_replace boolean DEFAULT false)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_create(text, regclass, text, text, text, text, text[], integer, text[],
	text, interval, interval, interval, interval, interval, text, interval, boolean, interval,
	text[], text, text, integer, boolean)
	IS 'defines a live ranking of the rows inserted into a table';

CREATE FUNCTION topk_alter(stream text, k integer DEFAULT NULL, windows text[] DEFAULT NULL,
	dimensions text[] DEFAULT NULL, filter text DEFAULT NULL,
	refresh_every interval DEFAULT NULL, close_after interval DEFAULT NULL,
	keep_minutes interval DEFAULT NULL, keep_hours interval DEFAULT NULL,
	keep_days interval DEFAULT NULL, dedupe_for interval DEFAULT NULL,
	reconcile_after interval DEFAULT NULL, reset text[] DEFAULT '{}', measures text[] DEFAULT NULL,
	on_update text DEFAULT NULL, on_delete text DEFAULT NULL,
	max_slices integer DEFAULT NULL, source regclass DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_alter(text, integer, text[], text[], text, interval, interval, interval,
	interval, interval, interval, interval, text[], text[],
	text, text, integer, regclass)
	IS 'changes a stream, keeps its history, and restores its trigger';

CREATE FUNCTION topk_drop(stream text, if_exists boolean DEFAULT false)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_drop(text, boolean) IS 'drops a stream and its data';

CREATE FUNCTION topk_reset(stream text)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_reset(text) IS 'discards the counts of a stream, and counts its source again';

CREATE FUNCTION topk_get_definition(stream text)
RETURNS text AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_get_definition(text) IS 'the SQL that defines a stream';

CREATE FUNCTION topk_refresh(stream text, as_of timestamptz DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_refresh(text, timestamptz) IS 'refreshes a stream, in this transaction';

CREATE FUNCTION topk_reconcile(stream text, since timestamptz, until timestamptz,
	trust_source boolean DEFAULT false)
RETURNS SETOF topk_reconciliations AS 'MODULE_PATHNAME' LANGUAGE c ROWS 25;
COMMENT ON FUNCTION topk_reconcile(text, timestamptz, timestamptz, boolean)
	IS 'reconciles closed hours and days with the source';

CREATE FUNCTION topk_backfill(stream text, partition regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_backfill(text, regclass)
	IS 'counts the rows of a partition that has just been attached';

CREATE FUNCTION topk_forget(stream text, item text)
RETURNS void AS 'MODULE_PATHNAME', 'topk_forget_item' LANGUAGE c;
COMMENT ON FUNCTION topk_forget(text, text) IS 'permanently erases an item from a stream';

CREATE FUNCTION topk_forget(stream text, dimension text, value text)
RETURNS void AS 'MODULE_PATHNAME', 'topk_forget_slice' LANGUAGE c;
COMMENT ON FUNCTION topk_forget(text, text, text) IS 'permanently erases a slice from a stream';

CREATE FUNCTION topk_grant(stream text, role text,
	dimension text DEFAULT NULL, value text DEFAULT NULL, setting text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_grant(text, text, text, text, text)
	IS 'lets a role read a stream, or the slices that have a value';

CREATE FUNCTION topk_revoke(stream text, role text,
	dimension text DEFAULT NULL, value text DEFAULT NULL, setting text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_revoke(text, text, text, text, text)
	IS 'revokes a privilege granted by topk_grant()';

CREATE FUNCTION topk_internal.after_ddl()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_after_ddl' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.after_ddl()
	IS 'applies DDL on sources to their streams, and validates sinks';

CREATE FUNCTION topk_internal.before_drop() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'topk_before_drop' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.before_drop()
	IS 'waits for writers before the extension is dropped';

CREATE FUNCTION topk_internal.after_drop()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_after_drop' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.after_drop() IS 'detaches streams from dropped sources';

CREATE FUNCTION topk_internal.before_ddl()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_before_ddl' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.before_ddl()
	IS 'refuses indexes and rules that the private tables cannot support';

CREATE EVENT TRIGGER topk_window_before_ddl ON ddl_command_start
WHEN TAG IN ('CREATE INDEX', 'CREATE RULE', 'CREATE TRIGGER')
EXECUTE FUNCTION topk_internal.before_ddl();
ALTER EVENT TRIGGER topk_window_before_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_ddl
	IS 'refuses indexes and rules that the private tables cannot support';

CREATE EVENT TRIGGER topk_window_after_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE TRIGGER', 'DROP OWNED')
EXECUTE FUNCTION topk_internal.after_ddl();
ALTER EVENT TRIGGER topk_window_after_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_ddl
	IS 'applies DDL on sources to their streams, and validates sinks';

CREATE EVENT TRIGGER topk_window_after_alter_type ON ddl_command_end WHEN TAG IN ('ALTER TYPE')
EXECUTE FUNCTION topk_internal.after_ddl();
ALTER EVENT TRIGGER topk_window_after_alter_type ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_alter_type
	IS 'rebuilds the streams whose stored values a changed type outdates';

CREATE EVENT TRIGGER topk_window_after_drop ON sql_drop
EXECUTE FUNCTION topk_internal.after_drop();
ALTER EVENT TRIGGER topk_window_after_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_drop IS 'detaches streams from dropped sources';

CREATE EVENT TRIGGER topk_window_before_drop ON ddl_command_start WHEN TAG IN ('DROP EXTENSION')
	EXECUTE FUNCTION topk_internal.before_drop();
ALTER EVENT TRIGGER topk_window_before_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_drop
	IS 'waits for writers before the extension is dropped';
