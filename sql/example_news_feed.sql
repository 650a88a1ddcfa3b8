-- examples/news_feed, against feeds computed from posts and follows alone.
\set ECHO none
\set SHOW_CONTEXT never
SET client_min_messages = warning;
SET jit = off;
BEGIN;
\i examples/news_feed/schema.sql
\i examples/news_feed/workload.sql
SELECT count(topk_alter(stream, reset => '{refresh_every}')) AS paused FROM topk_streams
WHERE stream LIKE 'feed\_%';
COMMIT;
SET search_path = news_feed, public;
\i test/news_feed_oracle.sql
\set ECHO all

UPDATE settings SET hot_authors = 5, max_push = 100, stale_after = '1 hour';
CALL sample_graph(200);

-- At first only the authors over the threshold are hot.  Then the stream adds the costliest.
CALL sample_posts(1, 600);
SELECT array_agg(DISTINCT author) AS pulled,
	array_agg(DISTINCT author) = ARRAY(SELECT user_id FROM users WHERE followers > 100 ORDER BY 1) AS right
FROM posts WHERE is_pulled;
SELECT topk_refresh('feed_fanout');
SELECT ARRAY(SELECT user_id FROM users u WHERE is_hot(u) ORDER BY 1) AS hot, ARRAY(
	(SELECT author FROM posts JOIN follows USING (author) WHERE audience <> 'only_me'
		GROUP BY 1 ORDER BY count(*) DESC LIMIT 5)
	UNION SELECT author FROM follows GROUP BY 1 HAVING count(*) > 100 ORDER BY 1) AS expected;

-- User 30 posts its way into the hot set, and is later pushed out.
SELECT count(publish(30, 'in')) FROM generate_series(1, 100);
SELECT topk_refresh('feed_fanout');
CALL sample_posts(601, 1200);
SELECT count(publish(30, 'hot')) FROM generate_series(1, 3);
UPDATE settings SET hot_authors = 1;
SELECT count(publish(1, 'more')) FROM generate_series(1, 20);
SELECT topk_refresh('feed_fanout');
SELECT count(publish(30, 'out')) FROM generate_series(1, 3);
SELECT body, is_pulled, count(*) FROM posts WHERE author = 30 AND body NOT LIKE 'Post%'
GROUP BY 1, 2 ORDER BY min(post_id);

-- A batch is bounded and resumes.  Doing it all again adds nothing.
SELECT count(*) AS before FROM inboxes \gset
SELECT fan_out(7) > 0 AS worked, fan_out(7) > 0 AS again;
SELECT count(*) - :before AS written FROM inboxes;
CALL drain(97);
SELECT count(*) = (SELECT sum(1 + reach * (NOT is_pulled)::integer) FROM posts) AS all_pushed FROM inboxes;
INSERT INTO fanout_queue SELECT post_id FROM posts WHERE reach > 0 AND NOT is_pulled AND author < 20;
CALL drain();
SELECT count(*) = (SELECT sum(1 + reach * (NOT is_pulled)::integer) FROM posts) AS no_more FROM inboxes;
SELECT * FROM timeline_check;

-- Old posts leave the feed at once, and inboxes when their owner reads or a cleanup runs.
UPDATE posts SET posted_at = posted_at - CASE WHEN post_id <= 12 THEN interval '73 hours'
	ELSE (1400 - post_id) * interval '3 minutes' END;
UPDATE inboxes i SET posted_at = p.posted_at FROM posts p WHERE p.post_id = i.post_id;
SELECT * FROM timeline_check;
CREATE VIEW inbox_sizes AS
SELECT owner, count(*), min(posted_at) < now() - interval '72 hours' AS has_old FROM inboxes GROUP BY 1;
SELECT owner AS heavy, count > 500 AS is_over, has_old FROM inbox_sizes ORDER BY count DESC LIMIT 1 \gset
SELECT :'is_over' AS is_over, :'has_old' AS has_old, jsonb_array_length(posts) FROM page(:heavy);
SELECT count, has_old FROM inbox_sizes WHERE owner = :heavy;
CALL sweep();
SELECT max(count), bool_or(has_old) FROM inbox_sizes;

