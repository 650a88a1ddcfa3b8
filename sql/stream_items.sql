-- Items of any type: one text for the values that GROUP BY puts together, under any settings.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (n numeric, t text);
CREATE DOMAIN code AS char(4);

CREATE FUNCTION pg_temp.get_items(type text, VARIADIC spellings text[])
RETURNS TABLE (items text, as_group_by boolean) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE typed (v %1$s); CREATE TABLE given AS SELECT unnest(%2$L::text[])::%1$s AS v',
		type, spellings);
	PERFORM topk_create('typed', 'typed', 'v', NULL, refresh_every => NULL);
	SET LOCAL DateStyle = 'German';
	SET LOCAL IntervalStyle = 'iso_8601';
	SET LOCAL TimeZone = 'Asia/Kathmandu';
	SET LOCAL extra_float_digits = -10;
	SET LOCAL bytea_output = 'escape';
	INSERT INTO typed TABLE given;
	SET LOCAL DateStyle = 'ISO, MDY';
	PERFORM topk_refresh('typed');
	RETURN QUERY SELECT string_agg(format('%s x%s', item, count), ' | '),
		array_agg(count) = ARRAY(SELECT count(*) FROM typed GROUP BY v ORDER BY 1 DESC)
	FROM topk('typed', 'all');
	PERFORM topk_drop('typed');
	DROP TABLE typed, given;
END
$$;

SELECT type, items, as_group_by FROM (VALUES
	('text', ARRAY['', '', 'é', 'a ', 'a']),
	('code', ARRAY['a', 'a  ', 'b']),
	('smallint', ARRAY['-7', '-07', '10', '9']),
	('bigint', ARRAY['-9223372036854775808']),
	('numeric', ARRAY['1.0', '1.00', '100', 'NaN']),
	('float8', ARRAY['0', '-0', '0.30000000000000004', '0.3']),
	('boolean', ARRAY['yes', 't', 'f']),
	('uuid', ARRAY['A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11']),
	('inet', ARRAY['10.0.0.1', '10.0.0.1/32', '10.0.0.1/8']),
	('date', ARRAY['2024-03-02']),
	('timestamptz', ARRAY['2024-03-02 01:00+01', '2024-03-02 00:00Z']),
	('interval', ARRAY['1 day', '24 hours', '1 mon -29 days', '90 min']),
	('bytea', ARRAY['\x00ff']),
	('mood', ARRAY['glad', 'glad', 'sad']),
	('jsonb', ARRAY['{"b": 1.0, "a": [2]}', '{"a":[2.00],"b":1}', '3.0']),
	('numrange', ARRAY['[1.0,2)', '[1,2.00)', 'empty']),
	('numeric[]', ARRAY['{1.0,NULL}', '{1,NULL}', '{{1},{2}}', '{}']),
	('pair', ARRAY['(1.50,"a""b")', '(1.5,"a""b")', '(,)', '(NaN,null)'])
) t (type, spellings), pg_temp.get_items(type, VARIADIC spellings);

-- Rows that cannot be counted never fail the insert.
CREATE TABLE odd (ts timestamptz, item text, weight int, tag text);
SELECT topk_create('odd', 'odd', 'item', 'ts', 'weight', dimensions => '{tag}', refresh_every => NULL);
INSERT INTO odd VALUES (now(), NULL, 1), (now(), 'a', NULL), (NULL, 'a', 1), ('infinity', 'a', 1),
	('-infinity', 'a', 1), ('4714-11-24 BC', 'a', 1), (now(), repeat('x', 16385), 1),
	(now(), repeat('x', 16384), 2), (now(), 'zero', 0);
INSERT INTO odd VALUES (now(), 'long tag', 1, repeat('t', 16384)), (now(), 'longer tag', 4, repeat('t', 16385));
SELECT topk_refresh('odd');
SELECT events, events_skipped FROM topk_streams;
SELECT left(item, 10), length(item), count, total FROM topk('odd', '5m');
SELECT length(value), item FROM topk_rankings_by_slice WHERE window_name = '5m';
SELECT topk_drop('odd');

-- A stream of integers gives summaries of integers, and takes any text form of one.
SELECT topk_create('numbers', 'odd', 'weight', 'ts', refresh_every => NULL, filter => 'item = ''zero''');
SELECT topk_refresh('numbers');
SELECT item, count FROM topk_items(topk_summary_of('numbers', '-infinity', 'infinity') +
	(SELECT topk_from(n) FROM generate_series(0, 1) n));
SELECT count FROM topk_estimate('numbers', '00', 'all');
SELECT topk_drop('numbers');

SELECT topk_create('names', 'odd', 'weight::regclass', 'ts');

DROP TABLE odd;
DROP TYPE mood, pair, code;
