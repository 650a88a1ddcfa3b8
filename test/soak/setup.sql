CREATE UNLOGGED TABLE hits (ts timestamptz DEFAULT now(), url text, country int);
SELECT topk_create('hits', 'hits', 'url', 'ts', dimensions => '{country}', k => 20,
	windows => '{10s,1m,all}', close_after => '10s', keep_minutes => '1min');

-- Hours and days expire too slowly to observe, so a second stream advances three hours per sample.
CREATE TABLE replayed (ts timestamptz, url text, id float8 DEFAULT random()) USING topk_sink;
SELECT topk_create('replayed', 'replayed', 'url', 'ts', event_id => 'id', k => 20,
	windows => '{5m,1h,all}', keep_minutes => '1h', keep_hours => '1d', keep_days => '1d',
	refresh_every => NULL);
SELECT topk_refresh('replayed', '2020-01-01');

CREATE TABLE samples (at timestamptz, phase text, lag float8, live_bytes bigint,
	disk_bytes bigint, launcher int, worker_kb bigint);

CREATE PROCEDURE replay_three_hours() LANGUAGE sql AS $$
	INSERT INTO replayed
	SELECT as_of + random() * interval '3h', floor(power(1e7::float8, random()))
	FROM topk_streams, generate_series(1, 5000) WHERE stream = 'replayed';
	SELECT topk_refresh('replayed', (SELECT as_of + '3h' FROM topk_streams WHERE stream = 'replayed'));
$$;

-- Its size is a sawtooth, because parts are compacted when there are eight, and it is larger during
-- the warm-up. The baseline is the peak of a whole week, once the summary of expired days is full.
CREATE TABLE replay_baseline (live_bytes bigint);
DO $$
BEGIN
	FOR i IN 1 .. 23 * 8 LOOP
		CALL replay_three_hours();
		INSERT INTO replay_baseline SELECT bytes FROM topk_streams WHERE stream = 'replayed' AND i > 16 * 8;
		COMMIT;
	END LOOP;
END $$;

-- Free space from the warm-up would hide any growth of the tables.
VACUUM FULL;

CREATE PROCEDURE take_sample(phase text) LANGUAGE sql AS $$
	CALL replay_three_hours();

	INSERT INTO samples
	SELECT now(), phase, lag, (SELECT bytes FROM topk_streams WHERE stream = 'replayed'),
		(SELECT sum(pg_total_relation_size(oid)) FROM pg_class
			WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r'),
		launcher, worker_kb
	FROM topk_streams, (
		SELECT min(pid) FILTER (WHERE backend_type = 'topk_window launcher') AS launcher,
			sum(substring(pg_read_file('/proc/' || pid || '/status', 0, 10000, true)
				FROM 'RssAnon:\s*(\d+)')::bigint) AS worker_kb
		FROM pg_stat_activity WHERE backend_type IN ('topk_window launcher', 'topk_window worker')) pool
	WHERE stream = 'hits'
$$;
