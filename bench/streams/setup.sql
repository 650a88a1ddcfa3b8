-- The metrics table, its reports, and the baseline implementations.

ALTER DATABASE postgres SET client_min_messages = warning;
SET client_min_messages = warning;

CREATE EXTENSION topk_window;
SELECT 'CREATE EXTENSION topn' FROM pg_available_extensions WHERE name = 'topn' \gexec

CREATE UNLOGGED TABLE metrics (position serial, part text, label text, name text, value float8);

-- Returns the median of a metric over all rounds.
CREATE FUNCTION get_median(part text, label text, name text) RETURNS float8
RETURN (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY value) FROM metrics f
        WHERE (f.part, f.label, f.name) = (get_median.part, get_median.label, get_median.name));

CREATE FUNCTION round_to_three_digits(value float8) RETURNS numeric
RETURN round(value::numeric, greatest(0, 2 - floor(log(coalesce(nullif(abs(value), 0), 100)))::integer));

CREATE FUNCTION build_report_query(part text, names text[]) RETURNS text
RETURN (SELECT format('SELECT label AS "case", %s FROM metrics WHERE part = %L
                       GROUP BY part, label ORDER BY min(position)',
                      string_agg(format('round_to_three_digits(get_median(part, label, %1$L)
                                         / CASE %2$L WHEN '''' THEN 1
                                           ELSE nullif(get_median(part, %2$L, %1$L), 0) END) AS %3$I',
                                        split_part(name, '/', 1), split_part(name, '/', 2),
                                        regexp_replace(name, '^.*/', '/ ')), ', '), part)
        FROM unnest(names) AS name);

CREATE FUNCTION time_statement(statement text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := clock_timestamp();
BEGIN
    EXECUTE statement;
    RETURN extract(epoch FROM clock_timestamp() - start);
END
$$;

-- Recreates the extension, so that no case inherits the dead rows of another.
CREATE PROCEDURE reset_extension() LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS events, minute_counts, minute_tops, plain_ranking;
    DROP EXTENSION topk_window;
    CREATE EXTENSION topk_window;
END
$$;

CREATE FUNCTION upsert_minute_counts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO minute_counts
    SELECT date_trunc('minute', ts), item, count(*) FROM new_events GROUP BY 1, 2
    ON CONFLICT (minute, item) DO UPDATE SET count = minute_counts.count + excluded.count;
    RETURN NULL;
END
$$;

CREATE PROCEDURE add_upsert_trigger() LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE minute_counts (minute timestamptz, item text, count bigint, PRIMARY KEY (minute, item));
    CREATE TRIGGER upsert AFTER INSERT ON events REFERENCING NEW TABLE AS new_events
    EXECUTE FUNCTION upsert_minute_counts();
END
$$;

-- Finds the new rows by their position, so that the topn baseline needs no index on ts.
CREATE PROCEDURE roll_up_with_topn() LANGUAGE plpgsql AS $$
DECLARE
    done tid := coalesce((SELECT max(last_row) FROM minute_tops), '(0,0)');
BEGIN
    EXECUTE 'INSERT INTO minute_tops SELECT min(ts), max(ctid), topn_add_agg(item)
             FROM events WHERE ctid > $1' USING done;
END
$$;

CREATE PROCEDURE add_topn_rollup() LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE minute_tops (minute timestamptz PRIMARY KEY, last_row tid, top jsonb);
END
$$;
