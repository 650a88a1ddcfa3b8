-- Exact counts, reconciliation and the ledger.
\set ECHO none
\i test/oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE sales (ts timestamptz, item text, weight int, value text, flagged boolean DEFAULT false);
CREATE INDEX sales_ts ON sales (ts);
CREATE VIEW oracle.truth AS SELECT * FROM sales WHERE NOT flagged;

-- Flat, signed traffic over two hours: far more items than any summary keeps.
CREATE PROCEDURE pg_temp.load_events(first int, last int) LANGUAGE sql AS $$
	INSERT INTO sales SELECT timestamptz '2024-05-01 22:58' + (i % 4) * interval '1 min',
		'i' || hashint4(i) % 9000, hashint4(-i) % 3 + 1, 'v' || i % 3
	FROM generate_series(first, last) i
$$;
CREATE VIEW oracle.exactness AS
SELECT period, status, bool_and(is_exact AND is_rank_certain) AS is_proven FROM topk_history
GROUP BY 1, 2 ORDER BY 1, 2;
CREATE VIEW oracle.ranking_check AS
SELECT oracle.summarize_results(r) FROM (
SELECT oracle.compare_history('sales', period, slice => slice)
FROM unnest('{minute,hour,day}'::text[]) period, unnest('{NULL,v1}'::text[]) slice
UNION ALL SELECT oracle.compare_windows('sales')) _ (r);
CREATE VIEW oracle.wrong_counts AS
WITH truth AS (
	SELECT period, date_trunc(period, ts) AS window_start, value, item, sum(weight) AS count
	FROM oracle.truth, unnest('{minute,hour,day}'::text[]) period GROUP BY 1, 2, 4, ROLLUP (3)
	HAVING sum(weight) <> 0),
stored AS (
	SELECT period, window_start, NULL AS value, item, count FROM topk_exact_counts
	UNION ALL SELECT period, window_start, value, item, count FROM topk_exact_counts_by_slice)
SELECT (SELECT count(*) FROM truth) AS checked_counts, count(*) AS wrong_counts
FROM ((TABLE truth EXCEPT ALL TABLE stored) UNION ALL (TABLE stored EXCEPT ALL TABLE truth)) d;

SELECT topk_create('sales', 'sales', 'item', 'ts', 'weight', 'NOT flagged', '{value}', k => 10,
	exact => true, refresh_every => NULL);
CALL pg_temp.load_events(1, 12000);
SELECT topk_refresh('sales', '2024-05-01 23:05');
CALL pg_temp.load_events(12001, 24000);
SELECT topk_refresh('sales', '2024-05-01 23:15');
SELECT * FROM oracle.exactness WHERE status <> 'provisional';
TABLE oracle.wrong_counts;

-- One item's series comes from the exact counts, though no summary tracks it.
SELECT item FROM sales GROUP BY item HAVING count(DISTINCT ts) = 3 AND sum(weight) = 2 ORDER BY item
LIMIT 1 \gset
SELECT window_start, count, is_exact,
	(SELECT sum(weight) FROM sales WHERE item = :'item' AND ts = window_start) AS truth
FROM topk_series('sales', '2024-05-01 22:58', '2024-05-01 23:02', '1 min', items => ARRAY[:'item']);

-- Hours are reconciled after reconcile_after, and the ledger takes only finalized days.
SELECT topk_refresh('sales', '2024-05-02 01:59');
SELECT period, window_start, status FROM topk_history WHERE rank = 1 AND period <> 'minute';
SELECT reconciled_through, (SELECT count(*) FROM topk_ledger) AS ledger FROM topk_streams;
SELECT topk_refresh('sales', '2024-05-02 02:00');
TABLE oracle.exactness;
SELECT reconciled_through, (SELECT sum(count) FROM topk_ledger) = (SELECT sum(weight) FROM sales) AS ledger
FROM topk_streams;
TABLE oracle.ranking_check;

-- A repeated reconciliation changes nothing.
CREATE TEMP TABLE history AS TABLE topk_history;
CREATE TEMP TABLE ledger AS TABLE topk_ledger;
SELECT period, status, streamed_total = recounted_total AS same, items_differed
FROM topk_reconcile('sales', '2024-05-01', '2024-05-02');
SELECT (SELECT count(*) FROM (TABLE topk_history EXCEPT TABLE history) d) AS history,
	(SELECT count(*) FROM (TABLE topk_ledger EXCEPT TABLE ledger) d) AS ledger;

