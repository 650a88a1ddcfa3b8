-- Stores every kind of data under a released version.  Only the stream "live" has a worker, so the
-- others stay as of 2024-03-10 12:00 UTC until the test refreshes them.
CREATE ROLE tenant;
CREATE ROLE dashboard;
CREATE ROLE outsider;

SELECT topk_create('pages', 'events', 'url', 'ts', dimensions => '{country}', refresh_every => NULL);
SELECT topk_create('billing', 'events', 'url', 'ts', weight => 'weight', filter => 'user_id <> 1',
	dimensions => '{country}', event_id => 'event_id', dedupe_for => '7 days', exact => true,
	time_zone => 'Asia/Kolkata', refresh_every => NULL);
SELECT topk_create('approximate', 'events', 'user_id', 'ts', k => 5, reconcile_after => NULL,
	refresh_every => NULL);
SELECT topk_create('sessions', 'events', 'session_id', 'ts', refresh_every => NULL);
SELECT topk_create('live', 'events', 'url', NULL, refresh_every => '100ms');

CREATE TABLE dropped_source (ts timestamptz, url text);
SELECT topk_create('detached', 'dropped_source', 'url', 'ts', refresh_every => NULL);
INSERT INTO dropped_source VALUES ('2024-03-10 11:59:30Z', '/kept');

CREATE PROCEDURE refresh_streams(as_of timestamptz) LANGUAGE sql AS $$
	SELECT topk_refresh(stream, refresh_streams.as_of) FROM topk_streams
	WHERE stream NOT IN ('live', 'federated')
$$;

-- History at every bucket level, with duplicates
CALL write_events(1, 3000, '2024-03-10 11:00Z', '3 days');
CALL refresh_streams('2024-03-10 11:00Z');
CALL write_events(3001, 4000, '2024-03-10 11:55Z', '55 minutes');
CALL write_events(4001, 4500, '2024-03-10 12:00Z', '5 minutes');
CALL write_events(4001, 4050, '2024-03-10 12:00Z', '5 minutes');

-- Late events, which add a version to the ledger, and future events
CALL write_events(4501, 4520, '2024-03-08 12:00Z', '1 hour');
CALL write_events(4521, 4600, '2024-03-10 12:03Z', '2 minutes');
CALL refresh_streams('2024-03-10 12:00Z');
SELECT count(*) FROM topk_reconcile('billing', '2024-03-08 11:00Z', '2024-03-08 12:00Z');
DROP TABLE dropped_source;

SELECT topk_forget('pages', '/3'), topk_forget('pages', 'country', 'c2'), topk_forget('billing', '/3');
SELECT topk_grant('pages', 'tenant', 'country', 'c1'), topk_grant('billing', 'dashboard');

-- The coordinator of the stream on the server "remote"
SELECT topk_federate('federated', '{remote}');
CREATE FOREIGN TABLE remote_events (ts timestamptz, url text, country text)
	SERVER remote OPTIONS (table_name 'events');

-- A pending backfill, and a backlog
SELECT topk_create('backfilling', 'events', 'url', 'ts', refresh_every => NULL);
CALL write_events(4601, 4800, '2024-03-10 12:00Z', '3 hours');

-- Stored values of each item type.  The second of each kind has exceeded its capacity.
CREATE TABLE sketched_events AS TABLE events;
CREATE TABLE summaries AS
SELECT topk_from(url) AS urls, topk_from(user_id, 5) AS users, topk_from(session_id) AS sessions,
	topk_from('10.0.0.0'::inet + user_id % 9, 10, weight) AS addresses, topk_new() AS empty
FROM events;
CREATE TABLE sketches AS
SELECT cms_agg(url) AS urls, cms_agg(user_id, 0.05, 0.01, 1, true) AS users,
	cms_agg(session_id, weight) AS sessions, cms_agg('10.0.0.0'::inet + user_id % 9) AS addresses,
	cms_new() AS empty
FROM events;
