-- Updates topk_window from 1.0.0 to 2.0.0.  The resulting catalog must equal a new installation's.
-- The sections follow the order of the install script.  README.md has the rules for editing it.

\echo Use "ALTER EXTENSION topk_window UPDATE" to load this file. \quit

---- Preparation -----------------------------------------------------------------------------------

/*
 * Lock all private tables, and the sources, which get new triggers.  Writers and
 * workers lock them in different orders, so wait for one table at a time while
 * holding none.  Any other wait ends before it could be reported as a deadlock.
 */
DO $$
DECLARE
	saved_search_path text := pg_catalog.current_setting('search_path');
	saved_lock_timeout text := pg_catalog.current_setting('lock_timeout');
	contended_table regclass := 'topk_internal.stream';
	private_table regclass;
BEGIN
	SET LOCAL search_path = pg_catalog, pg_temp;

	LOOP
		private_table := NULL;
		BEGIN
			EXECUTE format('LOCK TABLE %s', contended_table);
			SET LOCAL lock_timeout = '100ms';
			FOR private_table IN
				SELECT source FROM topk_internal.stream JOIN pg_class ON oid = source
				WHERE kind = 0 AND event_time IS NOT NULL
			LOOP
				EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', private_table);
			END LOOP;
			PERFORM set_config('lock_timeout', saved_lock_timeout, true);
			FOR private_table IN
				SELECT oid FROM pg_class
				WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r'
			LOOP
				EXECUTE format('LOCK TABLE %s NOWAIT', private_table);
			END LOOP;
			EXIT;
		EXCEPTION WHEN lock_not_available THEN
			IF private_table IS NULL THEN
				RAISE;			-- lock_timeout has expired
			END IF;
			contended_table := private_table;
		END;
	END LOOP;

	PERFORM set_config('search_path', saved_search_path, true);
END
$$;

-- These event triggers read the private tables, which are inconsistent until the script ends.
ALTER EVENT TRIGGER topk_window_after_ddl DISABLE;
ALTER EVENT TRIGGER topk_window_after_drop DISABLE;

---- Types and aggregates --------------------------------------------------------------------------

GRANT EXECUTE ON FUNCTION topk_internal.topk_summary_sum(topk_summary, topk_summary),
	topk_internal.cms_sum(cms, cms) TO PUBLIC;

COMMENT ON TYPE topk_summary IS 'the top items of a set of events, with bounds on every count';
COMMENT ON FUNCTION topk_info(topk_summary)
	IS 'the size of a summary, its total, and the upper bound of untracked items';
COMMENT ON FUNCTION cms_estimate(cms, text) IS 'the estimated count of any item';
COMMENT ON FUNCTION cms_estimate(cms, bigint) IS 'the estimated count of any item';
COMMENT ON FUNCTION cms_estimate(cms, uuid) IS 'the estimated count of any item';
COMMENT ON FUNCTION cms_estimate(cms, inet) IS 'the estimated count of any item';
COMMENT ON FUNCTION cms_info(cms)
	IS 'the dimensions of a sketch, its total, and its probabilistic error bound';
COMMENT ON FUNCTION topk_estimate(topk_summary, text)
	IS 'the count of any item, tracked or not, with its bounds';
COMMENT ON FUNCTION topk_estimate(topk_summary, bigint)
	IS 'the count of any item, tracked or not, with its bounds';
COMMENT ON FUNCTION topk_estimate(topk_summary, uuid)
	IS 'the count of any item, tracked or not, with its bounds';
COMMENT ON FUNCTION topk_estimate(topk_summary, inet)
	IS 'the count of any item, tracked or not, with its bounds';

CREATE FUNCTION topk_internal.sketch_step_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 2;
COMMENT ON FUNCTION topk_internal.sketch_step_support(internal)
	IS 'planner support of the transition functions; loads the library for the batch scan';

DO $$
DECLARE
	step pg_catalog.regprocedure;
BEGIN
	FOR step IN
		SELECT oid FROM pg_catalog.pg_proc
		WHERE pronamespace OPERATOR(pg_catalog.=) 'topk_internal'::pg_catalog.regnamespace::pg_catalog.oid
			AND proname OPERATOR(pg_catalog.=) ANY ('{topk_from_step, cms_agg_step}'::pg_catalog.name[])
	LOOP
		EXECUTE pg_catalog.format('ALTER FUNCTION %s SUPPORT topk_internal.sketch_step_support', step);
	END LOOP;
END
$$;

CREATE FUNCTION topk_internal.topk_summary_to_jsonb(topk_summary) RETURNS jsonb
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION topk_internal.topk_summary_to_jsonb(topk_summary)
	IS 'the top items of a summary and its properties, as one JSON document';

CREATE CAST (topk_summary AS jsonb) WITH FUNCTION topk_internal.topk_summary_to_jsonb(topk_summary);
COMMENT ON CAST (topk_summary AS jsonb) IS 'the top items of a summary and its properties';

---- Private tables: columns, indexes and new tables -----------------------------------------------

-- The next synchronization of each node fills this in.
ALTER TABLE topk_internal.node ADD COLUMN origins pg_catalog.bytea;

-- The next refresh of each stream fills these in from its trigger.
ALTER TABLE topk_internal.stream ADD COLUMN item_descriptor pg_catalog.text,
	ADD COLUMN dimension_descriptors pg_catalog.text[];

ALTER TABLE topk_internal.progress ADD COLUMN slice_count bigint, ADD COLUMN sweep_slice bigint,
	ADD COLUMN expiry_cursor bigint, ADD COLUMN retention_held_until bigint,
	ADD COLUMN slices_refused_until bigint;
ALTER TABLE topk_internal.slice ADD COLUMN incomplete_until bigint;

COMMENT ON TABLE topk_internal.progress IS 'the refresh state and statistics of each stream';
COMMENT ON TABLE topk_internal.queue IS 'committed events that no refresh has processed';
COMMENT ON TABLE topk_internal.waiting IS 'events with a future event time';
COMMENT ON TABLE topk_internal.slice
	IS 'the values of dimensions, and when each next needs a refresh';
