-- Seeded data, the implementations, and timing functions.

SET client_min_messages = warning;
ALTER DATABASE postgres SET max_parallel_workers_per_gather = 0;
ALTER DATABASE postgres SET jit = off;
\connect

SELECT format('CREATE EXTENSION %I', name)
FROM pg_available_extensions WHERE name IN ('topn', 'datasketches') \gexec
CREATE EXTENSION pg_prewarm;

-- Templates for format(): how each builds from "item", merges "s", and lists the top 100 of "s".
CREATE TABLE implementations (position integer, name text, build text, merge text, list text);
INSERT INTO implementations
SELECT position, name, build, merge, list
FROM (VALUES
    (1, 'topk_window', 'topk_window', 'topk_from(item)', 'topk_merge(s)',
     'SELECT item, count, max_count - min_count FROM topk_items(s, 100)'),
    (2, 'datasketches', 'DataSketches', 'frequent_strings_sketch_build(11, item::varchar)',
     'frequent_strings_sketch_merge(11, s)',
     'SELECT str::text, estimate, upper_bound - lower_bound
      FROM frequent_strings_sketch_result_no_false_negatives(s) LIMIT 100'),
    (3, 'topn', 'topn', 'topn_add_agg(item::text)', 'topn_union_agg(s)',
     'SELECT item, frequency, NULL::bigint FROM topn(s, 100)')
) AS c (position, extension, name, build, merge, list)
WHERE extension IN (SELECT extname FROM pg_extension);

CREATE FUNCTION get_row_count() RETURNS integer IMMUTABLE RETURN :rows;

-- The rank, of 10M, that a uniform u draws under Zipf's law, by its continuous approximation.
CREATE FUNCTION draw_zipf_rank(u float8, skew float8) RETURNS bigint IMMUTABLE
RETURN round((0.5 ^ (1 - skew) + u * (10000000.5 ^ (1 - skew) - 0.5 ^ (1 - skew))) ^ (1 / (1 - skew)));

CREATE TABLE kinds (position integer, kind text, expression text);
INSERT INTO kinds VALUES
    (1, 'bigint', 'hashint8extended(key, 0)'),
    (2, '12-byte text', 'left(md5(key::text), 12)'),
    (3, '60-byte URL', $$'https://www.example.com/articles/' || left(md5(key::text), 27)$$),
    (4, 'uuid', 'md5(key::text)::uuid'),
    (5, 'inet', $$'0.0.0.0'::inet + key * 2654435761 % 4294967296$$),
    (6, '4 to 200 bytes', 'left(repeat(md5(key::text), 7), 4 + (key * 7919 % 197)::integer)');

-- Makes the table "events". With drift, new keys replace the top 10,000 in the last quarter.
CREATE PROCEDURE load_events(item_kind text, skew float8, drift boolean DEFAULT false)
LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS events;
    PERFORM setseed(0.42);
    EXECUTE format(
        'CREATE UNLOGGED TABLE events AS
         SELECT n, %s AS item
         FROM (SELECT n, rank + CASE WHEN $2 AND rank <= 10000 AND n > get_row_count() * 0.75
                                     THEN 10000000 ELSE 0 END AS key
               FROM (SELECT generate_series(1, get_row_count()) AS n, draw_zipf_rank(random(), $1) AS rank
                     OFFSET 0) AS drawn) AS keyed',
        (SELECT expression FROM kinds WHERE kind = item_kind)) USING skew, drift;
    COMMIT;
    ANALYZE events;
    PERFORM pg_prewarm('events'), count(*) FROM events;
END
$$;

-- Returns the minimum seconds of each query over "rounds" round-robin executions.
CREATE FUNCTION time_queries(rounds integer, VARIADIC queries text[]) RETURNS float8[]
LANGUAGE plpgsql AS $$
DECLARE
    best float8[] := array_fill(NULL::float8, ARRAY[cardinality(queries)]);
    started timestamptz;
BEGIN
    FOR round IN 1..rounds LOOP
        FOR i IN 1..cardinality(queries) LOOP
            CONTINUE WHEN queries[i] IS NULL;
            started := clock_timestamp();
            EXECUTE queries[i];
            best[i] := least(best[i], extract(epoch FROM clock_timestamp() - started));
        END LOOP;
    END LOOP;
    RETURN best;
END
$$;

CREATE FUNCTION build_aggregate_query(aggregate text) RETURNS text
RETURN 'SELECT ' || aggregate || ' FROM events';

CREATE FUNCTION compute_ratio(a float8, b float8) RETURNS numeric RETURN round((a / b)::numeric, 2);
