\echo Use "CREATE EXTENSION topk_window" to load this file. \quit

CREATE SCHEMA topk_internal;
COMMENT ON SCHEMA topk_internal IS 'private objects of topk_window';
GRANT USAGE ON SCHEMA topk_internal TO PUBLIC;

-- The types topk_summary and cms.  Their bytes are compact already, so they are not compressed.

DO $do$
DECLARE
    type text;
BEGIN
    FOREACH type IN ARRAY ARRAY['topk_summary', 'cms'] LOOP
        EXECUTE pg_catalog.format($sql$
            CREATE TYPE %1$s;

            CREATE FUNCTION topk_internal.%1$s_in(cstring) RETURNS %1$s
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_internal.%1$s_in IS 'reads the text form of a %1$s';

            CREATE FUNCTION topk_internal.%1$s_out(%1$s) RETURNS cstring
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_internal.%1$s_out IS 'writes the text form of a %1$s';

            CREATE FUNCTION topk_internal.%1$s_recv(internal) RETURNS %1$s
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_internal.%1$s_recv IS 'reads the binary form of a %1$s';

            CREATE FUNCTION topk_internal.%1$s_send(%1$s) RETURNS bytea
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_internal.%1$s_send IS 'writes the binary form of a %1$s';

            CREATE TYPE %1$s (
                INPUT = topk_internal.%1$s_in,
                OUTPUT = topk_internal.%1$s_out,
                RECEIVE = topk_internal.%1$s_recv,
                SEND = topk_internal.%1$s_send,
                STORAGE = external
            );
        $sql$, type);
    END LOOP;
END
$do$;

COMMENT ON TYPE topk_summary IS 'the heaviest items of some events, with bounds on every count';
COMMENT ON TYPE cms IS 'a Count-Min sketch, which bounds the count of any item from above';

-- The aggregates and "+".
--
-- Each kind of item has its own overloads, and the state is the result's type. Citus pushes that
-- shape down to shards, and neither a polymorphic argument nor an internal state.

DO $do$
DECLARE
    type text;
    prefix text;
    kind text;
    name text;
    parameters text;
    purpose text;
BEGIN
    FOR type, prefix IN VALUES ('topk_summary', 'topk'), ('cms', 'cms') LOOP
        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION topk_internal.%1$s_final(%1$s) RETURNS %1$s
                AS 'MODULE_PATHNAME', 'aggregate_final'
                LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_internal.%1$s_final IS 'final function of the %1$s aggregates';

            CREATE FUNCTION topk_internal.%1$s_merge_step(%1$s, %1$s) RETURNS %1$s
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_internal.%1$s_merge_step IS
                'transition function of %2$s_merge, and combine function of the %1$s aggregates';

            CREATE AGGREGATE %2$s_merge(%1$s) (
                STYPE = %1$s,
                SSPACE = 65536,
                SFUNC = topk_internal.%1$s_merge_step,
                COMBINEFUNC = topk_internal.%1$s_merge_step,
                FINALFUNC = topk_internal.%1$s_final,
                PARALLEL = SAFE
            );
            COMMENT ON AGGREGATE %2$s_merge(%1$s) IS 'the %1$s of the events of all inputs';

            CREATE FUNCTION topk_internal.%1$s_sum(%1$s, %1$s) RETURNS %1$s
                AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
            COMMENT ON FUNCTION topk_internal.%1$s_sum IS 'implementation of the + operator';

            CREATE OPERATOR + (
                LEFTARG = %1$s,
                RIGHTARG = %1$s,
                FUNCTION = topk_internal.%1$s_sum
            );
            COMMENT ON OPERATOR + (%1$s, %1$s) IS 'the %1$s of the events of both; NULL is empty';
        $sql$, type, prefix);
    END LOOP;

    FOREACH kind IN ARRAY ARRAY['text', 'bigint', 'uuid', 'inet'] LOOP
        FOR type, name, parameters, purpose IN VALUES
            ('topk_summary', 'topk_from', '', 'a summary that ranks the top 100 items'),
            ('topk_summary', 'topk_from', ', k bigint', 'a summary that ranks the top k items'),
            ('topk_summary', 'topk_from', ', k bigint, weight bigint',
             'a summary that ranks the top k items by weight'),
            ('cms', 'cms_agg', '', 'a sketch of the items'),
            ('cms', 'cms_agg', ', weight bigint', 'a sketch of the weighted items'),
            ('cms', 'cms_agg', ', epsilon float8, delta float8',
             'a sketch of the items, of a given accuracy'),
            ('cms', 'cms_agg', ', epsilon float8, delta float8, weight bigint',
             'a sketch of the weighted items, of a given accuracy'),
            ('cms', 'cms_agg', ', epsilon float8, delta float8, weight bigint, conservative boolean',
             'a plain or conservative sketch of the weighted items, of a given accuracy')
        LOOP
            EXECUTE pg_catalog.format($sql$
                CREATE FUNCTION topk_internal.%2$s_step(state %1$s, item %3$s %4$s) RETURNS %1$s
                    AS 'MODULE_PATHNAME', '%2$s_step_%3$s' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 2;
                COMMENT ON FUNCTION topk_internal.%2$s_step(state %1$s, item %3$s %4$s) IS
                    'transition function of %2$s';

                CREATE AGGREGATE %2$s(item %3$s %4$s) (
                    STYPE = %1$s,
                    SSPACE = 1024,
                    SFUNC = topk_internal.%2$s_step,
                    COMBINEFUNC = topk_internal.%1$s_merge_step,
                    FINALFUNC = topk_internal.%1$s_final,
                    PARALLEL = SAFE
                );
                COMMENT ON AGGREGATE %2$s(item %3$s %4$s) IS %5$L;
            $sql$, type, name, kind, parameters, purpose);
        END LOOP;
    END LOOP;
