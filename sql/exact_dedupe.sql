-- Counting each event id once.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE clicks (ts timestamptz, id text, ad text);
CREATE INDEX ON clicks (ts);
SELECT topk_create('ads', 'clicks', 'ad', 'ts', event_id => 'id', refresh_every => NULL,
	reconcile_after => NULL);
CREATE VIEW counted AS SELECT string_agg(r.item || '=' || count, ' ') AS counts, events, events_duplicate
FROM topk_rankings r JOIN topk_streams USING (stream) WHERE window_name = 'all' GROUP BY 2, 3;

-- Within a batch and across refreshes.  NULL is never a duplicate; the empty id and long ones are ids.
INSERT INTO clicks SELECT '2024-05-01 10:00', id, ad FROM (VALUES ('1', 'a'), ('1', 'a'), (NULL, 'null'),
	(NULL, 'null'), ('', 'empty'), ('', 'empty'), (repeat('x', 99999), 'long'),
	(repeat('x', 99999), 'long'), (repeat('x', 99998), 'long')) t (id, ad);
SELECT topk_refresh('ads', '2024-05-01 10:30');
TABLE counted;

-- A duplicate may arrive more than an hour later,
INSERT INTO clicks VALUES ('2024-05-01 10:00', '1', 'a'), ('2024-05-01 15:00', 'early', 'b');
SELECT topk_refresh('ads', '2024-05-01 11:30');
TABLE counted;
INSERT INTO clicks VALUES ('2024-05-01 10:00', '1', 'a');
SELECT topk_refresh('ads', '2024-05-01 11:30:01');
TABLE counted;

-- or more than an hour after the arrival of a future event.
SELECT topk_refresh('ads', '2024-05-01 15:59');
INSERT INTO clicks VALUES ('2024-05-01 15:00', 'early', 'b');
SELECT topk_refresh('ads', '2024-05-01 16:00');
TABLE counted;

-- The state expires.
SELECT topk_refresh('ads', '2024-05-02 07:00');
SELECT topk_refresh('ads', '2024-05-02 08:00');
SELECT count(*) FROM topk_internal.seen_ids WHERE stream > 0;

-- Reconciliation counts an id at its earliest time, and again after a gap of more than dedupe_for.
INSERT INTO clicks VALUES ('2024-05-01 09:00', '1', 'a'), ('2024-05-02 01:00', 'early', 'b');
SELECT topk_refresh('ads', '2024-05-02 08:00');
SELECT period, window_start, streamed_total, recounted_total
FROM topk_reconcile('ads', '2024-05-01 10:00', '2024-05-01 11:00');
SELECT count(*) FROM topk_reconcile('ads', '2024-05-01', '2024-05-03');
SELECT window_start, item, count FROM topk_history WHERE period = 'hour' AND item IN ('a', 'b');
SELECT topk_drop('ads');

-- Correcting one hour moves an id out of another, and trusts the source in no other.
TRUNCATE clicks;
SELECT topk_create('ads', 'clicks', 'ad', 'ts', event_id => 'id', refresh_every => NULL, exact => true,
	dedupe_for => '3h');
INSERT INTO clicks VALUES ('2024-05-01 09:59', '1', NULL), ('2024-05-01 10:01', '1', 'a'),
	('2024-05-01 12:00', '2', 'purged');
SELECT topk_refresh('ads', '2024-05-03');
DELETE FROM clicks WHERE ad = 'purged';
UPDATE clicks SET ad = 'a';
SELECT period, window_start, status, streamed_total, recounted_total
FROM topk_reconcile('ads', '2024-05-01 09:00', '2024-05-01 10:00', trust_source => true);
SELECT item, version, count FROM topk_ledger ORDER BY 1;
SELECT topk_drop('ads');

-- Rising, falling and random ids, each batch half new, against DISTINCT.
TRUNCATE clicks;
SELECT topk_create('ads', 'clicks', 'ad', 'ts', event_id => 'id', refresh_every => NULL);
DO $$
BEGIN
	FOR batch_index IN 1..30 LOOP
		INSERT INTO clicks SELECT '2024-05-01 10:00', id, ad
		FROM generate_series(batch_index * 600, batch_index * 600 + 1199 / (1 + batch_index % 4 * 5)) i,
			LATERAL (VALUES (i::text, 'rising'), ((-i)::text, 'falling'), (md5(i::text), 'random'),
				(md5((i % 977)::text), 'random')) t (id, ad);
		PERFORM topk_refresh('ads', '2024-05-01 10:00');
	END LOOP;
END
$$;
SELECT item, count = (SELECT count(DISTINCT id) FROM clicks WHERE ad = item) AS agrees FROM topk('ads', 'all');
SELECT events + events_duplicate = (SELECT count(*) FROM clicks) AS adds_up FROM topk_streams;
SELECT topk_drop('ads');

-- A composite id ranks by distinct people.
TRUNCATE clicks;
SELECT topk_create('ads', 'clicks', 'ad', 'ts', event_id => '(id, ad)', refresh_every => NULL);
INSERT INTO clicks SELECT now(), who, ad
FROM (VALUES ('ann', 'a', 50), ('ann', 'b', 1), ('bo', 'b', 1)) t (who, ad, n), generate_series(1, n);
SELECT topk_refresh('ads');
TABLE counted;
SELECT topk_drop('ads');

DROP VIEW counted;
DROP TABLE clicks;
