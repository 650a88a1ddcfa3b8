-- Conventions for all objects of the extension. Each query lists the objects that violate one.
CREATE SCHEMA conventions;
SET search_path = conventions, public;

CREATE VIEW members AS
SELECT classid, objid, pg_describe_object(classid, objid, 0) AS description
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid AND e.tableoid = refclassid
WHERE deptype = 'e' AND extname = 'topk_window';

CREATE VIEW functions AS
SELECT p.*, pronamespace = 'public'::regnamespace AS is_public, oid::regprocedure::text AS signature
FROM pg_proc p JOIN members ON (classid, objid) = (p.tableoid, p.oid);

CREATE VIEW view_columns AS
SELECT attrelid::regclass AS view, attname, attnum, atttypid::regtype AS type
FROM pg_class c JOIN members ON (classid, objid) = (c.tableoid, c.oid)
JOIN pg_attribute ON attrelid = c.oid
WHERE relkind = 'v';

SELECT (SELECT count(*) > 100 FROM functions) AND (SELECT count(*) > 100 FROM view_columns)
    AS there_is_something_to_check;

-- Comments. Array and row types come with their element or table.
SELECT description AS has_no_comment FROM members m
WHERE (classid, objid, 0) NOT IN (SELECT classoid, objoid, objsubid FROM pg_description)
  AND (classid, objid) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'i')
UNION ALL
SELECT view || '.' || attname FROM view_columns WHERE col_description(view, attnum) IS NULL;

-- Views show only types that every BI tool knows.
SELECT view, attname, type FROM view_columns
WHERE type <> ALL ('{text,integer,bigint,numeric,float8,boolean,timestamptz}'::regtype[]);

-- A function that writes is volatile and unsafe. One that reads a stream is stable, and restricted
-- because it may start the worker. One that looks only at its arguments is immutable and safe.
SELECT signature, rule
FROM functions, LATERAL (VALUES
    ('volatility and parallel safety do not go together',
     provolatile::text || proparallel::text NOT IN ('is', 'sr', 'vu')),
    ('takes a stream, yet is immutable', proargnames[1] = 'stream' AND provolatile = 'i'),
    ('takes no stream, yet is not immutable',
     is_public AND proargnames[1] NOT IN ('stream', 'alert') AND provolatile <> 'i'),
    ('returns nothing, yet is not volatile', prorettype = 'void'::regtype AND provolatile <> 'v'),
    ('is strict, so a NULL stream would raise no error',
     is_public AND proargnames[1] = 'stream' AND proisstrict),
    ('is strict, yet an argument defaults to NULL',
     proisstrict AND pg_get_function_arguments(oid) ~ 'DEFAULT NULL'),
    ('costs no more than an addition', prokind = 'f' AND provolatile <> 'v' AND procost <= 1),
    ('is leakproof, yet may raise an error', proleakproof),
    ('runs as its owner with the caller''s search_path',
     prosecdef AND coalesce(proconfig::text, '') !~ 'search_path'),
    ('has an argument without a name',
     is_public AND prokind = 'f' AND
     pronargs > coalesce(cardinality(array_remove(proargnames[:pronargs], '')), 0)),
    ('is public without a prefix', is_public AND proname !~ '^(topk$|topk_|cms_)')
) r (rule, is_broken)
WHERE is_broken;

SELECT aggfnoid::regprocedure AS cannot_run_in_parallel
FROM pg_aggregate JOIN functions ON oid = aggfnoid WHERE aggcombinefn = 0;

-- The remaining tests compare those labels with the behavior of calls generated from the
-- signatures.
CREATE TABLE hits (ts timestamptz, url text, country text);
SELECT topk_create('conventions', 'hits', 'url', 'ts', dimensions => '{country}',
                   refresh_every => NULL);
INSERT INTO hits
SELECT '2024-05-01 11:59:59Z'::timestamptz - n * interval '2s',
       '/' || floor(power(300, n * 613 % 997 / 997.0)), 'US'
FROM generate_series(0, 1999) n;
SELECT topk_refresh('conventions', '2024-05-01 12:00Z');

-- A value for each argument: by its name and type, or else by its type.
CREATE TABLE samples (name text, type regtype, sql text);
INSERT INTO samples VALUES
    ('stream', 'text', $$'conventions'$$), ('window_name', 'text', $$'1h'$$),
    ('dimension', 'text', $$'country'$$), ('value', 'text', $$'US'$$),
    ('role', 'text', $$'pg_monitor'$$), ('since', 'timestamptz', $$'2024-05-01 11:50Z'$$),
    ('step', 'interval', $$'1 minute'$$), ('event_time', 'text', $$'ts'$$),
    (NULL, 'text', $$'url'$$), (NULL, 'bigint', '7'), (NULL, 'inet', $$'192.0.2.1'$$),
    (NULL, 'uuid', $$'00000000-0000-0000-0000-000000000001'$$), (NULL, 'float8', '0.01'),
    (NULL, 'interval', $$'1 hour'$$), (NULL, 'timestamptz', $$'2024-05-01 12:00Z'$$),
    (NULL, 'boolean', 'true'), (NULL, 'regclass', $$'hits'$$),
    (NULL, 'anycompatiblearray', $$ARRAY['/1']$$),
    (NULL, 'topk_summary', '(SELECT topk_from(url) FROM hits)'),
    (NULL, 'cms', '(SELECT cms_agg(url) FROM hits)');

