-- Values that GROUP BY puts together count together, and no dimension value removes a row.
CREATE TYPE amount_range AS RANGE (subtype = numeric);
CREATE TYPE float_range AS RANGE (subtype = float8);
CREATE TYPE span_range AS RANGE (subtype = interval);
CREATE DOMAIN price AS numeric;
CREATE TYPE price_range AS RANGE (subtype = price);
CREATE TYPE amounts_range AS RANGE (subtype = numeric[]);
CREATE TYPE money_pair AS (currency text, amount numeric);
CREATE TYPE pair_range AS RANGE (subtype = money_pair);
CREATE TYPE nested_range AS RANGE (subtype = numrange);

CREATE FUNCTION pg_temp.compare_with_group_by(type_name text, spellings text[],
	OUT expected_counts bigint[], OUT counts bigint[], OUT first_item text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE typed AS SELECT unnest(%L::text[])::%s AS item', spellings, type_name);
	PERFORM topk_create('typed', 'typed', 'item', NULL, refresh_every => NULL);
	INSERT INTO typed TABLE typed;
	PERFORM topk_refresh('typed');
	expected_counts := ARRAY(SELECT count(*) FROM typed GROUP BY item ORDER BY 1 DESC);
	counts := ARRAY(SELECT count FROM topk('typed', 'all'));
	first_item := (SELECT item FROM topk('typed', 'all', 1));
	PERFORM topk_drop('typed');
	DROP TABLE typed;
END
$$;
SELECT type_name, result.* FROM (VALUES
	('amount_range', ARRAY['[1.0,2)', '[1,2.00)', '(,2)', 'empty']),
	('amount_multirange', ARRAY['{[1.0,2),[3,)}', '{[1,2.00),[3.0,)}', '{}']),
	('float_range', ARRAY['[-0,1)', '[0,1)', '[0,2)']),
	('span_range', ARRAY['[24 hours,)', '[1 day,)', '[25 hours,)']),
	('price_range', ARRAY['[1.50,2)', '[1.5,2)', '[1,2)']),
	('amounts_range', ARRAY['["{1.0,NULL}",)', '["{1,NULL}",)', '[{},)']),
	('pair_range', ARRAY['["(EUR,1.0)",)', '["(EUR,1)",)', '["(USD,)",)']),
	('nested_range', ARRAY['["[1.0,2)",)', '["[1,2)",)', '["[1,3)",)'])
) cases (type_name, spellings), pg_temp.compare_with_group_by(type_name, spellings) result;

-- A range whose bounds have no canonical text is refused.
\set VERBOSITY terse
CREATE COLLATION any_case FROM "C";
CREATE TYPE word_range AS RANGE (subtype = text, collation = any_case);
UPDATE pg_collation SET collisdeterministic = false WHERE collname = 'any_case'; -- needs no ICU
CREATE TYPE relation_range AS RANGE (subtype = regclass);
CREATE OPERATOR CLASS reversed_ops FOR TYPE integer USING btree AS OPERATOR 1 >, OPERATOR 2 >=, OPERATOR 3 =,
	OPERATOR 4 <=, OPERATOR 5 <, FUNCTION 1 btint4cmp(integer, integer);
CREATE TYPE reversed_range AS RANGE (subtype = integer, subtype_opclass = reversed_ops);
CREATE TYPE pattern_range AS RANGE (subtype = text, subtype_opclass = text_pattern_ops);
CREATE FUNCTION compare_magnitudes(a integer, b integer) RETURNS integer IMMUTABLE RETURN btint4cmp(abs(a), abs(b));
CREATE OPERATOR CLASS magnitude_ops FOR TYPE integer USING btree AS FUNCTION 1 compare_magnitudes(integer, integer);
CREATE TYPE magnitude_range AS RANGE (subtype = integer, subtype_opclass = magnitude_ops);
CREATE TABLE refused (words word_multirange, relations relation_range, magnitudes magnitude_range,
	reversed reversed_range, patterns pattern_range);
SELECT topk_create('refused', 'refused', 'words', NULL);
SELECT topk_create('refused', 'refused', 'relations', NULL);
SELECT topk_create('refused', 'refused', 'magnitudes', NULL);

-- An operator class that has the subtype's equality is accepted.
SELECT topk_create('accepted', 'refused', '(reversed, patterns)', NULL, refresh_every => NULL);
SELECT topk_drop('accepted');
DROP TABLE refused;
\set VERBOSITY default

-- A row whose dimension value is too long for a slice counts overall, and in its other slices.
CREATE TABLE pages (ts timestamptz DEFAULT '2024-05-01 10:00Z', url text, referrer text, country text);
CREATE TABLE pages_sink (LIKE pages INCLUDING DEFAULTS) USING topk_sink;
CREATE INDEX ON pages (ts);
SELECT count(topk_create(name, name::regclass, 'url', 'ts', dimensions => '{referrer,country}', refresh_every => NULL))
FROM unnest('{pages,pages_sink}'::text[]) name;
INSERT INTO pages (url, referrer, country)
VALUES ('/a', repeat('r', 16385), 'NZ'), ('/a', repeat('r', 16385), 'NZ'), ('/b', 'search', 'NZ');
INSERT INTO pages_sink TABLE pages;
SELECT count(topk_refresh(name, '2024-05-01 14:00Z')) FROM unnest('{pages,pages_sink}'::text[]) name;
SELECT stream, r.item, count, total, events_skipped FROM topk_rankings r JOIN topk_streams USING (stream)
WHERE window_name = 'all' ORDER BY 1, 2;
SELECT dimension, value, item, count FROM topk_rankings_by_slice
WHERE stream = 'pages' AND window_name = 'all' ORDER BY 1, 2, 3;
SELECT * FROM topk('pages', 'all', dimension => 'referrer', value => repeat('r', 16385));
SELECT topk_drop('pages'), topk_drop('pages_sink');

SET client_min_messages = warning;
DROP TABLE pages, pages_sink;
DROP TYPE amount_range, float_range, span_range, price_range, price, amounts_range, pair_range, money_pair,
	nested_range, word_range, relation_range, reversed_range, pattern_range, magnitude_range;
DROP OPERATOR FAMILY reversed_ops USING btree;
DROP FUNCTION compare_magnitudes CASCADE;
DROP OPERATOR FAMILY magnitude_ops USING btree;
DROP COLLATION any_case;