END
$do$;

-- The scalar and set-returning functions on topk_summary and cms.

CREATE FUNCTION topk_new(k bigint DEFAULT 100) RETURNS topk_summary
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION topk_new IS 'an empty summary that ranks the top k items';

CREATE FUNCTION topk_items(summary topk_summary, k integer DEFAULT NULL, sketch cms DEFAULT NULL)
    RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
                   is_exact boolean, is_rank_certain boolean, share float8)
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000 ROWS 100;
COMMENT ON FUNCTION topk_items IS
    'the top k items of a summary; a sketch of the same events tightens their bounds';

CREATE FUNCTION topk_heavy_hitters(summary topk_summary, share float8,
    OUT rank integer, OUT item text, OUT count bigint, OUT min_count bigint, OUT max_count bigint,
    OUT is_exact boolean, OUT is_rank_certain boolean, OUT share float8) RETURNS SETOF record
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 1000 ROWS 20;
COMMENT ON FUNCTION topk_heavy_hitters IS 'every item that may exceed a share of the total';

CREATE FUNCTION topk_info(summary topk_summary,
    OUT k integer, OUT total bigint, OUT tracked integer, OUT max_untracked bigint)
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION topk_info IS 'the size of a summary, its total, and the most that it may miss';

CREATE FUNCTION cms_new(epsilon float8 DEFAULT 0.001, delta float8 DEFAULT 0.01,
    conservative boolean DEFAULT false) RETURNS cms
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100;
COMMENT ON FUNCTION cms_new IS 'an empty sketch of a given accuracy';

CREATE FUNCTION cms_info(sketch cms, OUT width integer, OUT depth integer, OUT total bigint,
    OUT max_error bigint, OUT conservative boolean)
    AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION cms_info IS 'the shape of a sketch, its total, and its likely greatest error';

DO $do$
DECLARE
    kind text;
BEGIN
    FOREACH kind IN ARRAY ARRAY['text', 'bigint', 'uuid', 'inet'] LOOP
        EXECUTE pg_catalog.format($sql$
            CREATE FUNCTION topk_add(summary topk_summary, item %1$s, weight bigint DEFAULT 1)
                RETURNS topk_summary
                AS 'MODULE_PATHNAME', 'topk_add_%1$s' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
            COMMENT ON FUNCTION topk_add(topk_summary, %1$s, bigint) IS
                'a summary with one event more';

            CREATE FUNCTION topk_estimate(summary topk_summary, item %1$s,
                OUT count bigint, OUT min_count bigint, OUT max_count bigint)
                AS 'MODULE_PATHNAME', 'topk_estimate_%1$s'
                LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
            COMMENT ON FUNCTION topk_estimate(topk_summary, %1$s) IS
                'the count of any item, listed or not, with its bounds';

            CREATE FUNCTION cms_add(sketch cms, item %1$s, weight bigint DEFAULT 1) RETURNS cms
                AS 'MODULE_PATHNAME', 'cms_add_%1$s' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 1000;
            COMMENT ON FUNCTION cms_add(cms, %1$s, bigint) IS 'a sketch with one event more';

            CREATE FUNCTION cms_estimate(sketch cms, item %1$s) RETURNS bigint
                AS 'MODULE_PATHNAME', 'cms_estimate_%1$s'
                LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
            COMMENT ON FUNCTION cms_estimate(cms, %1$s) IS 'an upper bound on the count of any item';
        $sql$, kind);
    END LOOP;
END
$do$;

/*
 * Everything that streams store.  The C code knows these columns by position.
 *
 * A bigint time counts seconds from 2000-01-01 UTC.  Every key starts with the
 * stream, and each stream has a row under its negated id in each table, which
 * tells that a restore has loaded that table.
 */