-- A late event and a correction each add a version, and edit nothing.
INSERT INTO sales VALUES ('2024-05-01 22:58', :'item', 100, 'v1');
SELECT topk_refresh('sales', '2024-05-02 03:00');
SELECT topk_alter('sales', on_update => 'ignore');
UPDATE sales SET flagged = true WHERE weight = 100;
SELECT period, recounted_total - streamed_total AS change, items_differed
FROM topk_reconcile('sales', '2024-05-01 22:00', '2024-05-01 23:00');
SELECT topk_alter('sales', on_update => 'apply'), topk_refresh('sales', '2024-05-02 03:00');
SELECT day, version, count, adjustment FROM topk_ledger WHERE item = :'item';
SELECT count(*) AS edited FROM (TABLE ledger EXCEPT TABLE topk_ledger) d;
SELECT period, window_start, version FROM topk_history WHERE rank = 1;
TABLE oracle.wrong_counts;
TABLE oracle.ranking_check;

-- Deleted rows remove no count unless trust_source is set.
DELETE FROM sales WHERE ts < '2024-05-01 23:00';
SELECT * FROM topk_reconcile('sales', '2024-05-01', '2024-05-02');
INSERT INTO sales VALUES ('2024-05-01 22:58', 'late_item', 1, 'v1');
SELECT topk_refresh('sales', '2024-05-02 04:00');
SELECT period, window_start, status, total FROM topk_history WHERE rank = 1 AND period <> 'minute';
SELECT period, status, streamed_total, recounted_total, rows_inserted, rows_found
FROM topk_reconcile('sales', '2024-05-01', '2024-05-02', trust_source => true);
TABLE oracle.wrong_counts;
TABLE oracle.ranking_check;
SELECT count(*) AS ledger_differs FROM (
	SELECT item, sum(adjustment) AS n, (array_agg(count ORDER BY version DESC))[1] AS latest
	FROM topk_ledger GROUP BY 1) l
FULL JOIN (SELECT item, sum(weight) FROM oracle.truth GROUP BY 1) t USING (item)
WHERE coalesce(n, 0) <> coalesce(sum, 0) OR n <> latest;
SELECT topk_drop('sales');

-- An approximate stream becomes exact too, and its all-time ranking tightens.
TRUNCATE sales;
SELECT topk_create('sales', 'sales', 'item', 'ts', 'weight', dimensions => '{value}', k => 10,
	refresh_every => NULL);
SELECT topk_refresh('sales', '2024-05-02 00:30');
CALL pg_temp.load_events(1, 12000);
SELECT topk_refresh('sales', '2024-05-02 00:30');
CALL pg_temp.load_events(12001, 24000);
SELECT topk_refresh('sales', '2024-05-02 00:30');
SELECT * FROM oracle.exactness WHERE period <> 'minute';
SELECT topk_refresh('sales', '2024-05-02 02:00');
TABLE oracle.exactness;
SELECT bool_and(is_exact AND is_rank_certain) AS is_proven FROM topk('sales', 'all');
TABLE oracle.ranking_check;

-- It reads the source even where the bounds are exact.
INSERT INTO sales VALUES ('2024-05-02 02:00', 'only', 1);
SELECT topk_refresh('sales', '2024-05-02 05:00');
SELECT period, window_start, status, rows_found IS NOT NULL AS scanned FROM topk_reconciliations;
SELECT topk_drop('sales');

-- Without an index, an approximate stream stays closed, and an exact one is reconciled once a day.
TRUNCATE sales;
DROP INDEX sales_ts;
SELECT topk_create('rough', 'sales', 'item', 'ts', refresh_every => NULL),
	topk_create('exact', 'sales', 'item', 'ts', refresh_every => NULL, exact => true);
CREATE FUNCTION pg_temp.get_statuses(clock timestamptz) RETURNS TABLE (stream text, status text)
LANGUAGE sql AS $$
	SELECT topk_refresh('rough', clock), topk_refresh('exact', clock);
	SELECT stream, status FROM topk_history WHERE period = 'hour'