-- Builds a call with sample values for the arguments without a default, and NULL at index "blank".
CREATE FUNCTION build_call(function oid, blank integer DEFAULT 0) RETURNS text LANGUAGE sql AS $$
    SELECT format('%I(%s)', min(proname::text), string_agg(
        format('%s%s::%s', CASE prokind WHEN 'f' THEN quote_ident(a.name) || ' => ' END,
               coalesce(CASE WHEN place <> blank THEN sql END, 'NULL'),
               replace(a.type::regtype::text, 'anycompatiblearray', 'text[]')), ', ' ORDER BY place)
        FILTER (WHERE place <= pronargs - pronargdefaults OR place = blank))
    FROM pg_proc,
         unnest(proargtypes::oid[], proargnames[:pronargs]) WITH ORDINALITY a (type, name, place)
    LEFT JOIN LATERAL (
        SELECT sql FROM samples s WHERE s.type = a.type AND (s.name = a.name OR s.name IS NULL)
        ORDER BY s.name LIMIT 1) s ON true
    WHERE oid = function
$$;

-- Returns the rows of a call under the given settings, or its SQLSTATE. Its effects are rolled
-- back.
CREATE FUNCTION run_call(call text, settings text[] DEFAULT '{}', OUT rows text[], OUT error text)
LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
    PERFORM set_config(split_part(s, '=', 1), split_part(s, '=', 2), true) FROM unnest(settings) s;
    EXECUTE format('SELECT array_agg(result::text) FROM (SELECT %s AS result) called', call)
        INTO rows;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN OTHERS THEN
    error := nullif(SQLSTATE, 'UNDO0');
END
$$;

-- A NULL in any argument gives a result or a message for the user, never an internal error.
SELECT call AS fails_on_null, error
FROM (SELECT * FROM functions WHERE is_public OFFSET 0) f,
     generate_series(1, pronargs) blank, build_call(oid, blank) call, run_call(call)
WHERE error LIKE 'XX%' OR error IN ('42601', '42725', '42883');

-- The sample summary and sketch hold text, so the overloads for other items would only reject them.
CREATE TABLE readers AS
SELECT signature, provolatile, prorows, call, rows, error
FROM functions, build_call(oid) call, run_call(call)
WHERE is_public AND provolatile <> 'v'
  AND NOT (prokind = 'f' AND pg_get_function_arguments(oid) ~ 'item (bigint|uuid|inet)');
SELECT call AS gives_nothing, error FROM readers WHERE rows[1] IS NULL;

-- What is not volatile writes nothing, and gives the same in parallel mode.
SELECT signature AS writes_or_is_not_parallel, o.error
FROM readers r, pg_settings, run_call(call, ARRAY['transaction_read_only=on', name || '=on']) o
WHERE name IN ('force_parallel_mode', 'debug_parallel_query') AND o.rows IS DISTINCT FROM r.rows;

SELECT signature AS immutable_yet_depends_on_settings, o.error
FROM readers r, run_call(call, '{TimeZone=Asia/Kathmandu,DateStyle=German,bytea_output=escape}') o
WHERE provolatile = 'i' AND o.rows IS DISTINCT FROM r.rows;

-- With the default k, the planner's estimate of rows is right within a factor of three.
SELECT signature AS has_wrong_estimate, prorows, cardinality(rows) FROM readers
WHERE prorows > 0 AND cardinality(rows) NOT BETWEEN prorows / 3 AND prorows * 3;

-- That of a view is right within a factor of five: one far too high makes the server compile a BI
-- tool's queries. Nothing has been reconciled here.
CREATE FUNCTION get_planned_rows(query text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN plan->0->'Plan'->>'Plan Rows';
END
$$;
SELECT query AS has_wrong_estimate, planned, actual
FROM (SELECT DISTINCT view FROM view_columns) v,
     format('SELECT * FROM %s WHERE stream = ''conventions''', view) query,
     get_planned_rows(query) planned,
     run_call(format('(SELECT count(*) FROM (%s) q)', query)), greatest(1, rows[1]::float8) actual
WHERE planned NOT BETWEEN actual / 5 AND actual * 5 AND view <> 'topk_reconciliations'::regclass;

SELECT topk_drop('conventions');
RESET search_path;
SET client_min_messages = warning;
DROP SCHEMA conventions CASCADE;