CREATE TABLE topk_internal.stream (
	id bigint PRIMARY KEY,
	name name NOT NULL UNIQUE,
	source regclass,			-- NULL once the table is dropped
	encoding name NOT NULL,		-- of the items inside our bytea columns
	item_type regtype NOT NULL,	-- the kind of item that topk_summary_of() gives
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
	kind integer NOT NULL		-- whether it counts rows itself, or gathers other streams
);
COMMENT ON TABLE topk_internal.stream IS 'the definition of each stream';

CREATE TABLE topk_internal.progress (
	stream bigint PRIMARY KEY,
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
	chore_error text
) WITH (fillfactor = 20);
COMMENT ON TABLE topk_internal.progress IS 'how far each stream has come';

CREATE TABLE topk_internal.queue (
	stream bigint,
	xid bigint,
	id bigint,
	events bigint NOT NULL,
	chunk bytea NOT NULL,
	PRIMARY KEY (stream, xid, id)
);
COMMENT ON TABLE topk_internal.queue IS 'events that were committed and await a pass';

CREATE TABLE topk_internal.waiting (
	stream bigint,
	due bigint,
	id bigint,
	events bigint NOT NULL,
	chunk bytea NOT NULL,
	PRIMARY KEY (stream, due, id)
);
COMMENT ON TABLE topk_internal.waiting IS 'events whose time has not come';

CREATE TABLE topk_internal.slice (
	stream bigint,
	id bigint,
	due bigint NOT NULL,
	sealed bigint NOT NULL,
	trimmed bigint NOT NULL,
	newest bigint NOT NULL,
	events bigint NOT NULL,
	key bytea NOT NULL,
	PRIMARY KEY (stream, id)
) WITH (fillfactor = 50);
CREATE INDEX slice_due ON topk_internal.slice (stream, due);
COMMENT ON TABLE topk_internal.slice IS 'the values of dimensions, and when each next needs a pass';

CREATE TABLE topk_internal.bucket (
	stream bigint,
	slice bigint,
	level bigint,
	start bigint,
	id bigint,
	pass bigint NOT NULL,
	source_rows bigint NOT NULL,
	revisions bigint NOT NULL,
	summary bytea NOT NULL,
	PRIMARY KEY (stream, slice, level, start, id)
);
CREATE INDEX bucket_time ON topk_internal.bucket (stream, level, start);
CREATE INDEX bucket_pass ON topk_internal.bucket (stream, pass, slice, level, start);
COMMENT ON TABLE topk_internal.bucket IS 'summaries by time; a bucket is the sum of its rows';

CREATE TABLE topk_internal.ranking (
	stream bigint,
	slice bigint,
	window_length bigint,
	total bigint NOT NULL,
	head bytea NOT NULL,
	tail bytea NOT NULL,
	PRIMARY KEY (stream, slice, window_length)
) WITH (fillfactor = 50);
COMMENT ON TABLE topk_internal.ranking IS 'the serving table: one ranking per slice and window';

CREATE TABLE topk_internal.tombstone (
	stream bigint,
	id bigint,
	hint bigint NOT NULL,
	digest bytea NOT NULL,
	PRIMARY KEY (stream, id)
);
COMMENT ON TABLE topk_internal.tombstone IS 'hashes of forgotten items and slices';

CREATE TABLE topk_internal.seen_ids (
	stream bigint,
	last_id bytea,
	expires bigint NOT NULL,
	ids bytea NOT NULL,
	PRIMARY KEY (stream, last_id)
) WITH (fillfactor = 85);
CREATE INDEX seen_ids_expiry ON topk_internal.seen_ids (stream, expires);
COMMENT ON TABLE topk_internal.seen_ids IS 'recent event ids, in sorted blocks';

CREATE TABLE topk_internal.run (
	stream bigint,
	slice bigint,
	level bigint,
	state bigint,
	start bigint,
	id bigint,
	pass bigint NOT NULL,
	written_at timestamptz NOT NULL,
	PRIMARY KEY (stream, slice, level, state, start, id)
);
CREATE INDEX run_time ON topk_internal.run (stream, level, state, start);
COMMENT ON TABLE topk_internal.run IS 'lists of exact counts, and the versions of the ledger';

CREATE TABLE topk_internal.run_block (
	stream bigint,
	run bigint,
	last_hash bigint,
	counts bytea NOT NULL,
	PRIMARY KEY (stream, run, last_hash)
);
COMMENT ON TABLE topk_internal.run_block IS 'the counts of each run, ordered by the hash of the item';

CREATE TABLE topk_internal.unsettled (
	stream bigint,
	level bigint,
	start bigint,
	mismatch bigint NOT NULL,
	PRIMARY KEY (stream, level, start)
);
COMMENT ON TABLE topk_internal.unsettled IS 'hours and days with events that no recount has seen';

