/*
 * The private tables, which hold all state of streams.
 *
 * A bigint time counts seconds from 2000-01-01 UTC.  Every key starts with the
 * stream id.
 *
 * The C code reads and writes heap tuples, so every table is declared USING
 * heap.  Each bytea column is STORAGE EXTERNAL: its encoding is compact
 * already.  pg_dump saves every table's rows through topk_internal.dump, so a
 * column may hold an OID only as regclass, regtype or topk_internal.grantee.
 *
 * No table has a primary key: each unique key has a nullable first column, though
 * it never holds NULL.  Tools that rewrite tables online, such as pg_repack, then
 * skip them.  Those need a trigger, which our writes do not fire, and their table
 * swap hides rows from older snapshots.  private_tables.c lists each table's column types.
 */

CREATE TABLE topk_internal.stream (
	id bigint CONSTRAINT stream_pkey UNIQUE,
	name name,					-- unique within a schema; see stream_names.c
	source regclass,			-- NULL once the table is dropped
	encoding name NOT NULL,		-- of the items in the bytea columns
	item_type regtype NOT NULL,	-- the item type of topk_summary_of()
	item text,
	event_time text,
	weight text,
	filter text,
	event_id text,
	dimension_names text[] NOT NULL,
	dimensions text[] NOT NULL,
	k integer NOT NULL,
	windows text[] NOT NULL,
	window_lengths bigint[] NOT NULL,
	time_zone text NOT NULL,
	exact boolean NOT NULL,
	refresh_every interval,
	close_after interval,
	keep_minutes interval,
	keep_hours interval,
	keep_days interval,
	dedupe_for interval,
	reconcile_after interval,
	kind integer NOT NULL,		-- whether it counts rows or merges the streams of nodes
	item_descriptor text,		-- the types, as in type_descriptor.c; NULL in a row from 1.0.0
	dimension_descriptors text[],
	trigger_key bigint,			-- by which its triggers name it; NULL: its id
	restore_id bigint,			-- of the session that loaded it from a dump
	schema_name text,			-- applies once it has no source
	max_slices integer,			-- NULL: the default
	ignores_updates boolean,	-- on_update; NULL is false
	subtracts_deletes boolean,	-- on_delete; NULL is false
	alerts text,					-- see alert_rules.c
	measure_labels text[],		-- as in measures.c; NULL if it has no measures
	measures text[]
) USING heap;
CREATE INDEX stream_name_key ON topk_internal.stream (name);
COMMENT ON TABLE topk_internal.stream IS 'the definition of each stream';

CREATE TABLE topk_internal.progress (
	stream bigint CONSTRAINT progress_pkey UNIQUE,
	as_of timestamptz NOT NULL,
	first_event timestamptz NOT NULL,
	last_event timestamptz NOT NULL,
	resumed_at timestamptz NOT NULL,
	edge bigint NOT NULL,
	pass bigint NOT NULL,
	step bigint NOT NULL,
	unfinished bigint NOT NULL,
	backfilling bigint NOT NULL,
	watermark bigint NOT NULL,
	redefined_at bigint NOT NULL,
	scanned_at bigint NOT NULL,
	rewritten_in bigint NOT NULL,
	rewritten_from bigint NOT NULL,
	rewritten_before bigint NOT NULL,
	events bigint NOT NULL,
	events_late bigint NOT NULL,
	events_skipped bigint NOT NULL,
	events_duplicate bigint NOT NULL,
	bytes bigint NOT NULL,
	seconds_from bigint NOT NULL,
	minutes_from bigint NOT NULL,
	quarters_from bigint NOT NULL,
	hours_from bigint NOT NULL,
	days_from bigint NOT NULL,
	pass_error text,
	chore_error text,
	slice_count bigint,			-- these are NULL in a row from 1.0.0
	sweep_slice bigint,
	expiry_cursor bigint,
	retention_held_until bigint,
	slices_refused_until bigint
) USING heap WITH (fillfactor = 20);
COMMENT ON TABLE topk_internal.progress IS 'the refresh state and statistics of each stream';

CREATE TABLE topk_internal.queue (
	stream bigint,
	xid bigint NOT NULL,
	id bigint NOT NULL,
	events bigint NOT NULL,
	chunk bytea NOT NULL,
	CONSTRAINT queue_pkey UNIQUE (stream, xid, id)
) USING heap;
ALTER TABLE topk_internal.queue ALTER chunk SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.queue IS 'committed events that no refresh has processed';