-- Inboxes can be rebuilt.
CREATE TABLE inboxes_before AS TABLE inboxes;
TRUNCATE inboxes;
DO $$ BEGIN FOR viewer IN 1..200 LOOP CALL rebuild_inbox(viewer); END LOOP; END $$;
SELECT count(*) AS differences FROM inboxes NATURAL FULL JOIN inboxes_before b
WHERE inboxes.owner IS NULL OR b.owner IS NULL;

-- The order is that of engagement counted by GROUP BY, with the page seen above coming last.
CALL sample_reactions(1, 3000);
SELECT topk_refresh('feed_engagement');
CREATE FUNCTION check_order(reader bigint, OUT posts integer, OUT by_engagement boolean,
	OUT newest_first boolean) LANGUAGE plpgsql AS $$
DECLARE
	ranked bigint[];
	newest bigint[];
	actual bigint[];
	cursor text;
BEGIN
	SELECT array_agg(post_id ORDER BY tier, (1 + points) / (hours + 2) ^ 1.5 DESC),
		array_agg(post_id ORDER BY tier, post_id DESC)
	INTO ranked, newest
	FROM (
		SELECT post_id, extract(epoch FROM now() - posted_at) / 3600 AS hours,
			CASE WHEN (reader, post_id) IN (SELECT viewer, post_id FROM seen) THEN 2
				WHEN author = reader THEN 0 ELSE 1 END AS tier,
			(SELECT count(*) + 2 * count(comment) + 4 * count(*) FILTER (WHERE kind = 'reshare')
				FROM reactions r WHERE r.post_id = p.post_id) AS points
		FROM posts p WHERE post_id IN (SELECT true_feed(reader))) scored;
	LOOP
		SELECT actual || ARRAY(SELECT jsonb_path_query(p.posts, '$[*].post_id')::bigint), next_cursor
		INTO actual, cursor FROM page(reader, cursor, 37) p;
		EXIT WHEN cursor IS NULL;
	END LOOP;
	SELECT cardinality(actual), actual = ranked, actual = newest INTO posts, by_engagement, newest_first;
END
$$;
SELECT viewer, c.* FROM unnest(ARRAY[:heavy, 1, 77]) viewer, check_order(viewer) c;

-- A stale or absent stream leaves newest first.
UPDATE settings SET stale_after = '0';
SELECT * FROM check_order(78);
UPDATE settings SET stale_after = '1 hour';
SELECT topk_drop('feed_engagement'), topk_drop('feed_fanout');
SELECT * FROM check_order(79);

-- The hit rate is the share of the reads so far that the top posts had.
SELECT topk_refresh('feed_reads');
WITH all_reads AS (
	SELECT post_id FROM seen UNION ALL
	(SELECT post_id FROM seen WHERE viewer = :heavy ORDER BY seen_at LIMIT 20))
SELECT n, round(hit_rate::numeric, 4) AS hit_rate, round((
	SELECT sum(count) FROM (SELECT count(*) FROM all_reads GROUP BY post_id ORDER BY 1 DESC LIMIT n) top
	) / (SELECT count(*) FROM all_reads), 4) AS expected
FROM cache_hit_rate WHERE n IN (10, 100, 500);

-- Three new users, one rule at a time.
INSERT INTO users VALUES (501), (502), (503);
CREATE FUNCTION get_bodies(posts jsonb) RETURNS jsonb RETURN jsonb_path_query_array(posts, '$[*].body');
CREATE VIEW feeds AS
SELECT viewer, ARRAY(SELECT body FROM timeline(viewer) JOIN posts USING (post_id) ORDER BY post_id)
FROM generate_series(501, 503) viewer;
CALL follow(502, 501);
SELECT publish(501, 'all', link => 'https://a.example/') AS open, publish(501, 'some', 'followers') AS some,
	publish(501, 'me', 'only_me') AS private \gset
