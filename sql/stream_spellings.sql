-- Items and dimension values are named by any spelling that their type accepts.
CREATE TYPE mood AS ENUM ('sad', 'glad', 'so "so"');
CREATE TYPE pair AS (n numeric, t text);
CREATE TYPE nested AS (p pair, m money, a integer[], j jsonb);
CREATE TYPE "Float.range" AS RANGE (subtype = float8);
CREATE DOMAIN code AS char(4);
CREATE DOMAIN amount AS numeric CHECK (VALUE > -100);

-- Unlike random(), this gives the same numbers on every server version.
CREATE TEMP SEQUENCE seed;
CREATE FUNCTION pg_temp.next_random() RETURNS float8 LANGUAGE sql
AS $$ SELECT ('x' || md5(nextval('seed')::text))::bit(32)::bigint / 2::float8 ^ 32 $$;

-- In "template", # is a random digit from 1 to 3, and <a|b> is a random alternative.
CREATE FUNCTION pg_temp.expand_template(template text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	choices text[];
BEGIN
	WHILE template ~ '#' LOOP
		template := regexp_replace(template, '#', (1 + floor(pg_temp.next_random() * 3))::text);
	END LOOP;
	WHILE template ~ '<' LOOP
		choices := regexp_split_to_array(substring(template, '<([^<>]*)>'), '\|');
		template := overlay(template PLACING choices[1 + floor(pg_temp.next_random() * cardinality(choices))]
			FROM strpos(template, substring(template, '<[^<>]*>'))
			FOR length(substring(template, '<[^<>]*>')));
	END LOOP;
	RETURN template;
END
$$;

CREATE FUNCTION pg_temp.read_counts(spelling text) RETURNS bigint[] LANGUAGE sql AS $$
	SELECT ARRAY[
		(SELECT count FROM topk_estimate('typed', spelling, 'all')),
		(SELECT count FROM topk_estimate('ingested', spelling, 'all')),
		(SELECT sum(count) FROM topk_series('typed', '2024-01-01Z', '2024-01-02Z', '1 day', items => ARRAY[spelling])),
		(SELECT sum(count) FROM topk('typed', 'all', NULL, 'v', spelling)),
		(SELECT sum(count) FROM topk_between('typed', '-infinity', 'infinity', NULL, 'v', spelling)),
		(topk_json('typed', 'all', NULL, 'v', spelling) ->> 'total')::bigint,
		(SELECT sum(count) FROM topk_rankings WHERE stream = 'typed' AND item = spelling),
		(SELECT sum(count) FROM topk_rankings_by_slice WHERE stream = 'typed' AND value = spelling),
		(SELECT sum(count) FROM topk_exact_counts WHERE stream = 'typed' AND period = 'day' AND item = spelling)]
$$;

-- Inserts 40 random spellings, and compares every read of each with GROUP BY.
CREATE FUNCTION pg_temp.compare_with_group_by(type text, template text,
	OUT spelling_count bigint, OUT value_count bigint, OUT error_count bigint) LANGUAGE plpgsql AS $$
DECLARE
	forgotten record;
BEGIN
	EXECUTE format($sql$
		CREATE TABLE given AS SELECT spelling, spelling::%1$s AS v
		FROM (SELECT pg_temp.expand_template(%2$L) FROM generate_series(1, 40)) t (spelling);
		CREATE TABLE typed (ts timestamptz DEFAULT '2024-01-01 12:00Z', v %1$s);
		CREATE TABLE ingested (ts timestamptz, v %1$s) USING topk_sink
	$sql$, type, template);
	CREATE TABLE expected AS
	SELECT DISTINCT spelling, count(*) OVER (PARTITION BY v), dense_rank() OVER (ORDER BY v) AS value_id FROM given;
	PERFORM topk_create('typed', 'typed', 'v', 'ts', dimensions => '{v}', windows => '{all}',
		exact => true, refresh_every => NULL);
	PERFORM topk_create('ingested', 'ingested', 'v', 'ts', windows => '{all}', refresh_every => NULL);
	INSERT INTO typed (v) SELECT v FROM given;
	PERFORM topk_ingest('ingested', array_agg(spelling), array_agg(timestamptz '2024-01-01 12:00Z')) FROM given;
	PERFORM topk_refresh(stream, '2024-01-01 13:00Z') FROM unnest('{typed,ingested}'::text[]) stream;

	SELECT count(*), max(value_id), count(*) FILTER (WHERE pg_temp.read_counts(spelling) <> array_fill(count, '{9}'))
	INTO spelling_count, value_count, error_count FROM expected;

	-- The canonical text names its own value under any settings.
	SET LOCAL DateStyle = 'German, DMY';
	SET LOCAL IntervalStyle = 'sql_standard';
	SET LOCAL TimeZone = 'Asia/Kathmandu';
	SET LOCAL array_nulls = off;
	error_count := error_count + count(*) FROM topk('typed', 'all')
		WHERE pg_temp.read_counts(item) <> array_fill(count, '{9}');
	RESET DateStyle;
	RESET IntervalStyle;
	RESET TimeZone;
	RESET array_nulls;

	-- Forgetting by a spelling erases exactly that value, also from later rows.
	SELECT * INTO forgotten FROM expected ORDER BY md5(spelling) LIMIT 1;
	PERFORM topk_forget('typed', forgotten.spelling), topk_forget('typed', 'v', forgotten.spelling);
	INSERT INTO typed (v) SELECT v FROM given;
	PERFORM topk_refresh('typed', '2024-01-01 13:01Z');
	error_count := error_count + count(*) FROM (VALUES
		(ARRAY(SELECT count FROM topk('typed', 'all') ORDER BY 1)),
		(ARRAY(SELECT DISTINCT ON (total, value) total FROM topk_rankings_by_slice WHERE stream = 'typed' ORDER BY total))
	) t (counts)
	WHERE counts <> ARRAY(SELECT 2 * min(count) FROM expected WHERE value_id <> forgotten.value_id GROUP BY value_id ORDER BY 1);

	PERFORM topk_drop('typed'), topk_drop('ingested');
	DROP TABLE given, expected, typed, ingested;
END
$$;

SELECT type, spelling_count, value_count, error_count FROM (VALUES
	('text', '<a|A| a|1.50|1.5>'),
	('varchar(5)', '<a|A|a >#'),
	('code', '#<| |  >'),
	('smallint', '<| |+|-><|0>#'),
	('numeric', '<#.5<|0|00>|#5e-1|<nan|NaN>>'),
	('amount', '<|-|0>#<|.0>'),
	('float4', '<#.1<|0>|0|-0|inf|Infinity|1e30>'),
	('float8', '<#e100|#0e99|0.30000000000000004|0.3|nan>'),
	('money', '<|-><$#|#.00|$#00.00>'),
	('boolean', '<t|TRUE|yes|1|on|f|No|0>'),
	('uuid', '<a|A>0eebc99<|->9c0b-4ef8-bb6d-6bb9bd380<a|A>1#'),
	('inet', '<10.0.0.#<|/32|/8>|::<ffff|FFFF>:#>'),
	('macaddr', '<08:00:2b:01:02:0#|08002B01020#>'),
	('bytea', '<\x0#<ff|FF>|\00#\377>'),
	('varbit', '<x#|00<01|10|11>>'),
	('date', '<2024-03-0#|March # 2024|3/#/2024|0044-03-0# BC|infinity>'),
	('time', '<1#:00|1#:00:00.0|#:00 PM>'),
	('timestamp', '2024-03-0#<| 00:00|T00:00:00.5>'),
	('timestamptz', '2024-03-02 0#:00<Z|+01| Europe/Paris|-08|>'),
	('interval', '<# days|<24|48> hours|P#D|-# days -1 hour|1 mon -2<8|9> days|# years 1 day ago>'),
	('mood', '<sad|glad|so "so">'),
	('jsonb', '<{"a":#<|.0>,<| >"b":[]}|{"b":[],"a":#}|[#,"x"]|"#">'),
	('int4range', '<[|(>#,<4|5><]|)>'),
	('nummultirange', '{[#<|.0>,4)<|, [4,5)>}'),
	('tstzrange', '[2024-03-02 0#:00<Z|+01>,<|infinity>)'),
	('"Float.range"', '[#<|.0>,1e<1|01>]'),
	('numeric[]', '<{#<|.0>,<| ><NULL|null>}|{{1},{#.0}}|{}>'),
	('text[]', '{<a|"a"|"NULL"|NULL|"b\"c">,#}'),
	('money[]', '{<#|$#.00|#00>}'),
	('pair', '(<#.5<|0>|>,<a|"a"|"a""b"|>)'),
	('pair[]', '<{"(#<|.0>,a)",NULL}|{{"(#,)"},{"(,)"}}>'),
	('nested', '("(1<|.0>,a)",<1|$1.00>,<{<|0>1}|{}>,<"{""a"":1<|.0>}"|"""x""">)')
) t (type, template), pg_temp.compare_with_group_by(type, template);

-- An anonymous row may be a JSON array in any layout, or a row literal.
CREATE TABLE visits (site integer, country text, price numeric, tenant uuid, feeling mood);
SELECT topk_create('visits', 'visits', '(site, country)', NULL, windows => '{all}', refresh_every => NULL,
	dimensions => '{price,tenant,feeling,country,"(site, price) AS offer"}');
SELECT topk_create('feelings', 'visits', 'feeling', NULL, windows => '{all}', refresh_every => NULL);
INSERT INTO visits VALUES (1, 'US', 1.5, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'sad'),
	(1, 'US', 1.5, NULL, 'sad'), (2, '1.50', 2, NULL, 'glad');
SELECT topk_refresh('visits'), topk_refresh('feelings');
SELECT spelling, count FROM unnest(ARRAY['[1,"US"]', ' [ "01" , "\u0055S" ] ', '(1,US)', '[1,"us"]']) spelling,
	topk_estimate('visits', spelling, 'all');
SELECT item, count FROM topk('visits', 'all', NULL, 'offer', '[1,1.500]');

-- An invalid spelling is an error.
\set VERBOSITY terse
SELECT * FROM topk_estimate('visits', '[1]', 'all');
SELECT * FROM topk_estimate('visits', '["x","US"]', 'all');
SELECT * FROM topk_series('feelings', '-infinity', 'infinity', '1 day', items => '{angry}');
SELECT * FROM topk('visits', 'all', NULL, 'price', 'cheap');
SELECT topk_forget('feelings', 'angry');
SELECT topk_forget('visits', 'tenant', 'a0ee');
SELECT topk_grant('visits', 'public', 'tenant', 'a0ee');
SELECT topk_revoke('visits', 'public', 'tenant', 'a0ee');

-- In a view it matches nothing in that dimension, also in parallel mode.  Rows show the query's spelling.
SELECT dimension, value, item, count FROM topk_rankings_by_slice WHERE value = '1.50' ORDER BY 1;
SELECT dimension, value, count FROM topk_rankings_by_slice WHERE value IN ('1.5', '1.500', '2.0', '2.00') ORDER BY 1, 2;
BEGIN;
SELECT count(set_config(name, 'on', true)) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT stream, item, count FROM topk_rankings WHERE item IN ('[1,"US"]', 'glad') ORDER BY 1;
ROLLBACK;

-- A grant and a revoke name the value, not the spelling.
CREATE ROLE regress_spelling_reader;
SELECT topk_grant('visits', 'regress_spelling_reader', 'tenant', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11');
SET ROLE regress_spelling_reader;
SELECT item, count FROM topk('visits', 'all', NULL, 'tenant', '{a0eebc999c0b4ef8bb6d6bb9bd380a11}');
SELECT dimension, count FROM topk_rankings_by_slice WHERE value IN ('a0eebc999c0b4ef8bb6d6bb9bd380a11', '1.50');
SELECT item, count FROM topk('visits', 'all', NULL, 'price', '1.50');
RESET ROLE;
SELECT topk_revoke('visits', 'regress_spelling_reader', 'tenant', 'a0eebc999c0b4ef8bb6d6bb9bd380a11');
SET ROLE regress_spelling_reader;
SELECT count(*) FROM topk_rankings_by_slice;
RESET ROLE;

-- A grant that version 1.0.0 stored under another spelling gives no access, and can be revoked.
UPDATE topk_internal.stream SET dimension_descriptors[1] = 'text' WHERE name = 'visits';
SELECT count(topk_grant('visits', 'regress_spelling_reader', 'price', value)) FROM unnest('{1.50,cheap}'::text[]) value;
UPDATE topk_internal.stream SET dimension_descriptors[1] = 'numeric' WHERE name = 'visits';
SET ROLE regress_spelling_reader;
SELECT item, count FROM topk('visits', 'all', NULL, 'price', '1.50');
RESET ROLE;
SELECT count(topk_revoke('visits', 'regress_spelling_reader', 'price', value)) FROM unnest('{1.50,cheap}'::text[]) value;
SELECT count(*) FROM topk_internal.privilege WHERE role = 'regress_spelling_reader'::regrole;
DROP ROLE regress_spelling_reader;

-- Text that version 1.0.0 stored stays valid after the type has changed.
ALTER EVENT TRIGGER topk_window_after_alter_type DISABLE;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
SELECT count FROM topk_estimate('feelings', 'sad', 'all');
SELECT count FROM topk('visits', 'all', NULL, 'feeling', 'sad');
SELECT topk_forget('feelings', 'sad'), topk_forget('visits', 'feeling', 'sad');
SELECT stream, item FROM topk_rankings WHERE stream = 'feelings'
UNION ALL SELECT dimension, value FROM topk_rankings_by_slice WHERE dimension = 'feeling';

-- A definition without types, as version 1.0.0 wrote it, takes them from its trigger.
UPDATE topk_internal.stream SET item_descriptor = NULL, dimension_descriptors = NULL;
SELECT item, count FROM topk('visits', 'all', NULL, 'price', '1.50');

-- A refresh stores them, so they outlive the source.  Without them, forgetting warns.
SELECT topk_refresh('visits');
DROP TABLE visits;
DROP TYPE mood;
SELECT topk_forget('visits', '[2,"1.50"]'), topk_forget('visits', 'price', '2.0');
SELECT item, count FROM topk('visits', 'all');
SELECT value, count FROM topk_rankings_by_slice WHERE dimension = 'price';
SELECT topk_forget('feelings', 'GLAD');
SELECT topk_drop('visits'), topk_drop('feelings');

-- After a composite gains a field, both its old and its new items can be named.
CREATE TYPE growing AS (n numeric);
CREATE TABLE grown (v growing);
SELECT topk_create('grown', 'grown', 'v', NULL, refresh_every => NULL);
INSERT INTO grown VALUES ('(1)');
ALTER TYPE growing ADD ATTRIBUTE t text;
ALTER EVENT TRIGGER topk_window_after_alter_type ENABLE ALWAYS;
INSERT INTO grown VALUES ('(1,a)'), ('(1,a)');
SELECT topk_refresh('grown');
SELECT spelling, count FROM unnest(ARRAY['[1]', '[1.0,"a"]']) spelling, topk_estimate('grown', spelling, 'all');
SELECT topk_drop('grown');
DROP TABLE grown;
DROP TYPE growing;

-- Parsing evaluates no domain constraint, in any container.
CREATE FUNCTION report_check(value integer) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN RAISE NOTICE 'constraint evaluated'; RETURN true; END $$;
CREATE DOMAIN checked AS integer CHECK (report_check(VALUE));
CREATE TYPE checked_range AS RANGE (subtype = checked);
CREATE TABLE guarded (d checked, a checked[], r checked_range);
SELECT topk_create('guarded', 'guarded', '(d, a)', NULL, dimensions => '{d,a,r}', refresh_every => NULL);
INSERT INTO guarded VALUES (1, '{1}', '[1,)');
SELECT topk_refresh('guarded');
SELECT dimension, value, count
FROM (VALUES ('d', '01'), ('a', '{01}'), ('r', '[1,)'), ('r', '[2,)')) t (dimension, value)
LEFT JOIN topk('guarded', 'all', NULL, dimension, value) ON true;
SELECT count FROM topk_estimate('guarded', '(01,{01})', 'all');
SELECT topk_drop('guarded');
DROP TABLE guarded;

-- Canonical text equals the output function's under the fixed settings, whatever the writer's are.
CREATE TYPE text_range AS RANGE (subtype = text);
CREATE TYPE float_array_range AS RANGE (subtype = float8[]);
CREATE TYPE time_array_range AS RANGE (subtype = timestamptz[]);
CREATE TABLE samples AS
SELECT ts, ts::timestamp AS local_ts, ts::date AS day, ts::timetz AS zoned_time, number, number::float4 AS short_number,
	justify_interval(make_interval(0, (pg_temp.next_random() * 60)::int - 30, 0, (pg_temp.next_random() * 60)::int - 30, secs => number % 1e5)) AS duration,
	substr(sha256(n::text::bytea), 1, n % 5) AS bytes, point(number, 0.1) AS position,
	tstzrange(ts, NULL) AS ts_range, datemultirange(daterange(NULL, '4000-01-01 BC'), daterange(ts::date, 'infinity')) AS days,
	text_range(substr('a "\,(', 1, n % 7), 'z', '(]') AS words, float_array_range(ARRAY[number::float8], NULL) AS numbers,
	time_array_range(ARRAY[ts], NULL) AS times
FROM (SELECT n, to_timestamp((pg_temp.next_random() - 0.5) * 2e11), ((pg_temp.next_random() - 0.5) * 10 ^ (pg_temp.next_random() * 40 - 20))::numeric
	FROM generate_series(1, 90) n) t (n, ts, number);
ALTER TABLE samples ALTER number TYPE float8;
INSERT INTO samples (ts, local_ts, day, number, short_number, ts_range, days)
VALUES ('infinity', '-infinity', 'infinity', 'NaN', '-Infinity', 'empty', '{}');
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = 'iso_8601';
SET TimeZone = 'Asia/Kathmandu';
SET extra_float_digits = -10;
SET bytea_output = 'escape';
SELECT topk_create('samples', 'samples', '1', NULL, windows => '{all}', refresh_every => NULL,
	dimensions => ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = 'samples'::regclass AND attnum > 0));
SELECT topk_refresh('samples');
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET TimeZone = 'UTC';
SET extra_float_digits = 1;
SET bytea_output = 'hex';
SELECT count(*) AS value_count, count(*) FILTER (WHERE expected.value IS NULL OR actual.value IS NULL) AS error_count
FROM (
	SELECT DISTINCT dimension, value FROM samples, LATERAL (VALUES ('ts', ts::text), ('local_ts', local_ts::text),
		('day', day::text), ('zoned_time', zoned_time::text), ('number', number::text),
		('short_number', short_number::text), ('duration', duration::text), ('bytes', bytes::text),
		('position', position::text), ('ts_range', ts_range::text), ('days', days::text), ('words', words::text),
		('numbers', numbers::text), ('times', times::text)) t (dimension, value)
	WHERE value IS NOT NULL
) expected FULL JOIN topk_rankings_by_slice actual USING (dimension, value);
SELECT topk_drop('samples');

DROP TABLE samples;
DROP TYPE nested, pair, "Float.range", code, amount, checked_range, checked, text_range, float_array_range,
	time_array_range;
DROP FUNCTION report_check;