CREATE TABLE topk_internal.reconciliation (
	stream bigint,
	level bigint,
	start bigint,
	recounted_at timestamptz,
	pass bigint NOT NULL,
	outcome bigint NOT NULL,
	streamed_total bigint NOT NULL,
	recounted_total bigint NOT NULL,
	items_differed bigint NOT NULL,
	rows_inserted bigint NOT NULL,
	rows_found bigint NOT NULL,
	PRIMARY KEY (stream, level, start, recounted_at)
);
COMMENT ON TABLE topk_internal.reconciliation IS 'the outcome of each recount';

CREATE TABLE topk_internal.node (
	stream bigint,
	id bigint,					-- under which its buckets and progress are mirrored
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
	PRIMARY KEY (stream, id)
) WITH (fillfactor = 20);
COMMENT ON TABLE topk_internal.node IS 'the servers that a stream gathers from';

CREATE TABLE topk_internal.privilege (
	stream bigint,
	slice_hash bigint,
	id bigint,
	role regrole,				-- NULL: PUBLIC
	manages boolean NOT NULL,	-- it owns the stream, which has no source
	slice_key bytea NOT NULL,
	PRIMARY KEY (stream, slice_hash, id)
);
COMMENT ON TABLE topk_internal.privilege IS 'who else may read a stream or a slice';

DO $$
DECLARE
	tbl regclass;
	col name;
BEGIN
	FOR tbl IN
		SELECT oid FROM pg_catalog.pg_class
		WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r'
	LOOP
		-- Default privileges must not open up items.
		FOR col IN
			SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
			FROM pg_catalog.pg_class, pg_catalog.aclexplode(relacl)
			WHERE oid = tbl AND grantee <> relowner
		LOOP
			EXECUTE pg_catalog.format('REVOKE ALL ON %s FROM %s', tbl, col);
		END LOOP;

		-- Our values are compact already, and fastest to read when inline.
		FOR col IN
			SELECT attname FROM pg_catalog.pg_attribute
			WHERE attrelid = tbl AND atttypid = 'bytea'::regtype
		LOOP
			EXECUTE pg_catalog.format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL', tbl, col);
		END LOOP;

		-- Truncating takes a lock that writers would wait for.  No plan needs statistics.
		EXECUTE pg_catalog.format(
			'ALTER TABLE %s SET (toast_tuple_target = 8160, vacuum_truncate = false,
				toast.vacuum_truncate = false, autovacuum_analyze_threshold = 2147483647,
				autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0)', tbl);

		PERFORM pg_catalog.pg_extension_config_dump(tbl, CASE
			WHEN tbl = 'topk_internal.privilege'::regclass
			THEN 'WHERE role IS NULL OR role IN (SELECT oid FROM pg_catalog.pg_roles)'
			ELSE '' END);
	END LOOP;
END
$$;

CREATE FUNCTION topk_internal.capture(stream bigint, source oid, event_time "any", item "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any", "any")
IS 'counts a row, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture(stream bigint, source oid, event_time "any", item "any",
	VARIADIC labelled "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any", "any", "any")
IS 'counts a row with its weight, id or dimensions, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture(stream bigint, source oid, event_time "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture(bigint, oid, "any")
IS 'notes a row that the filter turned away, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.capture_delete(stream bigint, source oid, old_row tid)
RETURNS boolean AS 'MODULE_PATHNAME', 'topk_capture_delete' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.capture_delete(bigint, oid, tid)
IS 'notes a row that is moving to another partition, in the WHEN clause of a stream''s trigger';

CREATE FUNCTION topk_internal.never_fires()
RETURNS trigger AS 'MODULE_PATHNAME', 'topk_never_fires' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.never_fires()
IS 'the function of a stream''s triggers, whose WHEN clauses are never true';

-- Writers and owners need these, whatever the default privileges are.
GRANT EXECUTE ON FUNCTION topk_internal.capture(bigint, oid, "any"),
	topk_internal.capture(bigint, oid, "any", "any"),
	topk_internal.capture(bigint, oid, "any", "any", "any"),
	topk_internal.capture_delete(bigint, oid, tid), topk_internal.never_fires() TO PUBLIC;

CREATE FUNCTION topk_internal.sink_handler(internal)
RETURNS table_am_handler AS 'MODULE_PATHNAME', 'topk_sink_handler' LANGUAGE c STRICT;
COMMENT ON FUNCTION topk_internal.sink_handler(internal) IS 'handler of topk_sink';

CREATE ACCESS METHOD topk_sink TYPE TABLE HANDLER topk_internal.sink_handler;
COMMENT ON ACCESS METHOD topk_sink IS 'a table that feeds its streams and stores no rows';

