-- One rule for duplicates on every path: live, in a backfill, and in a reconciliation.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET client_min_messages = warning;
CREATE TABLE clicks (ts timestamptz, id integer, ad text);

-- The rows that count: those with no earlier row of their id within dedupe_for
CREATE FUNCTION pg_temp.get_counted_rows(dedupe_for interval) RETURNS TABLE (ts timestamptz, ad text)
LANGUAGE sql AS $$
	SELECT ts, ad FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY id ORDER BY ts, ctid) AS gap FROM clicks) c
	WHERE gap IS NULL OR gap > dedupe_for
$$;
CREATE FUNCTION pg_temp.compare_hours(name text, OUT counted bigint, OUT expected bigint, OUT wrong_hours bigint)
LANGUAGE sql AS $$
	SELECT sum(h.count), sum(t.count), count(*) FILTER (WHERE h.count IS DISTINCT FROM t.count OR NOT is_exact)
	FROM (SELECT * FROM topk_history WHERE stream = name AND period = 'hour') h
	FULL JOIN (
		SELECT date_trunc('hour', ts) AS window_start, ad AS item, count(*)
		FROM pg_temp.get_counted_rows((SELECT dedupe_for::interval FROM topk_streams WHERE stream = name))
		GROUP BY 1, 2) t USING (window_start, item)
$$;
CREATE FUNCTION pg_temp.create_stream(name text, dedupe_for interval) RETURNS void LANGUAGE sql AS $$
	SELECT topk_create(name, 'clicks', 'ad', 'ts', event_id => 'id', dedupe_for => dedupe_for, refresh_every => NULL)
$$;

-- Returns the result of each path for rows that arrive in batches, each followed by a refresh.
CREATE TABLE arrivals (arrival_time timestamptz, LIKE clicks);
CREATE FUNCTION pg_temp.compare_paths(dedupe_for interval)
RETURNS TABLE (path text, counted bigint, expected bigint, wrong_hours bigint) LANGUAGE plpgsql AS $$
DECLARE
	clock timestamptz;
BEGIN
	TRUNCATE clicks;
	PERFORM pg_temp.create_stream('live', dedupe_for), pg_temp.create_stream('one batch', dedupe_for);
	FOR clock IN SELECT DISTINCT arrival_time FROM arrivals ORDER BY 1 LOOP
		INSERT INTO clicks SELECT ts, id, ad FROM arrivals WHERE arrival_time = clock;
		PERFORM topk_refresh('live', clock);
	END LOOP;
	clock := clock + '2 days';
	PERFORM pg_temp.create_stream('backfill', dedupe_for);
	PERFORM topk_refresh(stream, clock) FROM topk_streams;
	RETURN QUERY SELECT stream, c.* FROM topk_streams, pg_temp.compare_hours(stream) c ORDER BY 1;

	CREATE INDEX clicks_ts ON clicks (ts);
	PERFORM topk_refresh('live', clock);
	RETURN QUERY SELECT 'index added', * FROM pg_temp.compare_hours('live');
	PERFORM topk_reconcile('live', hour, hour + '1h') FROM (SELECT DISTINCT date_trunc('hour', ts) FROM clicks) _ (hour);
	RETURN QUERY SELECT 'each hour reconciled', * FROM pg_temp.compare_hours('live');
	DROP INDEX clicks_ts;
	PERFORM topk_drop(stream) FROM topk_streams;
END
$$;

-- One id on five days
INSERT INTO arrivals SELECT ts, ts, 1, 'a' FROM generate_series(timestamptz '2024-05-01 10:00', '2024-05-05 10:00', '1 day') ts;
SELECT * FROM pg_temp.compare_paths('30 days');
SELECT * FROM pg_temp.compare_paths('1 hour');

-- A gap of exactly dedupe_for, a longer one, a repeat across midnight, and a tie in time
TRUNCATE arrivals;
INSERT INTO arrivals SELECT ts, ts, id, ad FROM (VALUES (timestamptz '2024-05-01 10:00', 1, 'first'),
	('2024-05-01 11:00', 1, 'repeat'), ('2024-05-01 12:00', 1, 'repeat'), ('2024-05-01 13:00:00.000001', 1, 'again'),
	('2024-05-01 23:50', 2, 'first'), ('2024-05-02 00:10', 2, 'repeat'),
	('2024-05-02 01:00', 3, 'stored first'), ('2024-05-02 01:00', 3, 'repeat')) _ (ts, id, ad);
SELECT * FROM pg_temp.compare_paths('1 hour');

-- A row that precedes the counted one of its id, one that joins two, and a repeat of a forgotten id
TRUNCATE arrivals;
INSERT INTO arrivals VALUES ('2024-05-02 00:10', '2024-05-02 00:10', 1, 'repeat'),
	('2024-05-02 00:15', '2024-05-01 23:50', 1, 'first'),
	('2024-05-02 01:00', '2024-05-02 01:00', 2, 'first'), ('2024-05-02 02:30', '2024-05-02 02:30', 2, 'repeat'),
	('2024-05-02 02:31', '2024-05-02 01:45', 2, 'repeat'), ('2024-05-02 08:00', '2024-05-02 08:00', 3, 'first'),
	('2024-05-02 09:00', '2024-05-02 09:00', 4, 'first'), ('2024-05-02 10:00', '2024-05-02 01:00', 2, 'repeat');
SELECT * FROM pg_temp.compare_paths('1 hour');

-- Random times and delays
TRUNCATE arrivals;
INSERT INTO arrivals
SELECT date_trunc('hour', ts) + (1 + (hashint4(-i) & 1023) % 5) * interval '1h', ts, i % 60, 'ad' || i % 7
FROM generate_series(1, 400) i,
	LATERAL (SELECT timestamptz '2024-05-01 18:00' + (hashint4(i) & 1048575) % 43200 * interval '1s') _ (ts);
SELECT * FROM pg_temp.compare_paths('1 hour');

-- The first row of an id is purged before the hour of its duplicate is reconciled.  The id is
-- remembered by one stream, and forgotten by the other.
TRUNCATE clicks;
CREATE INDEX ON clicks (ts);
SELECT pg_temp.create_stream('remembered', '30 days'), pg_temp.create_stream('forgotten', '1 hour');
INSERT INTO clicks VALUES ('2024-05-01 23:50', 1, 'a'), ('2024-05-02 00:10', 1, 'a'), ('2024-05-02 00:20', 2, 'b');
SELECT count(topk_refresh(stream, '2024-05-02 00:30')) FROM topk_streams;
SELECT count(topk_refresh(stream, '2024-05-02 02:30')) FROM topk_streams;
SELECT count(topk_refresh(stream, '2024-05-02 02:45')) FROM topk_streams;
DELETE FROM clicks WHERE ts < '2024-05-02';
SELECT count(topk_refresh(stream, '2024-05-03 03:00')) FROM topk_streams;
SELECT stream, window_start, item, count, status FROM topk_history WHERE period = 'day' ORDER BY 1, 2, 3;
SELECT count(topk_drop(stream)) FROM topk_streams;

DROP TABLE clicks, arrivals;
