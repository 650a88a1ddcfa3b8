-- Which values are one member of a distinct count, and which changes invalidate it.
SET TimeZone = 'UTC';
\pset tuples_only on
\pset format unaligned
CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE TABLE posts (id integer, ts timestamptz DEFAULT '2024-03-01 12:00', tag text DEFAULT 'a',
	author text, score numeric, mood mood, likes integer DEFAULT 1);
SELECT ARRAY['count(DISTINCT author COLLATE "C") AS authors', 'count(DISTINCT score) AS scores',
	'count(DISTINCT (author, mood)) FILTER (WHERE id > 1) AS pairs', 'sum(likes) AS likes']
	AS measures \gset
SELECT topk_create('tags', 'posts', 'tag', 'ts', measures => :'measures', refresh_every => NULL);
SELECT topk_refresh('tags', '2024-03-01 12:30');
INSERT INTO posts (id, author, score, mood) VALUES (1, 'secret', 1.0, 'good'), (2, 'secret', 1.00, 'good'),
	(3, 'Secret', 'NaN', 'bad'), (4, NULL, 'NaN', NULL), (5, '', -1, 'bad'), (6, 'secret', NULL, 'bad');
SELECT topk_refresh('tags', '2024-03-01 12:30');
CREATE VIEW compared AS
SELECT measures, ARRAY(SELECT jsonb_object_keys(measure_bounds)) AS inexact, measures = (
	SELECT to_jsonb(e) FROM (SELECT count(*), count(DISTINCT author) AS authors,
		count(DISTINCT score) AS scores, count(DISTINCT (author, mood)) FILTER (WHERE id > 1) AS pairs,
		sum(likes) AS likes FROM posts) e) AS is_equal
FROM topk_query('tags');
SELECT * FROM compared;
SELECT count(*) FROM topk_internal.bucket WHERE position('ecret' IN summary) > 0;
SELECT array_agg(oid ORDER BY oid) AS triggers FROM pg_trigger \gset
SELECT topk_create('tags', 'posts', 'tag', 'ts', measures => :'measures', refresh_every => NULL,
	or_replace => true);
SELECT array_agg(oid ORDER BY oid) = :'triggers' FROM pg_trigger;

-- Members cannot decay, or be subtracted from a total.
SELECT measures -> 'authors' FROM topk_query('tags', half_life => '1d');
SELECT value, total, share FROM topk_query('tags', measure => 'authors', excluded_items => '{b}');

-- topk_alter() refreshes without a repair.  Only a count whose member has changed is invalid.
UPDATE posts SET likes = 5, score = 7 WHERE id = 5;
SELECT topk_alter('tags', k => 99);
SELECT inexact FROM compared;
SELECT topk_refresh('tags', '2024-03-01 12:30');
SELECT * FROM compared;

-- A renamed label has another hash.
ALTER TYPE mood RENAME VALUE 'bad' TO 'poor';
SELECT inexact FROM compared;
INSERT INTO posts (id, author, mood) VALUES (7, 'secret', 'poor');
SELECT topk_refresh('tags', '2024-03-01 12:30');
SELECT * FROM compared;
SELECT topk_drop('tags');

-- The members of a duplicate row do not count.
CREATE TABLE sink (LIKE posts INCLUDING DEFAULTS) USING topk_sink;
SELECT topk_create('tags', 'sink', 'tag', 'ts', event_id => 'id', measures => :'measures',
	refresh_every => NULL);
INSERT INTO sink SELECT * FROM posts;
SELECT topk_refresh('tags', '2024-03-01 12:30');
INSERT INTO sink (id, author) VALUES (1, 'other');
SELECT topk_refresh('tags', '2024-03-01 12:30');
SELECT * FROM compared;
SELECT topk_drop('tags');
DROP VIEW compared;
DROP TABLE posts, sink;
DROP TYPE mood;