COMMENT ON TABLE topk_internal.ranking IS 'the materialized ranking of each slice and window';
COMMENT ON TABLE topk_internal.run IS 'sorted runs of exact counts, and the versions of the ledger';
COMMENT ON TABLE topk_internal.unsettled IS 'hours and days with events that are not reconciled';
COMMENT ON TABLE topk_internal.reconciliation IS 'the result of each reconciliation';
COMMENT ON TABLE topk_internal.node IS 'the nodes that each coordinator stream synchronizes from';
COMMENT ON TABLE topk_internal.privilege IS 'grants to read a stream or a slice';

CREATE TABLE topk_internal.invalidation (
	stream bigint,
	kind bigint NOT NULL,
	start bigint NOT NULL,
	id bigint NOT NULL,
	until bigint NOT NULL,
	magnitude bigint NOT NULL,
	logged_at timestamptz NOT NULL,
	CONSTRAINT invalidation_pkey UNIQUE (stream, kind, start, id)
) USING heap;
COMMENT ON TABLE topk_internal.invalidation IS 'ranges whose counts may differ from the source';

ALTER TABLE topk_internal.stream ADD COLUMN trigger_key bigint, ADD COLUMN restore_id bigint;
ALTER TABLE topk_internal.stream ADD COLUMN schema_name pg_catalog.text,
	DROP CONSTRAINT stream_name_key;
ALTER TABLE topk_internal.stream ADD COLUMN max_slices integer;
ALTER TABLE topk_internal.stream ADD COLUMN ignores_updates boolean,
	ADD COLUMN subtracts_deletes boolean;
CREATE INDEX stream_name_key ON topk_internal.stream (name);
UPDATE topk_internal.stream SET schema_name = nspname FROM pg_catalog.pg_class, pg_catalog.pg_namespace
WHERE pg_class.oid OPERATOR(pg_catalog.=) source::pg_catalog.oid
	AND pg_namespace.oid OPERATOR(pg_catalog.=) relnamespace;

-- A regrole whose input accepts a missing role, which a dump of version 1.0.0 may name.
CREATE TYPE topk_internal.grantee;
CREATE FUNCTION topk_internal.grantee_in(pg_catalog.cstring) RETURNS topk_internal.grantee
AS 'MODULE_PATHNAME', 'topk_grantee_in' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 10;
CREATE FUNCTION topk_internal.grantee_out(topk_internal.grantee) RETURNS pg_catalog.cstring
AS 'regroleout' LANGUAGE internal STABLE STRICT PARALLEL RESTRICTED COST 10;
CREATE TYPE topk_internal.grantee (
	INPUT = topk_internal.grantee_in, OUTPUT = topk_internal.grantee_out, LIKE = pg_catalog.regrole);
CREATE CAST (pg_catalog.regrole AS topk_internal.grantee) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (topk_internal.grantee AS pg_catalog.oid) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (pg_catalog.regrole AS topk_internal.grantee) IS 'keeps the OID';
COMMENT ON CAST (topk_internal.grantee AS pg_catalog.oid) IS 'keeps the OID';
COMMENT ON TYPE topk_internal.grantee IS 'a role, which may not exist';
COMMENT ON FUNCTION topk_internal.grantee_in(pg_catalog.cstring) IS 'I/O';
COMMENT ON FUNCTION topk_internal.grantee_out(topk_internal.grantee) IS 'I/O';

ALTER TABLE topk_internal.privilege ALTER role TYPE topk_internal.grantee;

CREATE TABLE topk_internal.awaited_rows (
	stream bigint,
	table_id bigint NOT NULL,
	row_count bigint NOT NULL,
	checksum bigint NOT NULL,
	first_row_checksum bigint NOT NULL,	-- 0: unknown
	CONSTRAINT awaited_rows_pkey UNIQUE (stream, table_id)
) USING heap;
COMMENT ON TABLE topk_internal.awaited_rows
	IS 'source rows that restored history has counted, and that are not loaded yet';

CREATE TABLE topk_internal.dump (record pg_catalog.text[]) USING heap;
COMMENT ON TABLE topk_internal.dump IS 'empty; pg_dump saves and restores the streams through it';

ALTER TABLE topk_internal.stream ADD COLUMN alerts text;
ALTER TABLE topk_internal.stream ADD COLUMN measure_labels pg_catalog.text[],
	ADD COLUMN measures pg_catalog.text[];

CREATE TABLE topk_internal.alert_state (
	stream bigint,
	id bigint NOT NULL,
	alert text NOT NULL,
	slice_key bytea NOT NULL,
	item bytea NOT NULL,
	slice bigint NOT NULL,
	CONSTRAINT alert_state_pkey UNIQUE (stream, slice, id)
) USING heap;
ALTER TABLE topk_internal.alert_state
	ALTER slice_key SET STORAGE EXTERNAL, ALTER item SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.alert_state IS 'the items for which an alert is triggered';

CREATE TABLE topk_internal.alert_event (
	stream bigint,
	id bigint NOT NULL,
	alert text NOT NULL,
	slice_key bytea NOT NULL,
	item bytea NOT NULL,
	is_triggered boolean NOT NULL,
	measure_value text NOT NULL,
	as_of timestamptz NOT NULL,
	CONSTRAINT alert_event_pkey UNIQUE (stream, id)
) USING heap;
ALTER TABLE topk_internal.alert_event
	ALTER slice_key SET STORAGE EXTERNAL, ALTER item SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.alert_event IS 'the changes to the states of alerts';

---- Private tables: what they all share -----------------------------------------------------------

/*
 * Applies to the tables of 1.0.0 and to those created above.  The install
 * script of 1.0.0 followed default_table_access_method, and selected the tables
 * to configure with an operator that the target schema could override.
 */
