-- Updates, deletes, moves, partitions and disabled triggers, each with its expected counts.
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SET client_min_messages = warning;

-- The all-time ranking, with "~" after a count that is not exact.
CREATE FUNCTION format_ranking(stream text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(item || '=' || count || CASE WHEN is_exact THEN '' ELSE '~' END, ' ' ORDER BY rank)
	FROM topk(stream, 'all')
$$;
CREATE FUNCTION refresh_ranking(stream text, as_of timestamptz DEFAULT '2025-03-02 09:30')
RETURNS text LANGUAGE sql AS $$
	SELECT topk_refresh(stream, as_of);
	SELECT format_ranking(stream);
$$;
\pset tuples_only on
\pset format unaligned

-- A corrected quantity, and rows that enter and leave the filter.
CREATE TABLE orders (id int PRIMARY KEY, ts timestamptz DEFAULT '2025-03-02 09:10', sku text,
	quantity int, is_paid boolean DEFAULT true, note text);
SELECT topk_create('s', 'orders', 'sku', 'ts', weight => 'quantity', filter => 'is_paid',
	refresh_every => NULL);
INSERT INTO orders (id, sku, quantity) VALUES (1, 'a', 1000000), (2, 'b', 5), (3, 'c', 2);
SELECT refresh_ranking('s');
UPDATE orders SET quantity = 1 WHERE id = 1;
SELECT refresh_ranking('s');
UPDATE orders SET is_paid = false WHERE id = 2;
SELECT refresh_ranking('s');
UPDATE orders SET is_paid = true, sku = 'd' WHERE id = 2;
INSERT INTO orders (id, sku, quantity) VALUES (3, 'c', 7) ON CONFLICT (id) DO UPDATE SET quantity = 9;
SELECT refresh_ranking('s');

-- An update that changes no event queues nothing.  One by a BEFORE trigger is followed.
UPDATE orders SET note = 'n', quantity = quantity;
SELECT count(*) FROM topk_internal.queue WHERE stream > 0;
CREATE FUNCTION copy_note() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN NEW.sku := NEW.note; RETURN NEW; END';
CREATE TRIGGER copy_note BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION copy_note();
UPDATE orders SET note = 'e' WHERE id = 1;
DROP FUNCTION copy_note CASCADE;
SELECT refresh_ranking('s');

-- 'ignore' changes no count.  Going back to 'apply' catches up.
SELECT topk_alter('s', on_update => 'ignore');
UPDATE orders SET quantity = 100 WHERE id = 1;
SELECT refresh_ranking('s');
SELECT topk_alter('s', on_update => 'apply');
SELECT format_ranking('s');
SELECT refresh_ranking('s');

-- 'keep': a purge and an outbox erase nothing.
DELETE FROM orders WHERE id = 1;
BEGIN;
INSERT INTO orders (id, sku, quantity) VALUES (4, 'outbox', 1);
DELETE FROM orders WHERE id = 4;
INSERT INTO orders (id, sku, quantity) VALUES (4, 'outbox', 1);
UPDATE orders SET note = 'sent' WHERE id = 4;
DELETE FROM orders WHERE id = 4;
COMMIT;
SELECT refresh_ranking('s');

-- A move counts once: in either order, twice in a transaction, after an update, and across a refresh.
WITH moved AS (DELETE FROM orders RETURNING *) INSERT INTO orders SELECT * FROM moved;
BEGIN;
INSERT INTO orders SELECT id + 10, ts, sku, quantity FROM orders;
DELETE FROM orders WHERE id < 10;
WITH moved AS (DELETE FROM orders RETURNING *) INSERT INTO orders SELECT * FROM moved;
COMMIT;
BEGIN;
UPDATE orders SET note = 'archived';
WITH moved AS (DELETE FROM orders RETURNING *) INSERT INTO orders SELECT * FROM moved;
SAVEPOINT before_refresh;
SELECT refresh_ranking('s');
ROLLBACK TO before_refresh;
SELECT refresh_ranking('s');
COMMIT;
SELECT refresh_ranking('s');

-- No move: the delete is rolled back, or the time differs by a microsecond.
BEGIN;
SAVEPOINT before_delete;
DELETE FROM orders;
ROLLBACK TO before_delete;
INSERT INTO orders (id, sku, quantity) VALUES (20, 'c', 9);
DELETE FROM orders WHERE sku = 'd';
INSERT INTO orders VALUES (21, '2025-03-02 09:10:00.000001', 'd', 5);
COMMIT;
SELECT refresh_ranking('s');

-- 'subtract' equals the table, from the change of the option on.
SELECT topk_alter('s', on_delete => 'subtract');
SELECT refresh_ranking('s');
DELETE FROM orders WHERE sku = 'd';
SELECT refresh_ranking('s');
TRUNCATE orders;
SELECT format_ranking('s');
INSERT INTO orders (id, sku, quantity) VALUES (1, 'z', 1);
SELECT refresh_ranking('s');
SELECT topk_get_definition('s') ~ 'on_delete => ''subtract''';

-- Refusals.
SELECT topk_alter('s', on_update => 'ignore');
SELECT topk_alter('s', on_delete => 'erase');
SELECT topk_create('arrival', 'orders', 'sku', NULL, on_delete => 'subtract');
CREATE TABLE sink (ts timestamptz, item text) USING topk_sink;
SELECT topk_create('sunk', 'sink', 'item', 'ts', on_delete => 'subtract');
SELECT topk_internal.make_event(1, 'orders'::regclass, now());
SELECT topk_drop('s');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'orders'::regclass;
DROP TABLE orders, sink;

-- A row's time moves to the next day, and the ledger gets an adjustment.
CREATE TABLE clicks (ts timestamptz, ad text);
CREATE INDEX ON clicks (ts);
SELECT topk_create('s', 'clicks', 'ad', 'ts', exact => true, refresh_every => NULL);
INSERT INTO clicks VALUES ('2025-03-01 23:50', 'a'), ('2025-03-01 12:00', 'b');
SELECT refresh_ranking('s');
UPDATE clicks SET ts = '2025-03-02 00:05' WHERE ad = 'a';
SELECT refresh_ranking('s', '2025-03-03 09:00');
SELECT day::date, item, version, count, adjustment FROM topk_ledger ORDER BY 1, 2, 3;
SELECT window_start, item, count, status FROM topk_exact_counts WHERE period = 'day' ORDER BY 1;
SELECT topk_drop('s');
TRUNCATE clicks;

-- Rows loaded while the triggers are disabled: past, current and future ones.
SELECT topk_create('s', 'clicks', 'ad', 'ts', refresh_every => NULL);
SELECT topk_create('arrival', 'clicks', 'ad', NULL, refresh_every => NULL);
INSERT INTO clicks VALUES ('2025-02-01', 'purged'), ('2025-03-02 09:00', 'a'), ('2025-03-02 11:00', 'a');
DELETE FROM clicks WHERE ad = 'purged';
SELECT refresh_ranking('s');
ALTER TABLE clicks DISABLE TRIGGER ALL;
INSERT INTO clicks SELECT timestamptz '2025-03-02 07:00' + i * interval '5 min', 'b' FROM generate_series(1, 50) i;
SELECT refresh_ranking('s');
ALTER TABLE clicks ENABLE TRIGGER ALL;
SELECT refresh_ranking('s');
SELECT refresh_ranking('s', '2025-03-02 12:00');
SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgrelid = 'clicks'::regclass;
SELECT refresh_ranking('arrival', NULL);

-- In an hour that has lost rows, bounds stay wide until the user trusts the source.
DELETE FROM clicks WHERE ts = '2025-03-02 07:05';
ALTER TABLE clicks DISABLE TRIGGER USER;
ALTER TABLE clicks ENABLE TRIGGER USER;
SELECT refresh_ranking('s', '2025-03-02 12:00');
SELECT item, min_count, max_count, status FROM topk_history
WHERE stream = 's' AND period = 'hour' AND window_start = '2025-03-02 07:00';
SELECT count(*) FROM topk_reconcile('s', '2025-03-02 07:00', '2025-03-02 08:00', trust_source => true);
SELECT format_ranking('s');
SELECT topk_drop('s'), topk_drop('arrival');
DROP TABLE clicks;

-- Partitions.  The foreign key makes the server evaluate the parent's UPDATE trigger for a move.
CREATE TABLE hits (id int, ts timestamptz, url text, UNIQUE (id, ts)) PARTITION BY RANGE (ts);
CREATE TABLE hits_default PARTITION OF hits DEFAULT;
CREATE TABLE hits_march PARTITION OF hits FOR VALUES FROM ('2025-03-01') TO ('2025-04-01');
CREATE TABLE links (id int, ts timestamptz, FOREIGN KEY (id, ts) REFERENCES hits (id, ts));
SELECT topk_create('s', 'hits', 'url', 'ts', refresh_every => NULL);
SELECT topk_create('ignoring', 'hits', 'url', 'ts', on_update => 'ignore', refresh_every => NULL);
SELECT topk_create('subtracting', 'hits', 'url', 'ts', on_delete => 'subtract', refresh_every => NULL);
SELECT topk_create('march', 'hits_march', 'url', 'ts', refresh_every => NULL);
CREATE VIEW rankings AS SELECT stream, refresh_ranking(stream)
FROM unnest('{s,ignoring,subtracting,march}'::text[]) stream;
INSERT INTO hits SELECT i, '2025-02-10', 'feb' FROM generate_series(1, 100) i;
INSERT INTO hits VALUES (101, '2025-03-01', 'march'), (102, '2025-03-01', 'march');
UPDATE hits SET ts = '2024-01-01', url = 'moved' WHERE id = 101;
TABLE rankings;
WITH moved AS (UPDATE hits SET ts = '2024-01-01' WHERE id = 102 RETURNING *)
INSERT INTO hits SELECT id, '2025-03-01', 'copy' FROM moved;
TABLE rankings;
DROP TABLE links;
SELECT topk_alter('ignoring', on_update => 'apply');

-- What pg_partman's partition_data_proc() does.
BEGIN;
CREATE TEMP TABLE batch (LIKE hits) ON COMMIT DROP;
WITH moved AS (DELETE FROM hits_default WHERE url = 'feb' RETURNING *) INSERT INTO batch SELECT * FROM moved;
CREATE TABLE hits_february (LIKE hits);
ALTER TABLE hits ATTACH PARTITION hits_february FOR VALUES FROM ('2025-02-01') TO ('2025-03-01');
WITH moved AS (DELETE FROM batch RETURNING *) INSERT INTO hits SELECT * FROM moved;
COMMIT;
SELECT refresh_ranking('s'), refresh_ranking('subtracting');

-- An attached partition counts once, and invalidates only its range.
CREATE TABLE hits_january (LIKE hits);
INSERT INTO hits_january SELECT i, '2025-01-10', 'jan' FROM generate_series(1, 7) i;
BEGIN;
ALTER TABLE hits ATTACH PARTITION hits_january FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
SELECT topk_backfill('s', 'hits_january');
COMMIT;
SELECT format_ranking('s');
SELECT item, count, is_exact FROM topk_between('s', '2025-02-01', '2025-03-01');
SELECT refresh_ranking('s'), refresh_ranking('subtracting');
ALTER TABLE hits DETACH PARTITION hits_january;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'hits_january'::regclass;
SELECT refresh_ranking('s'), refresh_ranking('subtracting');
ALTER TABLE hits ATTACH PARTITION hits_january FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
SELECT refresh_ranking('s'), refresh_ranking('subtracting');
TRUNCATE hits_february;
SELECT refresh_ranking('s'), refresh_ranking('subtracting');
DROP TABLE hits_january;
SELECT refresh_ranking('s'), refresh_ranking('subtracting');
SELECT count(topk_drop(stream)) FROM topk_streams;
DROP VIEW rankings;
DROP TABLE hits;

-- Retractions leave a summary's bounds wide, and a repair tightens them.
CREATE TABLE votes (ts timestamptz, item text, voter int);
SELECT topk_create('s', 'votes', 'item', 'ts', k => 5, on_delete => 'subtract', refresh_every => NULL);
INSERT INTO votes SELECT '2025-03-02 09:10', 'i' || i % 60000 FROM generate_series(1, 100000) i;
SELECT refresh_ranking('s') IS NOT NULL;
DELETE FROM votes;
INSERT INTO votes SELECT '2025-03-02 09:20', item FROM unnest('{x,y,z}'::text[]) item;
SELECT refresh_ranking('s');
SELECT topk_drop('s');
TRUNCATE votes;

-- A move of more rows than fit in memory.
SELECT topk_create('s', 'votes', 'item', 'ts', refresh_every => NULL);
INSERT INTO votes SELECT '2025-03-02 09:10', 'i' || i % 2 FROM generate_series(1, 70000) i;
BEGIN;
INSERT INTO votes SELECT ts, item, 1 FROM votes;
SAVEPOINT before_delete;
DELETE FROM votes;
ROLLBACK TO before_delete;
DELETE FROM votes WHERE voter IS NULL AND item = 'i0';
COMMIT;
SELECT refresh_ranking('s');
SELECT topk_drop('s');
TRUNCATE votes;

-- With an event_id, a changed row may have been the duplicate.
SELECT topk_create('s', 'votes', 'item', 'ts', event_id => 'voter', on_delete => 'subtract',
	refresh_every => NULL);
INSERT INTO votes VALUES ('2025-03-02 09:10', 'first', 1), ('2025-03-02 09:11', 'second', 1);
SELECT refresh_ranking('s');
UPDATE votes SET item = 'changed' WHERE item = 'second';
SELECT refresh_ranking('s');
DELETE FROM votes WHERE item = 'first';
SELECT refresh_ranking('s');
SELECT topk_drop('s');
TRUNCATE votes;

-- Subtracted rows make no duplicates, whether their ids were remembered, queued or buffered.
SELECT topk_create('s', 'votes', 'item', 'ts', event_id => 'voter', refresh_every => NULL);
INSERT INTO votes VALUES ('2025-03-02 09:10', 'purged', 0);
DELETE FROM votes;
SELECT refresh_ranking('s');
SELECT topk_alter('s', on_delete => 'subtract');
SELECT refresh_ranking('s');
INSERT INTO votes SELECT '2025-03-02 09:10', 'old', i FROM generate_series(0, 2999) i;
SELECT refresh_ranking('s');
INSERT INTO votes VALUES ('2025-03-02 09:10', 'old', 3000);
BEGIN;
INSERT INTO votes VALUES ('2025-03-02 09:10', 'old', 3001);
TRUNCATE votes;
COMMIT;
SELECT refresh_ranking('s');
INSERT INTO votes VALUES ('2025-03-02 09:10', 'remembered', 999);
SELECT refresh_ranking('s');
INSERT INTO votes VALUES ('2025-03-02 09:10', 'queued', 3000);
SELECT refresh_ranking('s');
INSERT INTO votes VALUES ('2025-03-02 09:10', 'buffered', 3001);
SELECT refresh_ranking('s');
SELECT topk_drop('s');
TRUNCATE votes;

-- A row that moves to the next hour is no duplicate of itself.  First, a row is in an expired day.
CREATE INDEX votes_ts ON votes (ts);
SELECT topk_create('s', 'votes', 'item', 'ts', event_id => 'voter', windows => '{1h,all}',
	keep_minutes => '1h', keep_hours => '1d', keep_days => '3d', refresh_every => NULL);
INSERT INTO votes VALUES ('2025-02-01', 'expired', 1), ('2025-03-02 08:40', 'other', 2),
	('2025-03-02 08:50', 'moved', 3);
SELECT refresh_ranking('s');
UPDATE votes SET ts = CASE voter WHEN 1 THEN ts + '1 min' ELSE ts + '20 min' END WHERE voter <> 2;
SELECT refresh_ranking('s');
SELECT topk_drop('s');
TRUNCATE votes;

-- Then its old hour loses a row.  With 'keep', that may have had its id, so the bounds stay wide.
CREATE TABLE ballots (LIKE votes INCLUDING INDEXES) PARTITION BY LIST (item);
CREATE TABLE ballots_lost PARTITION OF ballots FOR VALUES IN ('lost');
CREATE TABLE ballots_default PARTITION OF ballots DEFAULT;
SELECT topk_create(on_delete, 'ballots', 'item', 'ts', event_id => 'voter', on_delete => on_delete,
	refresh_every => NULL) FROM unnest('{keep,subtract}'::text[]) on_delete;
INSERT INTO ballots VALUES ('2025-03-02 08:40', 'lost', 1), ('2025-03-02 08:50', 'moved', 2);
SELECT refresh_ranking('keep', '2025-03-02 10:30'), refresh_ranking('subtract', '2025-03-02 10:30');
TRUNCATE ballots_lost;
UPDATE ballots SET ts = '2025-03-02 09:10';
SELECT refresh_ranking('keep', '2025-03-02 10:30'), refresh_ranking('subtract', '2025-03-02 10:30');
SELECT count(*) FROM topk_reconcile('keep', '2025-03-02 09:00', '2025-03-02 10:00', trust_source => true);
SELECT item, count, is_exact FROM topk_between('keep', '2025-03-02 09:00', '2025-03-02 10:00');
SELECT topk_drop('keep'), topk_drop('subtract');
DROP TABLE ballots;
DROP INDEX votes_ts;

-- A row that fails the backfill can be corrected.
INSERT INTO votes SELECT '2025-03-02 09:10', 'a', least(i, 1) FROM generate_series(0, 30000) i;
SELECT topk_create('s', 'votes', 'item', 'ts', weight => '1 / voter', refresh_every => NULL);
\set VERBOSITY terse
SELECT refresh_ranking('s');
UPDATE votes SET voter = 1 WHERE voter = 0;
SELECT refresh_ranking('s');
SELECT topk_drop('s');
DROP TABLE votes;
DROP FUNCTION format_ranking, refresh_ranking;