CREATE TABLE topk_internal.waiting (
	stream bigint,
	due bigint NOT NULL,
	id bigint NOT NULL,
	events bigint NOT NULL,
	chunk bytea NOT NULL,
	CONSTRAINT waiting_pkey UNIQUE (stream, due, id)
) USING heap;
ALTER TABLE topk_internal.waiting ALTER chunk SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.waiting IS 'events with a future event time';

CREATE TABLE topk_internal.slice (
	stream bigint,
	id bigint NOT NULL,
	due bigint NOT NULL,
	sealed bigint NOT NULL,
	trimmed bigint NOT NULL,
	newest bigint NOT NULL,
	events bigint NOT NULL,
	key bytea NOT NULL,
	incomplete_until bigint,	-- NULL unless max_slices may have refused its earlier events
	CONSTRAINT slice_pkey UNIQUE (stream, id)
) USING heap WITH (fillfactor = 50);
CREATE INDEX slice_due ON topk_internal.slice (stream, due);
ALTER TABLE topk_internal.slice ALTER key SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.slice
	IS 'the values of dimensions, and when each next needs a refresh';

CREATE TABLE topk_internal.bucket (
	stream bigint,
	slice bigint NOT NULL,
	level bigint NOT NULL,
	start bigint NOT NULL,
	id bigint NOT NULL,
	pass bigint NOT NULL,
	source_rows bigint NOT NULL,
	revisions bigint NOT NULL,
	summary bytea NOT NULL,
	CONSTRAINT bucket_pkey UNIQUE (stream, slice, level, start, id)
) USING heap;
CREATE INDEX bucket_time ON topk_internal.bucket (stream, level, start);
CREATE INDEX bucket_pass ON topk_internal.bucket (stream, pass, slice, level, start);
ALTER TABLE topk_internal.bucket ALTER summary SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.bucket IS 'summaries by time; a bucket is the sum of its rows';

CREATE TABLE topk_internal.ranking (
	stream bigint,
	slice bigint NOT NULL,
	window_length bigint NOT NULL,
	total bigint NOT NULL,
	head bytea NOT NULL,
	tail bytea NOT NULL,
	CONSTRAINT ranking_pkey UNIQUE (stream, slice, window_length)
) USING heap WITH (fillfactor = 50);
ALTER TABLE topk_internal.ranking ALTER head SET STORAGE EXTERNAL, ALTER tail SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.ranking IS 'the materialized ranking of each slice and window';

CREATE TABLE topk_internal.tombstone (
	stream bigint,
	id bigint NOT NULL,
	hint bigint NOT NULL,
	digest bytea NOT NULL,
	CONSTRAINT tombstone_pkey UNIQUE (stream, id)
) USING heap;
ALTER TABLE topk_internal.tombstone ALTER digest SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.tombstone IS 'hashes of forgotten items and slices';

CREATE TABLE topk_internal.seen_ids (
	stream bigint,
	last_id bytea NOT NULL,
	expires bigint NOT NULL,
	ids bytea NOT NULL,
	CONSTRAINT seen_ids_pkey UNIQUE (stream, last_id)
) USING heap WITH (fillfactor = 85);
CREATE INDEX seen_ids_expiry ON topk_internal.seen_ids (stream, expires);
ALTER TABLE topk_internal.seen_ids ALTER last_id SET STORAGE EXTERNAL,
	ALTER ids SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.seen_ids IS 'recent event ids, in sorted blocks';

CREATE TABLE topk_internal.run (
	stream bigint,
	slice bigint NOT NULL,
	level bigint NOT NULL,
	state bigint NOT NULL,
	start bigint NOT NULL,
	id bigint NOT NULL,
	pass bigint NOT NULL,
	written_at timestamptz NOT NULL,
	CONSTRAINT run_pkey UNIQUE (stream, slice, level, state, start, id)
) USING heap;
CREATE INDEX run_time ON topk_internal.run (stream, level, state, start);
COMMENT ON TABLE topk_internal.run IS 'sorted runs of exact counts, and the versions of the ledger';

CREATE TABLE topk_internal.run_block (
	stream bigint,
	run bigint NOT NULL,
	last_hash bigint NOT NULL,
	counts bytea NOT NULL,
	CONSTRAINT run_block_pkey UNIQUE (stream, run, last_hash)
) USING heap;
ALTER TABLE topk_internal.run_block ALTER counts SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.run_block
	IS 'the counts of each run, ordered by the hash of the item';

CREATE TABLE topk_internal.unsettled (
	stream bigint,
	level bigint NOT NULL,
	start bigint NOT NULL,
	mismatch bigint NOT NULL,
	CONSTRAINT unsettled_pkey UNIQUE (stream, level, start)
) USING heap;
COMMENT ON TABLE topk_internal.unsettled IS 'hours and days with events that are not reconciled';

