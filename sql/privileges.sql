-- Who may read, feed and manage a stream.
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
CREATE ROLE regress_reader;
CREATE ROLE regress_group;
CREATE ROLE regress_tenant IN ROLE regress_group;
CREATE SCHEMA shop AUTHORIZATION regress_owner;
GRANT USAGE ON SCHEMA shop TO PUBLIC;

-- The calls and views through which a role list_visible_reads an item, overall or in a slice.
CREATE FUNCTION list_visible_reads(who name, item text, slice text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
	args text := format('dimension => %L, value => %L)',
		CASE WHEN slice IS NOT NULL THEN 'tenant' END, slice);
	span text := $q$'hits', now() - interval '9d', now(), $q$;
	ways text[] := ARRAY[
		$q$topk('hits', 'all', $q$ || args,
		$q$topk_json('hits', 'all', $q$ || args,
		$q$topk_trending('hits', '5m', '1h', $q$ || args,
		format($q$(SELECT %1$L, count FROM topk_estimate('hits', %1$L, 'all', %2$s WHERE count > 0)$q$, item, args),
		'topk_between(' || span || args,
		'topk_series(' || span || $q$'1d', $q$ || args,
		'topk_items(topk_summary_of(' || span || args || ')'] ||
		CASE WHEN slice IS NULL THEN '{topk_rankings,topk_history,topk_exact_counts,topk_ledger}'
		ELSE '{topk_rankings_by_slice,topk_history_by_slice,topk_exact_counts_by_slice}'::text[] END;
	way text;
	seen boolean;
	n int := 0;
BEGIN
	PERFORM set_config('role', who, true);
	FOREACH way IN ARRAY ways LOOP
		BEGIN
			EXECUTE format('SELECT bool_or(strpos(t::text, %L) > 0) FROM %s t', item, way) INTO seen;
			n := n + (seen IS TRUE)::int;
		EXCEPTION WHEN insufficient_privilege THEN NULL;
		END;
	END LOOP;
	RESET ROLE;
	RETURN CASE n WHEN 0 THEN 'never' WHEN cardinality(ways) THEN 'always' ELSE n || ' times' END;
END
$$;
-- Overall, in slice a, and in slice b
CREATE FUNCTION get_visibility(who name) RETURNS text LANGUAGE sql AS
	$$ SELECT concat_ws(' ', list_visible_reads(who, 'apple'), list_visible_reads(who, 'apple', 'a'),
		list_visible_reads(who, 'berry', 'b')) $$;

-- An owner needs to be no superuser, and a writer needs only INSERT.
SET ROLE regress_owner;
CREATE TABLE shop.hits (url text, tenant text, ts timestamptz DEFAULT now());
SELECT topk_create('hits', 'shop.hits', 'url', 'ts', dimensions => '{tenant}', exact => true,
	filter => $$url <> 'secret'$$, refresh_every => NULL);
GRANT INSERT ON shop.hits TO regress_writer;
SET ROLE regress_writer;
INSERT INTO shop.hits SELECT url, tenant, now() - age
FROM (VALUES ('apple', 'a'), ('berry', 'b')) v (url, tenant),
	unnest('{0,3 days}'::interval[]) age, generate_series(1, 50);
SET ROLE regress_owner;
SELECT topk_refresh('hits');
RESET ROLE;
SELECT get_visibility('regress_owner'), get_visibility('regress_writer'), get_visibility('regress_reader');

-- A role without privileges can read and change nothing.
SET ROLE regress_writer;
SELECT count(*) FROM topk_streams;
SELECT count(*) FROM topk_reconciliations;
SELECT * FROM topk('hits', 'no such window');
SELECT * FROM topk('hitz', 'all');
\set VERBOSITY terse
SELECT topk_create('mine', 'shop.hits', 'url', 'ts');
SELECT topk_alter('hits', k => 1);
SELECT topk_refresh('hits');
SELECT topk_reconcile('hits', '-infinity', 'infinity');
SELECT topk_backfill('hits', 'shop.hits');
SELECT topk_forget('hits', 'apple');
SELECT topk_forget('hits', 'tenant', 'a');
SELECT topk_grant('hits', 'regress_writer');
SELECT topk_revoke('hits', 'regress_owner');
SELECT topk_drop('hits');
SELECT count(*) FROM pg_class WHERE relnamespace = 'topk_internal'::regnamespace AND
	relkind IN ('r', 'f') AND has_table_privilege(oid, CASE relname WHEN 'dump' THEN ''
		ELSE 'SELECT, ' END || 'INSERT, UPDATE, DELETE');
RESET ROLE;

-- Reading follows the source: all of its columns, and all of its rows.
GRANT SELECT (url, tenant) ON shop.hits TO regress_reader;
SELECT get_visibility('regress_reader');
GRANT SELECT (ts) ON shop.hits TO regress_reader;
SELECT get_visibility('regress_reader');
REVOKE USAGE ON SCHEMA shop FROM PUBLIC;
SELECT get_visibility('regress_reader');
GRANT USAGE ON SCHEMA shop TO PUBLIC;
ALTER TABLE shop.hits ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON shop.hits USING (tenant = 'a');
SELECT get_visibility('regress_reader'), get_visibility('regress_owner');
SET row_security = off;
SELECT get_visibility('regress_reader');
RESET row_security;
ALTER ROLE regress_reader BYPASSRLS;
SELECT get_visibility('regress_reader');
ALTER ROLE regress_reader NOBYPASSRLS;

-- Forced row security hides items from the owner, and no rows from a backfill.
ALTER TABLE shop.hits FORCE ROW LEVEL SECURITY;
SELECT get_visibility('regress_owner');
SET ROLE regress_owner;
SELECT topk_create('forced', 'shop.hits', 'url', 'ts', refresh_every => NULL), topk_refresh('forced');
RESET ROLE;
SELECT item, count FROM topk('forced', 'all');
SELECT topk_drop('forced');
ALTER TABLE shop.hits NO FORCE ROW LEVEL SECURITY;

-- A tenant list_visible_reads its slice alone, through any role that it belongs to.
SET ROLE regress_owner;
SELECT topk_grant('hits', 'regress_group', 'tenant', 'a');
RESET ROLE;
SELECT get_visibility('regress_tenant'), list_visible_reads('regress_tenant', 'berry'), get_visibility('regress_reader');
CREATE FUNCTION log_item(text) RETURNS boolean LANGUAGE plpgsql COST 0.001 AS
	$$ BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$;
SET ROLE regress_tenant;
SELECT value, item, total FROM topk_rankings_by_slice WHERE log_item(item) AND window_name = 'all';
SELECT stream, filter, dimensions, state, events, last_event, last_error FROM topk_streams;
SELECT topk_grant('hits', 'regress_reader', 'tenant', 'a');
RESET ROLE;

SELECT topk_grant('hits', 'regress_reader');
SELECT get_visibility('regress_reader');
SELECT topk_revoke('hits', 'regress_reader'), topk_revoke('hits', 'regress_group', 'tenant', 'a');
SELECT get_visibility('regress_reader'), get_visibility('regress_tenant');
SELECT topk_revoke('hits', 'regress_reader');
SELECT topk_grant('hits', 'regress_nobody');
SELECT topk_grant('hits', 'public', 'tenant', 'b');
SELECT get_visibility('regress_writer');
SELECT topk_revoke('hits', 'public'), topk_grant('hits', 'regress_tenant');
DROP OWNED BY regress_tenant;
SELECT get_visibility('regress_tenant');

-- topk_ingest() needs what INSERT needs.
CREATE TABLE shop.sunk (url text) USING topk_sink;
SELECT topk_create('sunk', 'shop.sunk', 'url', NULL, refresh_every => NULL);
GRANT INSERT ON shop.sunk TO regress_writer;
SET ROLE regress_reader;
SELECT topk_ingest('sunk', '{a}'::text[]);
SET ROLE regress_writer;
SELECT topk_ingest('sunk', '{a}'::text[]);
RESET ROLE;
ALTER TABLE shop.sunk ENABLE ROW LEVEL SECURITY;
SET ROLE regress_writer;
SELECT topk_ingest('sunk', '{a}'::text[]);
RESET ROLE;

-- A stream goes with its source's owner, and stays with the last one.
ALTER TABLE shop.hits DISABLE ROW LEVEL SECURITY, OWNER TO regress_writer;
SELECT get_visibility('regress_owner'), get_visibility('regress_writer');
DROP TABLE shop.hits;
SELECT get_visibility('regress_owner'), get_visibility('regress_writer'), get_visibility('regress_reader');
SET ROLE regress_writer;
SELECT topk_drop('hits');
RESET ROLE;

SELECT topk_drop('sunk');
SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP FUNCTION list_visible_reads, get_visibility, log_item;
DROP ROLE regress_owner, regress_writer, regress_reader, regress_group, regress_tenant;