SELECT get_bodies(posts) AS at_once FROM page(501);
CALL drain();
TABLE feeds;
CALL react(503, :some, 'like');
CALL react(502, :some, 'reshare');
CALL react(502, :private, 'comment', 'hm');
CALL react(502, :some, 'like');
CALL react(502, :some, 'like');
SELECT count(*) AS likes FROM reactions WHERE post_id = :some;
CALL edit_post(502, :open, 'mine now');
CALL edit_post(501, :open, 'edited');
CALL follow(503, 501);
CALL mute(502, 501);
TABLE feeds;
CALL unmute(502, 501);
CALL block(501, 503);
CALL delete_post(501, :some);
TABLE feeds;
CALL follow(503, 501);
CALL react(503, :open, 'like');
CALL unblock(501, 503);
CALL follow(503, 501);
CALL unfollow(502, 501);
TABLE feeds;
SELECT followers FROM users WHERE user_id = 501;
SELECT publish(999, 'nobody');
\set VERBOSITY terse
SELECT publish(501, 'bad link', link => 'not a link');

-- One author floods four inboxes.  The displaced posts return when a reader drops that author.
UPDATE settings SET inbox_size = 3;
INSERT INTO users SELECT generate_series(601, 606);
DO $$ BEGIN FOR v IN 603..606 LOOP CALL follow(v, 601); CALL follow(v, 602); END LOOP; END $$;
CREATE VIEW flooded AS SELECT viewer, get_bodies(posts) FROM generate_series(603, 606) viewer, page(viewer);
CALL mute(603, 602);
SELECT count(publish(601 + (n > 1)::integer, CASE n WHEN 1 THEN 'friend' ELSE 'flood' END))
FROM generate_series(1, 5) n;
CALL drain();
TABLE flooded;
CALL unmute(603, 602);
CALL mute(604, 602);
CALL unfollow(605, 602);
CALL block(602, 606);
TABLE flooded;

-- Nor do deleted posts hide a hot author's older ones.
UPDATE settings SET max_push = 0;
SELECT array_agg(publish(601, 'pulled ' || n)) AS ids FROM generate_series(1, 4) n \gset
CALL delete_post(601, (:'ids'::bigint[])[4]);
SELECT get_bodies(posts) FROM page(604);
UPDATE settings SET inbox_size = DEFAULT, max_push = 100;

-- A snapshot is stable.  A deleted post drops out of it, and new ones are only counted.
CALL follow(502, 503);
SELECT array_agg(publish(503, n::text)) AS ids FROM generate_series(1, 7) n \gset
CALL drain();
SELECT get_bodies(posts) AS first, next_cursor AS cursor FROM page(502, size => 2) \gset
SELECT count(publish(503, 'new')) FROM generate_series(1, 2);
CALL delete_post(503, (:'ids'::bigint[])[4]);
CALL drain();
SELECT :'first' AS first, get_bodies(posts) AS second, new_posts, restarted FROM page(502, :'cursor', 2);
SELECT get_bodies(posts), next_cursor FROM page(502, :'cursor', 4);

-- It lives 300 seconds past its last use.
UPDATE snapshots SET used_at = used_at - interval '200 seconds';
SELECT restarted FROM page(502, :'cursor');
UPDATE snapshots SET used_at = used_at - interval '200 seconds';
SELECT restarted FROM page(502, :'cursor');
UPDATE snapshots SET used_at = used_at - interval '301 seconds';
SELECT get_bodies(posts), new_posts, restarted FROM page(502, :'cursor', 3);
CALL sweep();
SELECT count(*) AS snapshots FROM snapshots;

-- Sizes and cursors.
SELECT jsonb_array_length(posts) FROM page(:heavy, size => 2147483647);
SELECT page(502, size => 0);
SELECT page(502, size => NULL);
SELECT page(503, :'cursor');
SELECT page(502, '');
CREATE FUNCTION is_rejected(cursor text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	RETURN page(502, cursor) IS NULL;
EXCEPTION WHEN invalid_parameter_value THEN
	RETURN true;
END
$$;
SELECT is_rejected(:'cursor') AS untouched, count(*) AS changed, bool_and(is_rejected(overlay(:'cursor'
	PLACING CASE substr(:'cursor', i, 1) WHEN '0' THEN '1' ELSE '0' END FROM i))) AS all_refused
FROM generate_series(1, length(:'cursor')) i;

SELECT topk_drop('feed_reads');
DROP SCHEMA news_feed CASCADE;
DROP EXTENSION pgcrypto;