DO $$
DECLARE
	saved_search_path text := pg_catalog.current_setting('search_path');
	private_table record;
	column_name name;
	storage_parameter text;
	role_name text;
BEGIN
	SET LOCAL search_path = pg_catalog, pg_temp;

	FOR private_table IN
		SELECT c.oid::regclass AS name, c.reltoastrelid, amname, amhandler,
			c.reloptions || ARRAY(SELECT 'toast.' || unnest(t.reloptions)) AS options
		FROM pg_class c JOIN pg_am ON pg_am.oid = c.relam
		LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
		WHERE c.relnamespace = 'topk_internal'::regnamespace AND c.relkind = 'r'
	LOOP
		IF private_table.amname = 'heap' THEN
			NULL;
		ELSIF current_setting('server_version_num')::integer >= 150000 THEN
			EXECUTE format('ALTER TABLE %s SET ACCESS METHOD heap', private_table.name);
		ELSIF private_table.amhandler = 'heap_tableam_handler'::regproc THEN
			-- PostgreSQL 14 has no SET ACCESS METHOD, but these files are in heap format.
			UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
			WHERE oid IN (private_table.name, private_table.reltoastrelid);
			DELETE FROM pg_depend
			WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_am'::regclass
				AND objid IN (private_table.name, private_table.reltoastrelid);
		ELSE
			RAISE feature_not_supported USING
				MESSAGE = format('cannot convert table %s from access method "%s" to heap',
					private_table.name, private_table.amname),
				HINT = 'Dump the database and restore it, or upgrade to PostgreSQL 15 or later.';
		END IF;

		FOR column_name IN
			SELECT attname FROM pg_attribute
			WHERE attrelid = private_table.name AND atttypid = 'bytea'::regtype AND attstorage = 'x'
		LOOP
			EXECUTE format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL',
				private_table.name, column_name);
		END LOOP;

		-- A storage parameter that an administrator has set keeps its value.
		FOREACH storage_parameter IN ARRAY '{
			toast_tuple_target=8160, vacuum_truncate=false, toast.vacuum_truncate=false,
			autovacuum_analyze_threshold=2147483647,
			autovacuum_vacuum_scale_factor=0.05, toast.autovacuum_vacuum_scale_factor=0.05,
			autovacuum_vacuum_cost_delay=0, toast.autovacuum_vacuum_cost_delay=0}'::text[]
		LOOP
			CONTINUE WHEN split_part(storage_parameter, '=', 1) IN (
				SELECT option_name FROM pg_options_to_table(private_table.options));
			EXECUTE format('ALTER TABLE %s SET (%s)', private_table.name, storage_parameter);
		END LOOP;

		-- Revoke what default privileges granted.  A grant to any other role was explicit.
		FOR role_name IN
			SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
			FROM pg_class, aclexplode(relacl)
			WHERE oid = private_table.name AND grantee <> relowner AND grantee IN (
				SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
				WHERE defaclrole = relowner AND defaclobjtype = 'r'
					AND defaclnamespace IN (0, relnamespace))
		LOOP
			EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', private_table.name, role_name);
		END LOOP;

		IF private_table.name <> 'topk_internal.dump'::regclass THEN
			EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', private_table.name);

			-- This undoes pg_extension_config_dump().
			EXECUTE format('ALTER EXTENSION topk_window DROP TABLE %s', private_table.name);
			EXECUTE format('ALTER EXTENSION topk_window ADD TABLE %s', private_table.name);
		END IF;
	END LOOP;

	FOR role_name IN
		SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
		FROM pg_namespace, aclexplode(nspacl)
		WHERE nspname = 'topk_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
	LOOP
		EXECUTE format('REVOKE CREATE ON SCHEMA topk_internal FROM %s CASCADE', role_name);
	END LOOP;

	PERFORM set_config('search_path', saved_search_path, true);
END
$$;

---- Capture ---------------------------------------------------------------------------------------

COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any")
	IS 'records a row that the filter rejected, in the WHEN clause of a stream''s trigger';
COMMENT ON FUNCTION topk_internal.capture_delete(bigint, oid, tid)
	IS 'records a row that moves to another partition, in the WHEN clause of a stream''s trigger';
COMMENT ON ACCESS METHOD topk_sink
	IS 'a table whose streams count its inserts, and that stores no rows';
COMMENT ON FUNCTION topk_ingest(text, anycompatiblearray, timestamptz[], bigint[])
	IS 'adds arrays of events to the stream of a sink, and returns the number of events';

CREATE FUNCTION topk_internal.has_changed(stream bigint, source oid, VARIADIC old_and_new "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_has_changed' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.has_changed(bigint, oid, "any")
	IS 'whether a change concerns a stream, in the WHEN clause of its trigger';

CREATE FUNCTION topk_internal.make_event(stream bigint, source oid, VARIADIC event_values "any")
RETURNS bytea AS 'MODULE_PATHNAME', 'topk_make_event' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.make_event(bigint, oid, "any")
	IS 'encodes the event of a changed row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_update(stream bigint, source oid, old_event bytea,
	new_event bytea)
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture_update' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_update(bigint, oid, bytea, bytea)
	IS 'moves the counts of an updated row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_delete(stream bigint, source oid, old_row tid, old_xmin xid,
	old_event bytea)
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture_deleted_row' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_delete(bigint, oid, tid, xid, bytea)
	IS 'subtracts or records a deleted row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_truncate()
RETURNS trigger AS 'MODULE_PATHNAME', 'topk_capture_truncate' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_truncate()
	IS 'subtracts the rows of a truncated table from a stream';

GRANT EXECUTE ON FUNCTION topk_internal.has_changed(bigint, oid, "any"),
	topk_internal.make_event(bigint, oid, "any"),
	topk_internal.capture_update(bigint, oid, bytea, bytea),
	topk_internal.capture_delete(bigint, oid, tid, xid, bytea),
	topk_internal.capture_truncate() TO PUBLIC;