$$;
INSERT INTO sales VALUES ('2024-05-01 10:00', 'a');
SELECT * FROM pg_temp.get_statuses('2024-05-01 23:00');
SELECT * FROM pg_temp.get_statuses('2024-05-02 02:00');
INSERT INTO sales VALUES ('2024-05-01 10:00', 'a');
SELECT * FROM pg_temp.get_statuses('2024-05-03 01:59');
SELECT * FROM pg_temp.get_statuses('2024-05-03 02:00');
SELECT stream, advice FROM topk_streams;

-- Windows from before a change of filter are rebuilt.
CREATE INDEX ON sales (ts);
INSERT INTO sales VALUES ('2024-05-03 02:00', 'b');
SELECT topk_alter('exact', filter => $$item <> 'b'$$), topk_drop('rough');
SELECT topk_refresh('exact', '2024-05-05');
SELECT item, status FROM topk_history WHERE period = 'day';
SELECT reconciled_through, advice FROM topk_streams;
SELECT period, streamed_total, recounted_total FROM topk_reconcile('exact', '2024-05-03', '2024-05-04');
SELECT reconciled_through, advice FROM topk_streams;
SELECT count(*) FROM topk_reconcile('exact', '2024-05-05', 'infinity');
SELECT topk_drop('exact');

-- Also where no refresh had reached them.
SELECT topk_create('early', 'sales', 'item', 'ts', refresh_every => NULL, exact => true);
SELECT topk_alter('early', filter => 'false');
SELECT topk_refresh('early', '2024-05-05');
SELECT item, count, status FROM topk_history WHERE period = 'day';
SELECT topk_drop('early');

-- Quarter-hour buckets outlast the minutes' exact counts, and then carry bounds.
TRUNCATE sales;
SELECT topk_create('sales', 'sales', 'item', 'ts', k => 2, exact => true, refresh_every => NULL,
	keep_minutes => '1h', keep_hours => '0', keep_days => '3 days');
INSERT INTO sales SELECT '2024-05-01 10:20', 'i' || i FROM generate_series(1, 9000) i;
INSERT INTO sales VALUES ('2024-05-01 11:35', 'z');
SELECT topk_refresh('sales', '2024-05-01 11:00'), topk_refresh('sales', '2024-05-01 11:36');
SELECT window_end, min_count, max_count FROM unnest('{15 min,45 min,1h}'::interval[]) step,
	topk_series('sales', '2024-05-01 10:00', '2024-05-01 11:00', step, items => '{i8999}')
WHERE total > 0;

-- The ledger loses no day: neither one that expires before its reconciliation,
INSERT INTO sales VALUES ('2024-05-09', 'z');
SELECT topk_refresh('sales', '2024-05-10 05:00');

-- nor one whose rows only a reconciliation of its hours has seen.
ALTER TABLE sales DISABLE TRIGGER ALL;
INSERT INTO sales VALUES ('2024-05-10 01:00', 'missed');
SELECT topk_alter('sales');
SELECT count(*) FROM topk_reconcile('sales', '2024-05-10', '2024-05-11');
SELECT topk_refresh('sales', '2024-05-11 02:00');
SELECT day, sum(adjustment) FROM topk_ledger GROUP BY 1 ORDER BY 1;
SELECT topk_drop('sales');

-- With no source rows to reconcile with, the ledger takes days as they close.
CREATE TABLE gone (LIKE sales) USING topk_sink;
SELECT topk_create('sunk', 'gone', 'item', 'ts', refresh_every => NULL, exact => true,
	keep_minutes => '0', keep_hours => '0', keep_days => '3 days');
INSERT INTO gone VALUES ('2024-05-01 10:00', 'a'), ('2024-05-02 00:05', 'a');
SELECT topk_refresh('sunk', '2024-05-02 00:10');
INSERT INTO gone VALUES ('2024-05-01 11:00', 'a');
SELECT topk_refresh('sunk', '2024-05-02 00:11');
SELECT day, item, version, count, adjustment FROM topk_ledger;
SELECT * FROM topk_reconcile('sunk', '2024-05-01', '2024-05-02');

-- Exact counts expire with their buckets, and the ledger stays.
INSERT INTO gone VALUES ('2024-06-01', 'b');
SELECT topk_refresh('sunk', '2024-06-01');
SELECT period, item FROM topk_exact_counts;
SELECT count(*) AS runs FROM topk_internal.run WHERE stream > 0 AND level < 5;
SELECT day, version, count FROM topk_ledger;
SELECT topk_drop('sunk');

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP TABLE sales, gone;