CREATE FUNCTION topk_ingest(stream text, items anycompatiblearray,
	event_times timestamptz[] DEFAULT NULL, weights bigint[] DEFAULT NULL)
RETURNS bigint AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_ingest(text, anycompatiblearray, timestamptz[], bigint[])
IS 'feeds arrays of events straight to the stream of a sink, and returns how many';

CREATE FUNCTION topk(stream text, window_name text, k integer DEFAULT NULL,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 100 ROWS 100;
COMMENT ON FUNCTION topk IS 'the served ranking of a rolling window';

CREATE FUNCTION topk_between(stream text, since timestamptz, until timestamptz,
	k integer DEFAULT NULL, dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 100;
COMMENT ON FUNCTION topk_between IS 'the ranking of any range, widened to the buckets still kept';

CREATE FUNCTION topk_estimate(stream text, item text, window_name text,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (count bigint, min_count bigint, max_count bigint, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME', 'topk_estimate_in_stream'
LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000 ROWS 1;
COMMENT ON FUNCTION topk_estimate(text, text, text, text, text)
IS 'the count of any item in a rolling window, with its bounds';

CREATE FUNCTION topk_series(stream text, since timestamptz, until timestamptz, step interval,
	k integer DEFAULT NULL, items text[] DEFAULT NULL,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 1000;
COMMENT ON FUNCTION topk_series IS 'the counts of a range''s top items, or given ones, step by step';

CREATE FUNCTION topk_trending(stream text, window_name text, baseline interval,
	k integer DEFAULT NULL, dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS TABLE (rank integer, item text, count bigint, expected float8, score float8,
	previous_rank integer, min_count bigint, max_count bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz)
AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000 ROWS 100;
COMMENT ON FUNCTION topk_trending IS 'items by how far they exceed their own earlier rate';

CREATE FUNCTION topk_json(stream text, window_name text, k integer DEFAULT NULL,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS jsonb AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION topk_json IS 'the served ranking of a rolling window, as one document';

CREATE FUNCTION topk_summary_of(stream text, since timestamptz, until timestamptz,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS topk_summary AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION topk_summary_of IS 'a range of a stream as a summary, to merge with others';

CREATE FUNCTION topk_internal.view_handler()
RETURNS fdw_handler AS 'MODULE_PATHNAME', 'topk_view_handler' LANGUAGE c STRICT;
COMMENT ON FUNCTION topk_internal.view_handler() IS 'handler of the wrapper under the views';

CREATE FOREIGN DATA WRAPPER topk_window HANDLER topk_internal.view_handler;
COMMENT ON FOREIGN DATA WRAPPER topk_window IS 'reads streams for the views of topk_window';

CREATE SERVER topk_window FOREIGN DATA WRAPPER topk_window;
COMMENT ON SERVER topk_window IS 'the streams of this database';

CREATE FOREIGN TABLE topk_internal.rankings (
	stream text, dimension text, value text, window_name text,
	rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz
) SERVER topk_window;

CREATE FOREIGN TABLE topk_internal.history (
	stream text, dimension text, value text, period text,
	rank integer, item text, count bigint, min_count bigint, max_count bigint,
	is_exact boolean, is_rank_certain boolean, share float8, total bigint,
	window_start timestamptz, window_end timestamptz, as_of timestamptz,
	status text, version bigint
) SERVER topk_window;

CREATE FOREIGN TABLE topk_internal.exact_counts (
	stream text, dimension text, value text, period text,
	window_start timestamptz, window_end timestamptz, status text, item text, count bigint
) SERVER topk_window;

CREATE FOREIGN TABLE topk_internal.ledger (
	stream text, day timestamptz, item text, version integer,
	count bigint, adjustment bigint, recorded_at timestamptz
) SERVER topk_window;

CREATE FOREIGN TABLE topk_internal.reconciliations (
	stream text, period text, window_start timestamptz, window_end timestamptz, status text,
	streamed_total bigint, recounted_total bigint, items_differed bigint,
	rows_inserted bigint, rows_found bigint, recounted_at timestamptz
) SERVER topk_window;

CREATE FOREIGN TABLE topk_internal.health (
	stream text, source text, item text, event_time text, weight text, filter text, event_id text,
	dimensions text, k integer, windows text, time_zone text, exact boolean,
	refresh_every text, close_after text, keep_minutes text, keep_hours text, keep_days text,
	dedupe_for text, reconcile_after text,
	state text, as_of timestamptz, watermark timestamptz, reconciled_through timestamptz,
	lag float8, first_event timestamptz, last_event timestamptz, backlog bigint, events bigint,
	events_late bigint, events_future bigint, events_skipped bigint, events_duplicate bigint,
	bytes bigint, rows_backfilled bigint, last_error text, advice text
) SERVER topk_window;

CREATE FOREIGN TABLE topk_internal.nodes (
	stream text, node text, state text, as_of timestamptz, gathered_at timestamptz,
	events bigint, bytes bigint, bytes_received bigint, last_error text
) SERVER topk_window;

-- Each table is shown by one view.  One with slices is shown by two, so that
-- no careless sum counts an event twice.
DO $$
DECLARE
	shown record;
	twin record;
BEGIN
	FOR shown IN
		SELECT t.*, pg_catalog.bool_or(attname = 'dimension') AS has_slices,
			pg_catalog.string_agg(pg_catalog.quote_ident(attname), ', ' ORDER BY attnum)
				FILTER (WHERE attname NOT IN ('dimension', 'value')) AS overall_columns
		FROM (VALUES
			('rankings', 'topk_rankings', 'the served ranking of each rolling window'),
			('history', 'topk_history', 'the ranking of each minute, hour and day'),
			('exact_counts', 'topk_exact_counts', 'every item''s count per minute, hour and day'),
			('ledger', 'topk_ledger', 'settled daily counts and their adjustments'),
			('reconciliations', 'topk_reconciliations', 'the outcome of each recount'),
			('nodes', 'topk_nodes', 'the servers that each stream gathers from'),
			('health', 'topk_streams', 'the definition and health of each stream')
		) t (tbl, name, description)
		JOIN pg_catalog.pg_attribute ON attrelid = ('topk_internal.' || tbl)::regclass AND attnum > 0
		GROUP BY 1, 2, 3
	LOOP
		EXECUTE pg_catalog.format('COMMENT ON FOREIGN TABLE topk_internal.%I IS %L',
			shown.tbl, 'the rows of ' || shown.name);
		FOR twin IN
			SELECT * FROM (VALUES
				('', '', shown.overall_columns,
					CASE WHEN shown.has_slices THEN 'WHERE dimension IS NULL' END),
				('_by_slice', ', for each slice', '*', 'WHERE dimension IS NOT NULL')
			) t (suffix, remark, columns, condition)
			WHERE suffix = '' OR shown.has_slices
		LOOP
			EXECUTE pg_catalog.format($sql$
				CREATE VIEW %1$I AS SELECT %2$s FROM topk_internal.%3$I %4$s;
				COMMENT ON VIEW %1$I IS %5$L;
				GRANT SELECT ON %1$I TO PUBLIC
			$sql$, shown.name || twin.suffix, twin.columns, shown.tbl, twin.condition,
				shown.description || twin.remark);
		END LOOP;
	END LOOP;
END
$$;

-- Comments on the views' columns, which BI tools show beside them.  A column's
-- name means the same in every view, except where a line names the view.
DO $$
DECLARE
	shown record;
BEGIN
	FOR shown IN
		SELECT DISTINCT ON (attrelid, attnum) attrelid::regclass AS view, attname, description
		FROM (VALUES
			(NULL, 'stream', 'the name of the stream'),
			(NULL, 'dimension', 'the dimension that the slice belongs to'),
			(NULL, 'value', 'the slice: one value of the dimension'),
			(NULL, 'window_name', 'the rolling window, such as 5m; windows overlap, so choose one'),
			(NULL, 'period', 'minute, hour or day; each covers the same events, so choose one'),
			(NULL, 'rank', '1 for the greatest count; ties go by item'),
			(NULL, 'item', 'what is counted'),
			(NULL, 'count', 'the best estimate, between min_count and max_count'),
			(NULL, 'min_count', 'the true count is never below this'),
			(NULL, 'max_count', 'the true count is never above this'),
			(NULL, 'is_exact', 'whether min_count and max_count meet'),
			(NULL, 'is_rank_certain', 'whether no item ranked lower can have a greater true count'),
			(NULL, 'share', 'count divided by total'),
			(NULL, 'total', 'the exact count of all items in the window, repeated on each row'),
			(NULL, 'window_start', 'where the window begins; NULL for all time'),
			(NULL, 'window_end', 'where the window ends, exclusive'),
			(NULL, 'as_of', 'the time of the last pass; events committed before it are counted'),
			(NULL, 'status', 'provisional, closed, reconciled or mismatch'),
			(NULL, 'version', 'rises whenever the window''s counts are revised'),
			('topk_exact_counts', 'count', 'the exact count'),

			('topk_ledger', 'day', 'where the day begins, in the stream''s time zone'),
			('topk_ledger', 'count', 'the exact count as of this version'),
			('topk_ledger', 'adjustment', 'the change from the version before; these add up'),
			('topk_ledger', 'recorded_at', 'when this line was added'),

			('topk_reconciliations', 'period', 'hour or day'),
			('topk_reconciliations', 'status', 'reconciled, or mismatch if the source lost rows'),
			('topk_reconciliations', 'streamed_total', 'the total before the recount'),
			('topk_reconciliations', 'recounted_total', 'the total found in the source'),
			('topk_reconciliations', 'items_differed', 'how many items had another count'),
			('topk_reconciliations', 'rows_inserted', 'how many rows the stream saw inserted'),
			('topk_reconciliations', 'rows_found', 'how many rows the source still held'),
			('topk_reconciliations', 'recounted_at', 'when the recount ran'),

			('topk_nodes', 'node', 'the foreign server, or the Citus node'),
			('topk_nodes', 'state', 'live, failing or retired'),
			('topk_nodes', 'as_of', 'the node''s last pass that has been gathered'),
			('topk_nodes', 'gathered_at', 'when the node last replied'),
			('topk_nodes', 'events', 'events that the node has counted'),
			('topk_nodes', 'bytes', 'the size of the copy of its summaries'),
			('topk_nodes', 'bytes_received', 'the size of all its replies so far'),
			('topk_nodes', 'last_error', 'why it could not be gathered from'),

			('topk_streams', 'source', 'the table whose inserts are counted'),
			('topk_streams', 'item', 'the expression that gives the item'),
			('topk_streams', 'event_time', 'the expression that gives the time; NULL: arrival'),
			('topk_streams', 'weight', 'the expression that gives the weight; NULL: 1'),
			('topk_streams', 'filter', 'the condition that a row must meet to count'),
			('topk_streams', 'event_id', 'the expression by which repeated events are known'),
			('topk_streams', 'dimensions', 'what the stream is sliced by'),
			('topk_streams', 'k', 'the longest ranking served'),
			('topk_streams', 'windows', 'the rolling windows served'),
			('topk_streams', 'time_zone', 'where hours and days begin'),
			('topk_streams', 'exact', 'whether every item''s count is kept'),
			('topk_streams', 'refresh_every', 'the worker''s pace; NULL: only topk_refresh()'),
			('topk_streams', 'close_after', 'how long after its end a window stays provisional'),
			('topk_streams', 'keep_minutes', 'how long minutes are kept'),
			('topk_streams', 'keep_hours', 'how long hours are kept'),
			('topk_streams', 'keep_days', 'how long days are kept; NULL: for ever'),
			('topk_streams', 'dedupe_for', 'how long an event''s id is remembered'),
			('topk_streams', 'reconcile_after', 'when closed windows are recounted; NULL: never'),
			('topk_streams', 'state', 'live when all is well; otherwise see advice'),
			('topk_streams', 'watermark', 'windows that end by this time are closed'),
			('topk_streams', 'reconciled_through', 'windows that end by this time are recounted'),
			('topk_streams', 'lag', 'seconds since as_of'),
			('topk_streams', 'first_event', 'the time of the oldest event counted'),
			('topk_streams', 'last_event', 'the time of the newest event counted'),
			('topk_streams', 'backlog', 'events that are committed and await a pass'),
			('topk_streams', 'events', 'events counted so far'),
			('topk_streams', 'events_late', 'events that arrived after their window had closed'),
			('topk_streams', 'events_future', 'events that wait for their time to come'),
			('topk_streams', 'events_skipped', 'rows without a usable item, time or weight'),
			('topk_streams', 'events_duplicate', 'events left out for repeating an id'),
			('topk_streams', 'bytes', 'the size of what the stream stores'),
			('topk_streams', 'rows_backfilled', 'how far the count of earlier rows has come'),
			('topk_streams', 'last_error', 'why the worker last failed on this stream'),
			('topk_streams', 'advice', 'what to do about the state')
		) t (only_in, name, description)
		JOIN pg_catalog.pg_attribute ON attname = name
		JOIN pg_catalog.pg_class c ON c.oid = attrelid AND relkind = 'v'
			AND pg_catalog.starts_with(relname, COALESCE(only_in, ''))
		JOIN pg_catalog.pg_depend ON classid = c.tableoid AND objid = c.oid AND deptype = 'e'
		JOIN pg_catalog.pg_extension e ON e.oid = refobjid AND extname = 'topk_window'
		ORDER BY attrelid, attnum, only_in
	LOOP
		EXECUTE pg_catalog.format('COMMENT ON COLUMN %s.%I IS %L',
			shown.view, shown.attname, shown.description);
	END LOOP;
END
$$;

CREATE FOREIGN TABLE topk_internal.replies (stream text, request text, reply text)
SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.replies IS 'the rows of topk_internal.export';

CREATE VIEW topk_internal.export AS SELECT * FROM topk_internal.replies;
COMMENT ON VIEW topk_internal.export IS 'the summaries that a hub gathers from this node';
COMMENT ON COLUMN topk_internal.export.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_internal.export.request IS 'how much the hub has; give it as a condition';
COMMENT ON COLUMN topk_internal.export.reply IS 'what has changed since';
GRANT SELECT ON topk_internal.export TO PUBLIC;

CREATE FUNCTION topk_create(stream text, source regclass, item text, event_time text,
	weight text DEFAULT NULL, filter text DEFAULT NULL, dimensions text[] DEFAULT '{}',
	k integer DEFAULT 100, windows text[] DEFAULT '{5m,1h,1d,all}', time_zone text DEFAULT NULL,
	refresh_every interval DEFAULT '1 second', close_after interval DEFAULT '10 minutes',
	keep_minutes interval DEFAULT '2 days', keep_hours interval DEFAULT '90 days',
	keep_days interval DEFAULT NULL, event_id text DEFAULT NULL,
	dedupe_for interval DEFAULT '1 hour', exact boolean DEFAULT false,
	reconcile_after interval DEFAULT '2 hours')
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_create IS 'defines a live ranking of the rows inserted into a table';

CREATE FUNCTION topk_alter(stream text, k integer DEFAULT NULL, windows text[] DEFAULT NULL,
	dimensions text[] DEFAULT NULL, filter text DEFAULT NULL,
	refresh_every interval DEFAULT NULL, close_after interval DEFAULT NULL,
	keep_minutes interval DEFAULT NULL, keep_hours interval DEFAULT NULL,
	keep_days interval DEFAULT NULL, dedupe_for interval DEFAULT NULL,
	reconcile_after interval DEFAULT NULL, reset text[] DEFAULT '{}')
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_alter IS 'changes a stream, keeps its history, and restores its trigger';

CREATE FUNCTION topk_drop(stream text)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_drop IS 'removes a stream and all that it stored';

CREATE FUNCTION topk_refresh(stream text, as_of timestamptz DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_refresh IS 'runs one pass over a stream, in this transaction';

CREATE FUNCTION topk_reconcile(stream text, since timestamptz, until timestamptz,
	trust_source boolean DEFAULT false)
RETURNS SETOF topk_reconciliations AS 'MODULE_PATHNAME' LANGUAGE c ROWS 25;
COMMENT ON FUNCTION topk_reconcile IS 'recounts closed hours and days from the source';

CREATE FUNCTION topk_backfill(stream text, partition regclass) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_backfill IS 'counts the rows of a partition that has just been attached';

CREATE FUNCTION topk_forget(stream text, item text)
RETURNS void AS 'MODULE_PATHNAME', 'topk_forget_item' LANGUAGE c;
COMMENT ON FUNCTION topk_forget(text, text) IS 'erases an item from a stream, for good';

CREATE FUNCTION topk_forget(stream text, dimension text, value text)
RETURNS void AS 'MODULE_PATHNAME', 'topk_forget_slice' LANGUAGE c;
COMMENT ON FUNCTION topk_forget(text, text, text) IS 'erases a slice from a stream, for good';

CREATE FUNCTION topk_grant(stream text, role text,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_grant IS 'lets a role read a stream, or one slice of it';

CREATE FUNCTION topk_revoke(stream text, role text,
	dimension text DEFAULT NULL, value text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_revoke IS 'takes back what topk_grant() gave';

CREATE FUNCTION topk_internal.after_ddl()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_after_ddl' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.after_ddl() IS 'follows changes to sources and checks sinks';

CREATE FUNCTION topk_internal.before_drop() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'topk_before_drop' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.before_drop() IS 'lets writers finish before the extension goes';

CREATE FUNCTION topk_internal.after_drop()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_after_drop' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.after_drop() IS 'detaches streams from dropped sources';

CREATE EVENT TRIGGER topk_window_after_ddl ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE TRIGGER', 'DROP OWNED')
EXECUTE FUNCTION topk_internal.after_ddl();
ALTER EVENT TRIGGER topk_window_after_ddl ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_ddl IS 'follows changes to sources and checks sinks';

CREATE EVENT TRIGGER topk_window_after_drop ON sql_drop
EXECUTE FUNCTION topk_internal.after_drop();
ALTER EVENT TRIGGER topk_window_after_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_drop IS 'detaches streams from dropped sources';

CREATE EVENT TRIGGER topk_window_before_drop ON ddl_command_start WHEN TAG IN ('DROP EXTENSION')
	EXECUTE FUNCTION topk_internal.before_drop();
ALTER EVENT TRIGGER topk_window_before_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_drop IS 'lets writers finish before the extension goes';

CREATE FUNCTION topk_federate(stream text, servers text[])
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_federate
IS 'makes a stream the sum of the streams of that name on postgres_fdw servers, or adds servers';

CREATE FUNCTION topk_retire(stream text, node text, keep_history boolean DEFAULT true)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_retire IS 'stops waiting for a node of a stream, for good';