---- Read functions --------------------------------------------------------------------------------

CREATE FUNCTION topk_query(stream text, window_name text DEFAULT NULL, k integer DEFAULT NULL,
	measure text DEFAULT NULL, filters jsonb DEFAULT NULL,
	since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, time_zone text DEFAULT NULL,
	step interval DEFAULT NULL, half_life interval DEFAULT NULL, threshold numeric DEFAULT NULL,
	items text[] DEFAULT NULL, excluded_items text[] DEFAULT NULL,
	compare_previous boolean DEFAULT false)
RETURNS TABLE (window_start timestamptz, window_end timestamptz, as_of timestamptz,
	rank integer, item text, value numeric, min_value numeric, max_value numeric,
	is_exact boolean, is_rank_certain boolean, share float8, total numeric, confidence float8,
	measures jsonb, measure_bounds jsonb, previous_value numeric, previous_rank integer)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000 ROWS 100;
COMMENT ON FUNCTION topk_query(text, text, integer, text, jsonb, timestamptz, timestamptz, text,
	interval, interval, numeric, text[], text[], boolean)
	IS 'the ranking of any window, period or range, with filters, steps, decay and thresholds';

COMMENT ON FUNCTION topk(text, text, integer, text, text)
	IS 'the materialized ranking of a rolling window';
COMMENT ON FUNCTION topk_between(text, timestamptz, timestamptz, integer, text, text)
	IS 'the ranking of any time range, widened to the retained buckets';
COMMENT ON FUNCTION topk_json(text, text, integer, text, text)
	IS 'the materialized ranking of a rolling window, as one JSON document';

---- Views -----------------------------------------------------------------------------------------

COMMENT ON VIEW topk_rankings IS 'the materialized ranking of each rolling window';
COMMENT ON VIEW topk_rankings_by_slice
	IS 'the materialized ranking of each rolling window, for each slice';
COMMENT ON VIEW topk_ledger IS 'finalized daily counts and their adjustments';
COMMENT ON VIEW topk_reconciliations IS 'the result of each reconciliation';
COMMENT ON VIEW topk_nodes IS 'the nodes that each coordinator stream synchronizes from';
COMMENT ON VIEW topk_internal.export IS 'the summaries that a coordinator reads from this node';

ALTER FOREIGN TABLE topk_internal.rankings ADD COLUMN stream_schema pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.history ADD COLUMN stream_schema pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.exact_counts ADD COLUMN stream_schema pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.ledger ADD COLUMN stream_schema pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.reconciliations ADD COLUMN stream_schema pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.health ADD COLUMN stream_schema pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.health ADD COLUMN measures pg_catalog.text;
ALTER FOREIGN TABLE topk_internal.health ADD COLUMN on_update pg_catalog.text,
	ADD COLUMN on_delete pg_catalog.text, ADD COLUMN max_slices integer;
ALTER FOREIGN TABLE topk_internal.nodes ADD COLUMN stream_schema pg_catalog.text;

CREATE OR REPLACE VIEW topk_rankings AS
SELECT stream, window_name, rank, item, count, min_count, max_count, is_exact, is_rank_certain,
	share, total, window_start, window_end, as_of, stream_schema
FROM topk_internal.rankings WHERE dimension IS NULL;
CREATE OR REPLACE VIEW topk_rankings_by_slice AS
SELECT * FROM topk_internal.rankings WHERE dimension IS NOT NULL;
CREATE OR REPLACE VIEW topk_history AS
SELECT stream, period, rank, item, count, min_count, max_count, is_exact, is_rank_certain, share,
	total, window_start, window_end, as_of, status, version, stream_schema
FROM topk_internal.history WHERE dimension IS NULL;
CREATE OR REPLACE VIEW topk_history_by_slice AS
SELECT * FROM topk_internal.history WHERE dimension IS NOT NULL;
CREATE OR REPLACE VIEW topk_exact_counts AS
SELECT stream, period, window_start, window_end, status, item, count, stream_schema
FROM topk_internal.exact_counts WHERE dimension IS NULL;
CREATE OR REPLACE VIEW topk_exact_counts_by_slice AS
SELECT * FROM topk_internal.exact_counts WHERE dimension IS NOT NULL;
CREATE OR REPLACE VIEW topk_ledger AS SELECT * FROM topk_internal.ledger;
CREATE OR REPLACE VIEW topk_reconciliations AS SELECT * FROM topk_internal.reconciliations;
CREATE OR REPLACE VIEW topk_streams AS SELECT * FROM topk_internal.health;
CREATE OR REPLACE VIEW topk_nodes AS SELECT * FROM topk_internal.nodes;

---- Comments on the columns of views --------------------------------------------------------------

COMMENT ON COLUMN topk_rankings.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_rankings.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_rankings_by_slice.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_rankings_by_slice.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_history.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_history.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_history.version IS 'increases whenever the window''s counts are revised';
COMMENT ON COLUMN topk_history_by_slice.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_history_by_slice.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_history_by_slice.version
	IS 'increases whenever the window''s counts are revised';
COMMENT ON COLUMN topk_ledger.version IS 'increases whenever the window''s counts are revised';
COMMENT ON COLUMN topk_ledger.adjustment
	IS 'the difference from the previous version; adjustments sum to count';
COMMENT ON COLUMN topk_ledger.recorded_at IS 'when this row was added';
COMMENT ON COLUMN topk_reconciliations.streamed_total IS 'the total before the reconciliation';
COMMENT ON COLUMN topk_reconciliations.recounted_at IS 'when the reconciliation ran';
COMMENT ON COLUMN topk_nodes.as_of IS 'the node''s last refresh that has been synchronized';
COMMENT ON COLUMN topk_nodes.bytes IS 'the size of the replica of its summaries';
COMMENT ON COLUMN topk_nodes.last_error IS 'why the last synchronization failed';
COMMENT ON COLUMN topk_streams.event_id IS 'the expression that identifies duplicate events';
COMMENT ON COLUMN topk_streams.k IS 'the maximum length of a ranking';
COMMENT ON COLUMN topk_streams.windows IS 'the materialized rolling windows';
COMMENT ON COLUMN topk_streams.refresh_every
	IS 'the worker''s refresh interval; NULL: only topk_refresh()';
