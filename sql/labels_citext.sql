-- An item that is cast to citext is refused, although the planner removes that cast.
\set VERBOSITY terse
CREATE EXTENSION citext;
CREATE TABLE tags AS SELECT unnest('{Pear,pear,PEAR}'::text[]) AS tag;
CREATE VIEW folded_tags AS SELECT tag::citext FROM tags;
CREATE FUNCTION count_tags(k integer) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
	RETURN (SELECT (topk_info(topk_from(tag::citext, k))).tracked FROM tags);
END
$$;
SELECT topk_info(topk_new());
SELECT topk_from(tag::citext) FROM tags;
SELECT cms_agg(tag) OVER () FROM folded_tags;
SELECT topk_add(NULL, tag::citext) FROM tags;
SELECT count_tags(10);

-- Other calls are accepted.
SELECT (topk_info(topk_from(tag::citext::text))).tracked, (topk_info(topk_from(lower(tag::citext)))).tracked,
	length(string_agg(tag::citext, ''))
FROM tags;

-- The same in the statement that loads the library
\connect
SELECT topk_from(tag::citext) FROM tags;
\connect
SELECT cms_agg(tag) OVER () FROM folded_tags;
\connect
SELECT topk_add(NULL, tag::citext) FROM tags;
\connect
CREATE TABLE stored AS SELECT topk_from(tag) FROM folded_tags;
\connect
PREPARE summarize (integer) AS SELECT topk_from(tag::citext, $1) FROM tags;
EXECUTE summarize(10);
\connect
SELECT count_tags(10);
\connect
SELECT (topk_info(topk_from(lower(tag::citext)))).tracked FROM tags;

DROP VIEW folded_tags;
DROP TABLE tags;
DROP FUNCTION count_tags;
DROP EXTENSION citext;
