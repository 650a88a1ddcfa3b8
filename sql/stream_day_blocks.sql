-- Long ranges are merged from the stored sums of 16 days, which must follow every change to a day.
\set ECHO none
\i test/oracle.sql
\i test/query_oracle.sql
\set ECHO all
SET TimeZone = 'UTC';
SELECT topk_create('pages', 'oracle.visits', 'item', 'ts', 'weight', k => 5, dimensions => '{site_id}',
	keep_hours => '2 days', refresh_every => NULL, reconcile_after => NULL);

-- Each day has eight steady items and 100 of its own.
INSERT INTO oracle.visits
SELECT timestamptz '2024-01-12' + day * interval '24h' + n * interval '1 min',
	CASE WHEN n <= 8 THEN '/' || n ELSE md5((day, n)::text) END, greatest(1, 100 - 11 * n), 1
FROM generate_series(0, 55) day, generate_series(1, 108) n;
SELECT topk_refresh('pages', '2024-03-09');

CREATE VIEW oracle.blocks AS
SELECT count(*) AS block_count, max(id) AS newest_id FROM topk_internal.bucket WHERE level = 8;
CREATE FUNCTION oracle.check_long_ranges() RETURNS text LANGUAGE sql AS $$
	SELECT oracle.summarize_results(r)
	FROM (VALUES (timestamptz '2024-01-01', NULL::jsonb, NULL::text[], NULL::text[]),
		('2024-01-26', '{"site_id": 1}', NULL, '{/2}'),
		('2024-01-01', NULL, ARRAY['/1', md5('(20,20)')], NULL)) t (since, filters, items, excluded),
		oracle.compare_query('pages', filters => filters, since => since, until => '2024-03-08',
			items => items, excluded_items => excluded, expects_exact => true) r
$$;
SELECT block_count, oracle.check_long_ranges() FROM oracle.blocks;

-- A late event is added to its block when it is read. The eighth part compacts its day.
SELECT newest_id FROM oracle.blocks \gset
CREATE FUNCTION oracle.add_late_event() RETURNS void LANGUAGE sql AS $$
	INSERT INTO oracle.visits VALUES ('2024-02-10', '/late', 900, 1);
	SELECT topk_refresh('pages', '2024-03-09');
$$;
SELECT oracle.add_late_event();
SELECT newest_id <> :newest_id AS is_rebuilt, oracle.check_long_ranges() FROM oracle.blocks;
SELECT count(oracle.add_late_event()) FROM generate_series(1, 7);
SELECT newest_id <> :newest_id AS is_rebuilt, oracle.check_long_ranges() FROM oracle.blocks;

-- Reconciliation replaces a day, and a forgotten item leaves the blocks too.
DELETE FROM oracle.visits WHERE item = '/late';
SELECT count(*) > 0 AS has_reconciled FROM topk_reconcile('pages', '2024-02-10', '2024-02-11', true);
SELECT oracle.check_long_ranges();
SELECT topk_forget('pages', '/1');
SELECT item FROM topk_query('pages', since => '2024-01-01', until => '2024-03-08', k => 1);

-- A block expires with its first day.
SELECT topk_alter('pages', keep_days => '30 days');
SELECT block_count FROM oracle.blocks;

SELECT topk_drop('pages');
SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