COMMENT ON COLUMN topk_streams.dedupe_for IS 'how long an event id is retained';
COMMENT ON COLUMN topk_streams.reconcile_after
	IS 'the delay before closed windows are reconciled; NULL: never';
COMMENT ON COLUMN topk_streams.state IS 'live when the stream is healthy; otherwise see advice';
COMMENT ON COLUMN topk_streams.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_streams.reconciled_through IS 'windows that end by this time are reconciled';
COMMENT ON COLUMN topk_streams.backlog IS 'committed events that no refresh has processed';
COMMENT ON COLUMN topk_streams.events_future IS 'events with a future event time, not yet counted';
COMMENT ON COLUMN topk_streams.events_duplicate IS 'events discarded for a duplicate id';
COMMENT ON COLUMN topk_streams.rows_backfilled IS 'the number of rows that the backfill has read';
COMMENT ON COLUMN topk_internal.export.request
	IS 'the coordinator''s synchronization position; pass it in a WHERE condition';
COMMENT ON COLUMN topk_internal.export.reply IS 'the changes after that position';

COMMENT ON COLUMN topk_rankings.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_rankings_by_slice.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_history.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_history_by_slice.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_exact_counts.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_exact_counts_by_slice.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_ledger.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_reconciliations.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_streams.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_streams.measures IS 'the aggregates that it ranks by, besides count';
COMMENT ON COLUMN topk_streams.on_update IS 'whether an UPDATE changes the counts';
COMMENT ON COLUMN topk_streams.on_delete IS 'whether a DELETE changes the counts';
COMMENT ON COLUMN topk_streams.max_slices IS 'the maximum number of slices';
COMMENT ON COLUMN topk_nodes.stream_schema IS 'the schema of the stream';

---- Statistics ------------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.get_stream_statistics()
RETURNS TABLE (stream text, state text, lag float8, backlog bigint, last_event timestamptz,
	events bigint, events_late bigint, events_future bigint, events_skipped bigint,
	events_duplicate bigint, bytes bigint, slice_count bigint, refresh_count bigint,
	total_refresh_time float8, last_error_code text, stream_schema text)
AS 'MODULE_PATHNAME', 'topk_get_stream_statistics'
LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 10;
COMMENT ON FUNCTION topk_internal.get_stream_statistics() IS 'the rows of topk_stat_streams';
GRANT EXECUTE ON FUNCTION topk_internal.get_stream_statistics() TO PUBLIC;

CREATE VIEW topk_stat_streams AS SELECT * FROM topk_internal.get_stream_statistics();
COMMENT ON VIEW topk_stat_streams IS 'the health and counters of each stream, for pg_monitor';
GRANT SELECT ON topk_stat_streams TO PUBLIC;

COMMENT ON COLUMN topk_stat_streams.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_stat_streams.state IS 'live when the stream is healthy';
COMMENT ON COLUMN topk_stat_streams.lag IS 'the age of as_of, in seconds';
COMMENT ON COLUMN topk_stat_streams.backlog IS 'committed events that no refresh has processed';
COMMENT ON COLUMN topk_stat_streams.last_event IS 'the time of the latest counted event';
COMMENT ON COLUMN topk_stat_streams.events IS 'events that were counted';
COMMENT ON COLUMN topk_stat_streams.events_late IS 'events that arrived behind the watermark';
COMMENT ON COLUMN topk_stat_streams.events_future IS 'events whose time has not come';
COMMENT ON COLUMN topk_stat_streams.events_skipped IS 'rows that could not be counted';
COMMENT ON COLUMN topk_stat_streams.events_duplicate IS 'events discarded for a duplicate id';
COMMENT ON COLUMN topk_stat_streams.bytes IS 'the size of its live data';
COMMENT ON COLUMN topk_stat_streams.slice_count IS 'the number of dimension values';
COMMENT ON COLUMN topk_stat_streams.refresh_count IS 'refreshes that were stored';
COMMENT ON COLUMN topk_stat_streams.total_refresh_time IS 'milliseconds of refreshes since startup';
COMMENT ON COLUMN topk_stat_streams.last_error_code IS 'the SQLSTATE of the current error';
COMMENT ON COLUMN topk_stat_streams.stream_schema IS 'the schema of the stream';

---- Measures --------------------------------------------------------------------------------------