CREATE TABLE topk_internal.reconciliation (
	stream bigint,
	level bigint NOT NULL,
	start bigint NOT NULL,
	recounted_at timestamptz NOT NULL,
	pass bigint NOT NULL,
	outcome bigint NOT NULL,
	streamed_total bigint NOT NULL,
	recounted_total bigint NOT NULL,
	items_differed bigint NOT NULL,
	rows_inserted bigint NOT NULL,
	rows_found bigint NOT NULL,
	CONSTRAINT reconciliation_pkey UNIQUE (stream, level, start, recounted_at)
) USING heap;
COMMENT ON TABLE topk_internal.reconciliation IS 'the result of each reconciliation';

CREATE TABLE topk_internal.node (
	stream bigint,
	id bigint NOT NULL,			-- the stream id of the node's replica
	citus_group bigint NOT NULL,
	port bigint NOT NULL,
	is_retired bigint NOT NULL,
	left_at timestamptz NOT NULL,
	gathered_at timestamptz NOT NULL,
	lineage bigint NOT NULL,
	incarnation bigint NOT NULL,
	pass bigint NOT NULL,
	summed bigint NOT NULL,
	settled bigint NOT NULL,
	bytes_received bigint NOT NULL,
	host bytea NOT NULL,
	definition bytea NOT NULL,
	origins bytea,				-- the streams and id scopes in its sum; NULL in a row from 1.0.0
	CONSTRAINT node_pkey UNIQUE (stream, id)
) USING heap WITH (fillfactor = 20);
ALTER TABLE topk_internal.node ALTER host SET STORAGE EXTERNAL,
	ALTER definition SET STORAGE EXTERNAL, ALTER origins SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.node IS 'the nodes that each coordinator stream synchronizes from';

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

CREATE TABLE topk_internal.privilege (
	stream bigint,
	slice_hash bigint NOT NULL,
	id bigint NOT NULL,
	role topk_internal.grantee,	-- NULL: PUBLIC
	manages boolean NOT NULL,	-- the role owns the stream, which has no source
	slice_key bytea NOT NULL,
	CONSTRAINT privilege_pkey UNIQUE (stream, slice_hash, id)
) USING heap;
ALTER TABLE topk_internal.privilege ALTER slice_key SET STORAGE EXTERNAL;
COMMENT ON TABLE topk_internal.privilege IS 'grants to read a stream or a slice';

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

/*
 * What all private tables share.  The block runs with search_path set to
 * pg_catalog, because another role may create operators in the target schema.
 */
DO $$
DECLARE
	saved_search_path text := pg_catalog.current_setting('search_path');
	private_table regclass;
	role_name text;
BEGIN
	SET LOCAL search_path = pg_catalog, pg_temp;

	FOR private_table IN
		SELECT oid FROM pg_class
		WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r'
	LOOP
		-- Inline values are the fastest to read.  Truncation takes a lock that blocks writers.
		-- No query plan needs statistics.  A TOAST table with any option inherits none.
		EXECUTE format('ALTER TABLE %s SET (
			toast_tuple_target = 8160, vacuum_truncate = false, toast.vacuum_truncate = false,
			autovacuum_analyze_threshold = 2147483647,
			autovacuum_vacuum_scale_factor = 0.05, toast.autovacuum_vacuum_scale_factor = 0.05,
			autovacuum_vacuum_cost_delay = 0, toast.autovacuum_vacuum_cost_delay = 0)',
			private_table);

		-- With no policy, this hides the rows from pg_read_all_data.
		IF private_table <> 'topk_internal.dump'::regclass THEN
			EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', private_table);
		END IF;

		-- Default privileges must not expose items.
		FOR role_name IN
			SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
			FROM pg_class, aclexplode(relacl) WHERE oid = private_table AND grantee <> relowner
		LOOP
			EXECUTE format('REVOKE ALL ON %s FROM %s', private_table, role_name);
		END LOOP;
	END LOOP;

	-- Nor may they let a role overload topk_internal.capture(), which restored triggers look up.
	FOR role_name IN
		SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
		FROM pg_namespace, aclexplode(nspacl)
		WHERE nspname = 'topk_internal' AND privilege_type = 'CREATE' AND grantee <> nspowner
	LOOP
		EXECUTE format('REVOKE CREATE ON SCHEMA topk_internal FROM %s', role_name);
	END LOOP;

	PERFORM set_config('search_path', saved_search_path, true);
END
$$;
