-- After a change of definition or of a type, counts are rebuilt, or their bounds say that they are not.
SET TimeZone = 'UTC';
SET client_min_messages = warning;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE posts (ts timestamptz, tag text, country text, feeling mood);
CREATE TABLE posts_sink (LIKE posts) USING topk_sink;
SELECT count(topk_create(name, name::regclass, 'tag', 'ts', filter => $$tag <> 'leader'$$, windows => '{1h,all}',
	refresh_every => NULL))
FROM unnest('{posts,posts_sink}'::text[]) name;

-- The table "written" has every row, as the oracle.
CREATE TABLE written (LIKE posts);
CREATE PROCEDURE pg_temp.write_posts(clock timestamptz, item text, row_count integer) LANGUAGE sql AS $$
	WITH new_rows AS (
		INSERT INTO written SELECT clock, item, 'NZ', 'sad' FROM generate_series(1, row_count) RETURNING *),
	stored AS (INSERT INTO posts TABLE new_rows)
	INSERT INTO posts_sink TABLE new_rows;
	SELECT topk_refresh(stream, clock) FROM topk_streams
$$;
CREATE FUNCTION pg_temp.check_item(item text, window_name text, dimension text DEFAULT NULL)
RETURNS TABLE (stream text, expected bigint, count bigint, is_within_bounds boolean, is_exact boolean)
LANGUAGE sql AS $$
	SELECT stream, expected, e.count, expected BETWEEN min_count AND max_count, min_count = max_count
	FROM topk_streams, topk_estimate(stream, $1, $2, $3, CASE WHEN $3 IS NOT NULL THEN 'NZ' END) e,
		LATERAL (SELECT count(*) FROM written WHERE tag = $1 AND ts >= coalesce(window_start, ts)) _ (expected)
	ORDER BY 1
$$;
CALL pg_temp.write_posts('2024-05-01 06:00', 'old', 3);
CALL pg_temp.write_posts('2024-05-01 10:00', 'old', 5);
CALL pg_temp.write_posts('2024-05-01 10:01', 'leader', 9);

-- A new dimension leaves the overall counts exact.
SELECT count(topk_alter(stream, dimensions => '{country}')) FROM topk_streams;
SELECT * FROM pg_temp.check_item('old', '1h');
CALL pg_temp.write_posts('2024-05-01 10:02', 'new', 1);
SELECT * FROM pg_temp.check_item('old', '1h', 'country');
SELECT * FROM pg_temp.check_item('old', 'all');

-- A new filter
SELECT count(topk_alter(stream, reset => '{filter}')) FROM topk_streams;
SELECT * FROM pg_temp.check_item('leader', '1h');
CALL pg_temp.write_posts('2024-05-01 10:03', 'new', 1);
SELECT * FROM pg_temp.check_item('leader', '1h');

-- A sink's window is exact once it has rolled past the change.
CALL pg_temp.write_posts('2024-05-01 11:30', 'leader', 2);
SELECT * FROM pg_temp.check_item('leader', '1h', 'country') WHERE stream = 'posts_sink';

-- Where rows are purged, the counts stay, with wide bounds.
DELETE FROM posts WHERE ts < '2024-05-01 07:00';
SELECT count(topk_alter(stream, filter => $$tag <> 'new'$$)) FROM topk_streams;
CALL pg_temp.write_posts('2024-05-01 11:31', 'leader', 1);
SELECT * FROM pg_temp.check_item('old', 'all');
SELECT count(topk_drop(stream)) FROM topk_streams;

-- A renamed enum label
SELECT topk_create('moods', 'posts', 'feeling', 'ts', refresh_every => NULL);
SELECT topk_refresh('moods', '2024-05-01 12:00');
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
INSERT INTO posts VALUES ('2024-05-01 12:00', 'new', 'NZ', 'blue');
SELECT bool_or(is_exact) FROM topk('moods', 'all');
SELECT topk_refresh('moods', '2024-05-01 12:01');
SELECT item, count, is_exact, (SELECT count(*) FROM posts WHERE feeling::text = item) AS expected
FROM topk('moods', 'all');

-- It is refused where a rebuild would restore a forgotten item, or has no rows to read.
SELECT topk_forget('moods', 'glad');
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
SELECT topk_drop('moods'), topk_create('moods', 'posts_sink', '(tag, ARRAY[feeling])', 'ts', refresh_every => NULL);
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
ALTER TYPE mood ADD VALUE 'happy';
SELECT topk_drop('moods');

DROP TABLE posts, posts_sink, written;
DROP TYPE mood;