CREATE FOREIGN TABLE topk_internal.measure_rankings (
	stream pg_catalog.text, dimension pg_catalog.text, value pg_catalog.text, measure pg_catalog.text, window_name pg_catalog.text,
	rank integer, item pg_catalog.text, measure_value numeric, min_value numeric, max_value numeric,
	is_exact boolean, is_rank_certain boolean, share pg_catalog.float8, total numeric,
	window_start pg_catalog.timestamptz, window_end pg_catalog.timestamptz, as_of pg_catalog.timestamptz,
	stream_schema pg_catalog.text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.measure_rankings IS 'the rows of topk_measure_rankings';

CREATE VIEW topk_measure_rankings AS
SELECT stream, window_name, measure, rank, item, measure_value, min_value, max_value, is_exact,
	is_rank_certain, share, total, window_start, window_end, as_of, stream_schema
FROM topk_internal.measure_rankings WHERE dimension IS NULL;
COMMENT ON VIEW topk_measure_rankings IS 'the ranking of each window by each measure';

CREATE VIEW topk_measure_rankings_by_slice AS
SELECT stream, dimension, value, window_name, measure, rank, item, measure_value, min_value,
	max_value, is_exact, is_rank_certain, share, total, window_start, window_end, as_of,
	stream_schema
FROM topk_internal.measure_rankings WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_measure_rankings_by_slice
	IS 'the ranking of each window by each measure, for each slice';

CREATE FOREIGN TABLE topk_internal.measure_exact_counts (
	stream pg_catalog.text, dimension pg_catalog.text, value pg_catalog.text, measure pg_catalog.text, period pg_catalog.text,
	window_start pg_catalog.timestamptz, window_end pg_catalog.timestamptz, status pg_catalog.text, item pg_catalog.text, measure_value numeric,
	stream_schema pg_catalog.text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.measure_exact_counts
	IS 'the rows of topk_measure_exact_counts';

CREATE VIEW topk_measure_exact_counts AS
SELECT stream, measure, period, window_start, window_end, status, item, measure_value, stream_schema
FROM topk_internal.measure_exact_counts WHERE dimension IS NULL;
COMMENT ON VIEW topk_measure_exact_counts IS 'every item''s sums per minute, hour and day';

CREATE VIEW topk_measure_exact_counts_by_slice AS
SELECT * FROM topk_internal.measure_exact_counts WHERE dimension IS NOT NULL;
COMMENT ON VIEW topk_measure_exact_counts_by_slice
	IS 'every item''s sums per minute, hour and day, for each slice';

CREATE FOREIGN TABLE topk_internal.measure_ledger (
	stream pg_catalog.text, measure pg_catalog.text, day pg_catalog.timestamptz, item pg_catalog.text, version integer,
	measure_value numeric, adjustment numeric, recorded_at pg_catalog.timestamptz,
	stream_schema pg_catalog.text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.measure_ledger IS 'the rows of topk_measure_ledger';

CREATE VIEW topk_measure_ledger AS SELECT * FROM topk_internal.measure_ledger;
COMMENT ON VIEW topk_measure_ledger IS 'finalized daily sums and their adjustments';

GRANT SELECT ON topk_measure_rankings, topk_measure_rankings_by_slice, topk_measure_exact_counts,
	topk_measure_exact_counts_by_slice, topk_measure_ledger TO PUBLIC;

COMMENT ON COLUMN topk_measure_rankings.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_rankings.window_name IS 'windows overlap, so choose one';
COMMENT ON COLUMN topk_measure_rankings.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_rankings.rank IS '1 for the greatest value';
COMMENT ON COLUMN topk_measure_rankings.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_rankings.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_rankings.min_value IS 'the lower bound of the true value';
COMMENT ON COLUMN topk_measure_rankings.max_value IS 'the upper bound of the true value';
COMMENT ON COLUMN topk_measure_rankings.is_exact IS 'whether the bounds are equal';
COMMENT ON COLUMN topk_measure_rankings.is_rank_certain
	IS 'whether no item ranked lower can have a greater true value';
COMMENT ON COLUMN topk_measure_rankings.share IS 'measure_value divided by total';
COMMENT ON COLUMN topk_measure_rankings.total IS 'the measure over all items';
COMMENT ON COLUMN topk_measure_rankings.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_rankings.window_end IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_rankings.as_of IS 'the time of the last refresh';
COMMENT ON COLUMN topk_measure_rankings.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_rankings_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_rankings_by_slice.dimension
	IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_measure_rankings_by_slice.value IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_measure_rankings_by_slice.window_name IS 'windows overlap, so choose one';
COMMENT ON COLUMN topk_measure_rankings_by_slice.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_rankings_by_slice.rank IS '1 for the greatest value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_rankings_by_slice.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_rankings_by_slice.min_value IS 'the lower bound of the true value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.max_value IS 'the upper bound of the true value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.is_exact IS 'whether the bounds are equal';
COMMENT ON COLUMN topk_measure_rankings_by_slice.is_rank_certain
	IS 'whether no item ranked lower can have a greater true value';
COMMENT ON COLUMN topk_measure_rankings_by_slice.share IS 'measure_value divided by total';
COMMENT ON COLUMN topk_measure_rankings_by_slice.total IS 'the measure over all items';
COMMENT ON COLUMN topk_measure_rankings_by_slice.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_rankings_by_slice.window_end IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_rankings_by_slice.as_of IS 'the time of the last refresh';
COMMENT ON COLUMN topk_measure_rankings_by_slice.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_exact_counts.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_exact_counts.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_exact_counts.period IS 'minute, hour or day; choose one';
COMMENT ON COLUMN topk_measure_exact_counts.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_exact_counts.window_end IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_exact_counts.status IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_measure_exact_counts.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_exact_counts.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_exact_counts.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_exact_counts_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.dimension
	IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.value
	IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.period IS 'minute, hour or day; choose one';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.window_start IS 'where the range begins';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.window_end
	IS 'where the range ends, exclusive';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.status
	IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_exact_counts_by_slice.stream_schema IS 'the schema of the stream';

COMMENT ON COLUMN topk_measure_ledger.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_measure_ledger.measure IS 'count, or a declared measure';
COMMENT ON COLUMN topk_measure_ledger.day IS 'the start of the day';
COMMENT ON COLUMN topk_measure_ledger.item IS 'what is measured';
COMMENT ON COLUMN topk_measure_ledger.version IS '1, and then one more for each adjustment';
COMMENT ON COLUMN topk_measure_ledger.measure_value IS 'the value of the measure';
COMMENT ON COLUMN topk_measure_ledger.adjustment IS 'the change from the previous version';
COMMENT ON COLUMN topk_measure_ledger.recorded_at IS 'when this version was recorded';
COMMENT ON COLUMN topk_measure_ledger.stream_schema IS 'the schema of the stream';

---- Commands and event triggers -------------------------------------------------------------------

-- A function that gains arguments moves to topk_internal, until "Replaced functions" drops it.
ALTER FUNCTION topk_create(text, regclass, text, text, text, text, text[], integer, text[], text,
	interval, interval, interval, interval, interval, text, interval, boolean, interval)
	SET SCHEMA topk_internal;
ALTER FUNCTION topk_alter(text, integer, text[], text[], text, interval, interval, interval,
	interval, interval, interval, interval, text[]) SET SCHEMA topk_internal;
ALTER FUNCTION topk_drop(text) SET SCHEMA topk_internal;
ALTER FUNCTION topk_grant(text, text, text, text) SET SCHEMA topk_internal;
ALTER FUNCTION topk_revoke(text, text, text, text) SET SCHEMA topk_internal;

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

COMMENT ON FUNCTION topk_refresh(text, timestamptz) IS 'refreshes a stream, in this transaction';
COMMENT ON FUNCTION topk_reconcile(text, timestamptz, timestamptz, boolean)
	IS 'reconciles closed hours and days with the source';
COMMENT ON FUNCTION topk_forget(text, text) IS 'permanently erases an item from a stream';
COMMENT ON FUNCTION topk_forget(text, text, text) IS 'permanently erases a slice from a stream';
COMMENT ON FUNCTION topk_internal.after_ddl()
	IS 'applies DDL on sources to their streams, and validates sinks';
COMMENT ON FUNCTION topk_internal.before_drop()
	IS 'waits for writers before the extension is dropped';
COMMENT ON EVENT TRIGGER topk_window_after_ddl
	IS 'applies DDL on sources to their streams, and validates sinks';
COMMENT ON EVENT TRIGGER topk_window_before_drop
	IS 'waits for writers before the extension is dropped';
COMMENT ON FUNCTION topk_retire(text, text, boolean)
	IS 'permanently stops synchronizing a node of a stream';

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

---- Alerts ----------------------------------------------------------------------------------------

CREATE FUNCTION topk_create_alert(alert text, stream text, window_name text,
	threshold numeric DEFAULT NULL, max_rank integer DEFAULT NULL, measure text DEFAULT 'count',
	dimension text DEFAULT NULL, channel text DEFAULT 'topk_alerts',
	or_replace boolean DEFAULT false)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_create_alert(text, text, text, numeric, integer, text, text, text, boolean)
	IS 'records when an item reaches a threshold or a rank, and notifies listeners';

CREATE FUNCTION topk_drop_alert(alert text, if_exists boolean DEFAULT false)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_drop_alert(text, boolean) IS 'drops an alert and its events';

CREATE FOREIGN TABLE topk_internal.alerts (
	stream text, alert text, window_name text, threshold numeric, max_rank integer,
	measure text, dimension text, channel text, stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.alerts IS 'the rows of topk_alerts';

CREATE VIEW topk_alerts AS
SELECT alert, stream, window_name, threshold, max_rank, measure, dimension, channel, stream_schema
FROM topk_internal.alerts;
COMMENT ON VIEW topk_alerts IS 'the rule of each alert';
COMMENT ON COLUMN topk_alerts.alert IS 'the name of the alert';
COMMENT ON COLUMN topk_alerts.stream IS 'the name of its stream';
COMMENT ON COLUMN topk_alerts.stream_schema IS 'the schema of the stream and the alert';
COMMENT ON COLUMN topk_alerts.window_name IS 'the window that it watches';
COMMENT ON COLUMN topk_alerts.threshold IS 'the value at which an item triggers';
COMMENT ON COLUMN topk_alerts.max_rank IS 'the rank at which an item triggers';
COMMENT ON COLUMN topk_alerts.measure IS 'the measure that it compares';
COMMENT ON COLUMN topk_alerts.dimension IS 'the dimension whose slices it watches';
COMMENT ON COLUMN topk_alerts.channel IS 'the channel that it notifies';
GRANT SELECT ON topk_alerts TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.alert_events (
	stream text, id bigint, alert text, dimension text, value text, item text, event text,
	measure_value numeric, as_of timestamptz, stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.alert_events IS 'the rows of topk_alert_events';

CREATE VIEW topk_alert_events AS
SELECT id, alert, stream, dimension, value, item, event, measure_value, as_of, stream_schema
FROM topk_internal.alert_events;
COMMENT ON VIEW topk_alert_events IS 'each time that an item triggered or resolved an alert';
COMMENT ON COLUMN topk_alert_events.alert IS 'the name of the alert';
COMMENT ON COLUMN topk_alert_events.stream IS 'the name of its stream';
COMMENT ON COLUMN topk_alert_events.stream_schema IS 'the schema of the stream and the alert';
COMMENT ON COLUMN topk_alert_events.id IS 'increases in commit order';
COMMENT ON COLUMN topk_alert_events.dimension IS 'the dimension of the slice, or NULL';
COMMENT ON COLUMN topk_alert_events.value IS 'the value of the slice, or NULL';
COMMENT ON COLUMN topk_alert_events.item IS 'the item whose state changed';
COMMENT ON COLUMN topk_alert_events.event IS 'triggered or resolved';
COMMENT ON COLUMN topk_alert_events.measure_value IS 'the value of the item at as_of';
COMMENT ON COLUMN topk_alert_events.as_of IS 'the time of the refresh';
GRANT SELECT ON topk_alert_events TO PUBLIC;

---- Replaced functions ----------------------------------------------------------------------------

/*
 * Give each new declaration the owner and the privileges of the one that it replaces, and drop
 * that.  The catalogs are updated directly: a GRANT here would be recorded as an initial privilege
 * of the extension, which pg_dump omits, and could not keep the grantor.
 */
DO $$
DECLARE
	saved_search_path text := pg_catalog.current_setting('search_path');
	pair record;
BEGIN
	SET LOCAL search_path = pg_catalog, pg_temp;

	FOR pair IN
		SELECT released.oid AS old_id, replacement.oid AS new_id, released.proowner, released.proacl
		FROM pg_proc released JOIN pg_proc replacement USING (proname, prosrc, probin), pg_extension
		WHERE extname = 'topk_window' AND replacement.pronamespace = extnamespace
			AND released.pronamespace = 'topk_internal'::regnamespace
			AND released.pronargs < replacement.pronargs
	LOOP
		UPDATE pg_proc SET proowner = pair.proowner, proacl = pair.proacl WHERE oid = pair.new_id;

		-- Exchange the dependencies on roles, and the initial privileges.
		UPDATE pg_shdepend SET objid = CASE objid WHEN pair.old_id THEN pair.new_id ELSE pair.old_id END
		WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND classid = 'pg_proc'::regclass AND objid IN (pair.old_id, pair.new_id);
		DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = pair.new_id;
		UPDATE pg_init_privs SET objoid = pair.new_id
		WHERE classoid = 'pg_proc'::regclass AND objoid = pair.old_id;

		EXECUTE format('DROP FUNCTION %s', pair.old_id::regprocedure);
	END LOOP;

	PERFORM set_config('search_path', saved_search_path, true);
END
$$;

---- Dumps -----------------------------------------------------------------------------------------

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

CREATE FUNCTION topk_internal.upgrade_triggers()
RETURNS void AS 'MODULE_PATHNAME', 'topk_upgrade_triggers' LANGUAGE c;
SELECT topk_internal.upgrade_triggers();
DROP FUNCTION topk_internal.upgrade_triggers();

---- Private tables: keys --------------------------------------------------------------------------

/*
 * pg_repack skips a table with no primary key; see src/storage/tables.sql.  This comes
 * last: under a FOR ALL TABLES publication, UPDATE and DELETE need the primary keys.
 */
ALTER TABLE topk_internal.stream DROP CONSTRAINT stream_pkey, ALTER id DROP NOT NULL,
	ALTER name DROP NOT NULL, ADD CONSTRAINT stream_pkey UNIQUE (id);
ALTER TABLE topk_internal.progress DROP CONSTRAINT progress_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT progress_pkey UNIQUE (stream);
ALTER TABLE topk_internal.queue DROP CONSTRAINT queue_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT queue_pkey UNIQUE (stream, xid, id);
ALTER TABLE topk_internal.waiting DROP CONSTRAINT waiting_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT waiting_pkey UNIQUE (stream, due, id);
ALTER TABLE topk_internal.slice DROP CONSTRAINT slice_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT slice_pkey UNIQUE (stream, id);
ALTER TABLE topk_internal.bucket DROP CONSTRAINT bucket_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT bucket_pkey UNIQUE (stream, slice, level, start, id);
ALTER TABLE topk_internal.ranking DROP CONSTRAINT ranking_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT ranking_pkey UNIQUE (stream, slice, window_length);
ALTER TABLE topk_internal.tombstone DROP CONSTRAINT tombstone_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT tombstone_pkey UNIQUE (stream, id);
ALTER TABLE topk_internal.seen_ids DROP CONSTRAINT seen_ids_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT seen_ids_pkey UNIQUE (stream, last_id);
ALTER TABLE topk_internal.run DROP CONSTRAINT run_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT run_pkey UNIQUE (stream, slice, level, state, start, id);
ALTER TABLE topk_internal.run_block DROP CONSTRAINT run_block_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT run_block_pkey UNIQUE (stream, run, last_hash);
ALTER TABLE topk_internal.unsettled DROP CONSTRAINT unsettled_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT unsettled_pkey UNIQUE (stream, level, start);
ALTER TABLE topk_internal.reconciliation DROP CONSTRAINT reconciliation_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT reconciliation_pkey UNIQUE (stream, level, start, recounted_at);
ALTER TABLE topk_internal.node DROP CONSTRAINT node_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT node_pkey UNIQUE (stream, id);
ALTER TABLE topk_internal.privilege DROP CONSTRAINT privilege_pkey, ALTER stream DROP NOT NULL,
	ADD CONSTRAINT privilege_pkey UNIQUE (stream, slice_hash, id);

---- Completion ------------------------------------------------------------------------------------

CREATE FUNCTION topk_internal.follow_renames()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_follow_renames' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.follow_renames()
	IS 'stores the current names of the schemas and objects that streams use';

CREATE EVENT TRIGGER topk_window_after_rename ON ddl_command_end
WHEN TAG IN ('ALTER COLLATION', 'ALTER DOMAIN', 'ALTER EXTENSION', 'ALTER FUNCTION',
	'ALTER OPERATOR', 'ALTER ROUTINE', 'ALTER SCHEMA', 'ALTER TABLE',
	'ALTER TEXT SEARCH CONFIGURATION', 'ALTER TEXT SEARCH DICTIONARY', 'ALTER TYPE')
EXECUTE FUNCTION topk_internal.follow_renames();
ALTER EVENT TRIGGER topk_window_after_rename ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_rename IS 'follows renames of what streams use';

CREATE EVENT TRIGGER topk_window_before_drop_trigger ON ddl_command_start
WHEN TAG IN ('DROP TRIGGER')
EXECUTE FUNCTION topk_internal.follow_renames();
ALTER EVENT TRIGGER topk_window_before_drop_trigger ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_drop_trigger
	IS 'stores the expressions of a stream before its trigger is dropped';

CREATE FUNCTION topk_internal.extend_signatures()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_extend_signatures' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.extend_signatures()
	IS 'resolves the released signatures of functions that have gained arguments';

CREATE EVENT TRIGGER topk_window_before_grant ON ddl_command_start WHEN TAG IN ('GRANT', 'REVOKE')
EXECUTE FUNCTION topk_internal.extend_signatures();
ALTER EVENT TRIGGER topk_window_before_grant ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_grant
	IS 'lets the dump of an earlier version restore its privileges on functions';

ALTER EVENT TRIGGER topk_window_after_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER topk_window_after_drop ENABLE ALWAYS;

CREATE EVENT TRIGGER topk_window_after_alter_type ON ddl_command_end WHEN TAG IN ('ALTER TYPE')
EXECUTE FUNCTION topk_internal.after_ddl();
ALTER EVENT TRIGGER topk_window_after_alter_type ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_alter_type
	IS 'rebuilds the streams whose stored values a changed type outdates';
