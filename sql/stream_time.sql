-- Event time: zones, closing, late and future events, and retention.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE ticks (ts timestamptz, item text DEFAULT 'tick');

-- One event a minute around a clock change.  Days agree with the server's own dates.
CREATE FUNCTION pg_temp.check_calendar(zone text, day timestamptz, OUT day_hours text,
	OUT odd_hours text, OUT days_agree boolean, OUT levels_agree boolean)
LANGUAGE plpgsql AS $$
BEGIN
	TRUNCATE ticks;
	PERFORM topk_create('ticks', 'ticks', 'item', 'ts', time_zone => zone, refresh_every => NULL,
		keep_minutes => NULL);
	SET LOCAL TimeZone = 'Pacific/Chatham';
	INSERT INTO ticks SELECT generate_series(day - interval '30h', day + interval '54h', '1 min');
	SET LOCAL TimeZone = 'America/Sao_Paulo';
	PERFORM topk_refresh('ticks', day + interval '5h');
	PERFORM topk_refresh('ticks', day + interval '100h');
	SET LOCAL TimeZone = 'UTC';

	SELECT string_agg(trim_scale(round(extract(epoch FROM window_end - window_start) / 3600, 2))::text, ' '),
		bool_and(count = (SELECT count(*) FROM ticks
			WHERE (ts AT TIME ZONE zone)::date = (window_start AT TIME ZONE zone)::date))
	INTO day_hours, days_agree FROM topk_history WHERE period = 'day';
	SELECT string_agg(format('%s for %s', window_start, window_end - window_start), ', ')
	INTO odd_hours FROM topk_history WHERE period = 'hour' AND
		(window_end - window_start <> '1h' OR extract(minute FROM window_start AT TIME ZONE zone) <> 0);
	SELECT bool_and(n = 84 * 60 + 1) INTO levels_agree
	FROM (SELECT sum(count) AS n FROM topk_history GROUP BY period
		UNION ALL SELECT count FROM topk('ticks', 'all')) levels;
	PERFORM topk_drop('ticks');
END
$$;
SELECT zone, c.* FROM (VALUES ('Europe/London', timestamptz '2024-03-31'), ('Europe/London', '2024-10-27'),
	('Asia/Kathmandu', '2024-06-01'), ('Australia/Lord_Howe', '2024-04-06'),
	('America/Havana', '2024-03-10'), ('America/Havana', '2024-11-03'),
	('America/Sao_Paulo', '2018-02-18'), ('Pacific/Apia', '2011-12-30')) t (zone, day),
	pg_temp.check_calendar(zone, day) c;

-- A bare offset counts east, as in a timestamp.  Local times are read in the stream's zone.
CREATE TABLE locals (ts timestamp, day date);
INSERT INTO locals VALUES ('2024-06-01 05:45', '2024-06-01'), ('infinity', '5874897-01-01');
SELECT topk_create('ts', 'locals', '1', 'ts', time_zone => '+05:45', refresh_every => NULL),
	topk_create('day', 'locals', '1', 'day', time_zone => 'America/New_York', refresh_every => NULL);
SELECT topk_refresh('ts'), topk_refresh('day');
SELECT stream, first_event, events_skipped FROM topk_streams;
SELECT topk_drop('ts'), topk_drop('day');

TRUNCATE ticks;
SELECT topk_create('ticks', 'ticks', 'item', 'ts', refresh_every => NULL, keep_minutes => '1 day',
	keep_hours => '3 days', keep_days => '10 days');
CREATE VIEW health AS
SELECT watermark, first_event, last_event, events, events_late, events_future, backlog FROM topk_streams;

-- Ranges are half open, and the second of as_of is the last that counts.
INSERT INTO ticks VALUES ('2024-05-01 11:54:59.999999'), ('2024-05-01 11:55:00'),
	('2024-05-01 12:00:00.999999'), ('2024-05-01 12:00:01'), ('2030-01-01');
TABLE health;
SELECT topk_refresh('ticks', '2024-05-01 12:00:00.5');
SELECT window_name, count, window_start, window_end, as_of FROM topk_rankings;
TABLE health;

