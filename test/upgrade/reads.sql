-- A user's view over each read function and view, and the results that a released version gave.
CREATE SCHEMA reads;
SET search_path = reads, public;

CREATE VIEW ranking AS
SELECT name, window_name, r.*
FROM unnest('{pages,billing,approximate,sessions,sink,detached,federated,exported}'::text[]) name,
	unnest('{5m,1h,1d,all}'::text[]) window_name, topk(name, window_name) r;
CREATE VIEW slice_ranking AS SELECT * FROM topk('pages', '1d', 10, 'country', 'c1');
CREATE VIEW range_ranking AS
SELECT name, r.* FROM unnest('{pages,billing,approximate,sink,federated}'::text[]) name,
	topk_between(name, '2024-03-08 03:00Z', '2024-03-10 11:30Z') r;
CREATE VIEW estimate AS
SELECT name, item, e.*
FROM (VALUES ('pages', '/2'), ('pages', '/absent'), ('approximate', '4'), ('approximate', '2999'))
	items (name, item), topk_estimate(name, item, '1d') e;
CREATE VIEW series AS
SELECT * FROM topk_series('billing', '2024-03-09 00:30Z', '2024-03-10 10:30Z', '1 hour', 3);
CREATE VIEW trending AS SELECT * FROM topk_trending('pages', '1h', '1 day');
CREATE VIEW json_ranking AS
SELECT d.total, d.window_start, d.window_end, d.as_of, i.*
FROM jsonb_to_record(topk_json('pages', '1h'))
		d (total bigint, window_start text, window_end text, as_of text, items jsonb),
	jsonb_to_recordset(items) i (rank integer, item text, count bigint, is_exact boolean);
CREATE VIEW range_summary AS
SELECT * FROM topk_items(topk_summary_of('sessions', '2024-03-09 00:00Z', '2024-03-10 12:00Z'));

CREATE VIEW rankings AS SELECT * FROM topk_rankings WHERE stream <> 'live';
CREATE VIEW rankings_by_slice AS SELECT * FROM topk_rankings_by_slice;
CREATE VIEW history AS SELECT * FROM topk_history WHERE stream <> 'live' AND rank <= 3;
CREATE VIEW history_by_slice AS SELECT * FROM topk_history_by_slice WHERE rank <= 2;
CREATE VIEW exact_counts AS SELECT * FROM topk_exact_counts WHERE count <> 0;
CREATE VIEW exact_counts_by_slice AS SELECT * FROM topk_exact_counts_by_slice WHERE count <> 0;
CREATE VIEW ledger AS SELECT * FROM topk_ledger;
CREATE VIEW reconciliations AS SELECT * FROM topk_reconciliations;
CREATE VIEW nodes AS SELECT * FROM topk_nodes;
CREATE VIEW streams AS SELECT * FROM topk_streams WHERE stream <> 'live';

CREATE VIEW stored_summaries AS
SELECT name, summary FROM summaries, LATERAL (VALUES ('urls', urls), ('users', users),
	('sessions', sessions), ('addresses', addresses), ('empty', empty)) v (name, summary);
CREATE VIEW summary_items AS SELECT name, i.* FROM stored_summaries, topk_items(summary) i;
CREATE VIEW summary_info AS SELECT name, i.* FROM stored_summaries, topk_info(summary) i;
CREATE VIEW heavy_hitters AS
SELECT name, h.* FROM stored_summaries, topk_heavy_hitters(summary, 0.02) h;
CREATE VIEW summary_estimates AS
SELECT user_id, e.*
FROM summaries, generate_series(0::bigint, 50) user_id, topk_estimate(users, user_id) e;
CREATE VIEW sketch_info AS
SELECT name, i.* FROM sketches, LATERAL (VALUES ('urls', urls), ('users', users),
	('sessions', sessions), ('addresses', addresses), ('empty', empty)) v (name, sketch),
	cms_info(sketch) i;
CREATE VIEW sketch_estimates AS
SELECT n, cms_estimate(urls, '/' || n) AS url, cms_estimate(users, n) AS user_id,
	cms_estimate(sessions, md5(n::text)::uuid) AS session_id,
	cms_estimate(addresses, '10.0.0.0'::inet + n) AS address
FROM sketches, generate_series(0::bigint, 50) n;
CREATE VIEW aggregates AS
SELECT i.* FROM
	(SELECT topk_add(topk_merge(urls) + topk_new(), '/1') AS summary FROM summaries) s,
	(SELECT cms_add(cms_merge(urls) + cms_new(), '/1') AS sketch FROM sketches) c,
	topk_items(summary, 10, sketch) i;

RESET search_path;

/*
 * The rows of each view, as objects keyed by column name.  A view has the
 * columns that existed when it was created, so those that a later version adds
 * are not compared.  Nor are those that depend on the clock, on the rows that
 * the test adds, or on the size of an encoding; a summary is compared through
 * the functions that read it.
 */
CREATE FUNCTION read_views() RETURNS TABLE (view_name name, result jsonb) LANGUAGE plpgsql AS $$
BEGIN
	FOR view_name IN SELECT viewname FROM pg_views WHERE schemaname = 'reads' LOOP
		RETURN QUERY EXECUTE format('SELECT $1, to_jsonb(v) - $2 FROM reads.%I v', view_name)
		USING view_name, '{lag,backlog,bytes,advice,summary}'::text[];
	END LOOP;
END
$$;

CREATE TABLE recorded_reads AS SELECT * FROM read_views();

-- A window that version 1.0.0 called reconciled without reading the source is only closed.
UPDATE recorded_reads SET result = result || '{"status": "closed"}'
WHERE result ->> 'status' = 'reconciled' AND (
	SELECT rows_found IS NULL FROM topk_reconciliations r
	WHERE stream = result ->> 'stream' AND period = replace(result ->> 'period', 'minute', 'hour') AND
		(result ->> 'window_start')::timestamptz <@ tstzrange(window_start, window_end) AND
		recounted_at <= coalesce((result ->> 'recounted_at')::timestamptz, 'infinity')
	ORDER BY recounted_at DESC LIMIT 1);