-- A window closes when the watermark passes its end.
SELECT topk_refresh('ticks', '2024-05-01 12:09:59.9');
SELECT status FROM topk_history WHERE period = 'hour' AND window_start = '2024-05-01 11:00';
SELECT topk_refresh('ticks', '2024-05-01 12:10');
SELECT period, window_start, window_end, count, status, version FROM topk_history;

-- A late event joins each level that still covers it, and raises a closed window's version.
INSERT INTO ticks VALUES ('2024-05-01 11:55:30'), ('2024-04-29 12:00'), ('2024-04-25 12:00'),
	('2022-05-01 12:00');
SELECT topk_refresh('ticks', '2024-05-01 12:10');
SELECT period, window_start, count, status, version FROM topk_history;
SELECT count FROM topk('ticks', 'all');
TABLE health;

-- It costs one part per level, however late it is.
SELECT count(*) AS parts FROM topk_internal.bucket \gset
INSERT INTO ticks VALUES ('2004-05-01');
SELECT topk_refresh('ticks', '2024-05-01 12:10');
SELECT count(*) - :parts AS new_parts FROM topk_internal.bucket;

-- Ranges widen to the buckets still kept, and never past as_of.
SELECT since, until, window_start, window_end, count
FROM (VALUES (timestamptz '2024-05-01 11:54:10', timestamptz '2024-05-01 11:55:10'),
	('2024-04-29 11:59', '2024-04-29 12:01'), ('2024-04-25 11:00', '2024-04-25 13:00'),
	('-infinity', 'infinity')) t (since, until), topk_between('ticks', since, until);

-- Windows advance without events.  Retention goes by the newest event, so nothing expires.
SELECT topk_refresh('ticks', '2024-07-01');
SELECT window_name, count FROM topk_rankings;
SELECT count FROM topk('ticks', '5m');
SELECT period, sum(count) FROM topk_history GROUP BY 1 ORDER BY 1;

-- History outlives the rows, and all time outlives the days.
TRUNCATE ticks;
INSERT INTO ticks VALUES ('2024-07-01');
SELECT topk_refresh('ticks', '2024-07-01');
SELECT period, sum(count) FROM topk_history GROUP BY 1 ORDER BY 1;
SELECT count FROM topk('ticks', 'all');
SELECT count(*) AS parts FROM topk_internal.bucket WHERE stream > 0 AND level < 5;
SELECT topk_drop('ticks');

-- What a window needs is kept, whatever the settings say.
SELECT topk_create('ticks', 'ticks', 'item', 'ts', refresh_every => NULL, windows => '{30m,10h,30d,366d}',
	keep_minutes => '0', keep_hours => '0', keep_days => '0');
INSERT INTO ticks SELECT timestamptz '2024-07-01' - n ^ 4 * interval '1s' FROM generate_series(1, 100) n;
SELECT topk_refresh('ticks', '2024-07-01'), topk_refresh('ticks', '2024-07-01 00:07:31');
SELECT window_name, window_start,
	count = (SELECT count(*) FROM ticks WHERE ts >= window_start) AS agrees
FROM topk_rankings;
SELECT topk_drop('ticks');

-- By arrival time, existing rows count toward all time only.
SELECT topk_create('ticks', 'ticks', 'item', NULL, refresh_every => NULL);
INSERT INTO ticks VALUES ('2001-01-01');
SELECT topk_refresh('ticks');
SELECT window_name, count FROM topk_rankings;
SELECT topk_drop('ticks');

-- The same where the table is too large to read at once.
INSERT INTO ticks SELECT NULL, 'old' FROM generate_series(1, 50000);
SELECT topk_create('ticks', 'ticks', 'item', NULL, refresh_every => NULL);
INSERT INTO ticks VALUES (NULL, 'old'), (NULL, 'new');
SELECT topk_refresh('ticks');
SELECT window_name, item, count, total FROM topk_rankings WHERE window_name IN ('5m', 'all');
SELECT events FROM topk_streams;
SELECT topk_drop('ticks');

DROP VIEW health;
DROP TABLE ticks, locals;
