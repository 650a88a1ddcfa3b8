-- Seeded random schemas, data and queries give the same rows with the batch scan on and off.
\set ECHO none
\i test/batch_scan.sql
CREATE SEQUENCE draws;
CREATE FUNCTION draw_integer(bound integer) RETURNS integer
RETURN floor(get_uniform(nextval('draws'), 0) * bound);
CREATE FUNCTION draw_element(VARIADIC choices text[]) RETURNS text
RETURN choices[1 + draw_integer(cardinality(choices))];

-- Half of the queries have no computed expression and a small LIMIT, so that they try a summary.
CREATE FUNCTION is_simple() RETURNS boolean RETURN current_setting('batch_scan.is_simple')::boolean;
CREATE FUNCTION draw_complication(bound integer) RETURNS integer
RETURN CASE WHEN NOT is_simple() THEN draw_integer(bound) END;

-- Each expression maps an integer, %1$s, to a value.  Some long values are toasted.
CREATE TYPE color AS ENUM ('red', 'green', 'blue');
CREATE DOMAIN label AS text;
CREATE TABLE column_types (type text, expression text, is_key boolean, is_summable boolean);
INSERT INTO column_types VALUES
	('text', $$CASE %1$s WHEN 2 THEN '' ELSE 'k' || %1$s END$$, true, false),
	('text', $$repeat(md5(%1$s::text), CASE WHEN %1$s %% 97 = 3 THEN 100 ELSE %1$s %% 10 + 1 END)$$,
	 true, false),
	('text', $$CASE WHEN %1$s %% 500 = 40 THEN repeat('long', 5000) ELSE 'é' END || %1$s$$, true, false),
	('varchar(20)', $$'v' || %1$s$$, true, false),
	('char(7)', $$(%1$s)::text$$, true, false),
	('label', $$'l' || %1$s$$, true, false),
	('bytea', $$CASE %1$s WHEN 1 THEN '' WHEN 2 THEN '\x00' ELSE int4send(%1$s) END$$, true, false),
	('uuid', $$md5(%1$s::text)::uuid$$, true, false),
	('inet', $$CASE %1$s %% 2 WHEN 0 THEN inet '10.0.0.0' ELSE inet '::1' END + %1$s$$, true, false),
	('macaddr', $$left(md5(%1$s::text), 12)::macaddr$$, true, false),
	('boolean', $$%1$s %% 3 = 0$$, true, false),
	('color', $$(enum_range(NULL::color))[1 + %1$s %% 3]$$, true, false),
	('date', $$date '1999-12-25' + %1$s$$, true, false),
	('timestamptz', $$timestamptz '1999-12-31 23:00+00' + %1$s * interval '7 min'$$, true, false),
	('smallint', $$%1$s %% 3000 - 4$$, true, true),
	('integer', $$%1$s$$, true, true),
	('integer', $$(%1$s %% 7 - 4) * %1$s$$, true, true),
	('bigint', $$%1$s - 1$$, true, true),
	('bigint', $$(%1$s %% 5 - 1) * 3000000000000000000$$, true, true),
	('numeric(12, 2)', $$%1$s * 0.37 - 1$$, false, true),
	('numeric', $$round(%1$s / 7.0, %1$s %% 5)$$, false, true),
	('numeric', $$CASE %1$s WHEN 50 THEN 'NaN' WHEN 60 THEN 1e30 ELSE round(%1$s / 7.0, %1$s %% 9) END$$,
	 false, true),
	('float8', $$%1$s / 4.0$$, false, true),
	('integer[]', $$ARRAY[%1$s, 1]$$, false, false),
	('name', $$'n' || %1$s$$, false, false);

-- The columns of the table "events".  "value" computes one from the row number, n.
CREATE TABLE columns (name text, value text, LIKE column_types);

CREATE FUNCTION draw_column(condition text) RETURNS columns LANGUAGE plpgsql AS $$
DECLARE
	result columns;
BEGIN
	EXECUTE format('SELECT * FROM columns WHERE %s ORDER BY get_uniform(hashtext(name), $1) LIMIT 1',
				   condition) INTO STRICT result USING nextval('draws');
	RETURN result;
END
$$;

CREATE FUNCTION add_column(condition text) RETURNS columns LANGUAGE plpgsql AS $$
DECLARE
	result columns;
	distribution text := format(draw_element(
		'floor(1 / (get_uniform(n, %s) ^ 2 + 0.00001))', 'floor(20000 ^ get_uniform(n, %s))',
		'floor(1000000 ^ get_uniform(n, %s))', 'floor(100000 ^ (get_uniform(n, %s) ^ 1.5))',
		'floor(1000000 ^ (get_uniform(n, %s) ^ 1.2))', 'floor(get_uniform(n, %s) ^ 8 * 30000)',
		'floor(get_uniform(n, %s) * 2000)', 'floor(get_uniform(n, %s) * 8)', 'n / 9', 'n',
		'CASE WHEN n > 7000 THEN n %% 40 ELSE n END'), nextval('draws'));
BEGIN
	EXECUTE format('SELECT ''c'' || $1, NULL, * FROM column_types WHERE %s
					ORDER BY get_uniform(hashtext(type || expression), $1) LIMIT 1', condition)
		INTO STRICT result USING nextval('draws');
	result.value := format('CASE WHEN get_uniform(n, %s) >= %s THEN (%s)::%s END', nextval('draws'),
		draw_element('0', '0', '0', '0.001', '0.3'),
		format(result.expression, '(' || distribution || ')::integer'), result.type);
	INSERT INTO columns SELECT result.*;
	RETURN result;
END
$$;

CREATE FUNCTION draw_constant(source columns) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	result text;
BEGIN
	EXECUTE format('SELECT quote_nullable((%s)::text) FROM (SELECT $1 AS n) AS s', source.value)
		INTO result USING draw_integer(9000);
	RETURN result || '::' || source.type;
END
$$;

CREATE PROCEDURE insert_rows(first_row integer, last_row integer) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE (SELECT format('INSERT INTO events (n, %s) SELECT n, %s FROM generate_series($1, $2) AS n',
						   string_agg(name, ', '), string_agg(value, ', ')) FROM columns)
		USING first_row, last_row;
END
$$;

CREATE PROCEDURE create_events() LANGUAGE plpgsql AS $$
DECLARE
	layout text := draw_element('plain', 'plain', 'partitioned', 'inherited');
	added columns;
BEGIN
	SET LOCAL client_min_messages = warning;
	DROP TABLE IF EXISTS events CASCADE;
	DELETE FROM columns;
	PERFORM add_column(condition) FROM unnest('{is_key, is_key, is_summable, true, true, true}'::text[])
		AS condition;
	EXECUTE (SELECT format('CREATE TABLE events (dropped text, %s, n integer) %s',
						   string_agg(name || ' ' || type, ', ' ORDER BY get_uniform(hashtext(name), 1)),
						   CASE layout WHEN 'partitioned' THEN 'PARTITION BY RANGE (n)' END)
			 FROM columns);
	IF layout <> 'plain' THEN
		-- This child has other attribute numbers than its parent.
		EXECUTE (SELECT format('CREATE TABLE events_a (n integer, %s, dropped text)',
							   string_agg(name || ' ' || type, ', ' ORDER BY name DESC)) FROM columns);
	END IF;
	IF layout = 'partitioned' THEN
		ALTER TABLE events ATTACH PARTITION events_a FOR VALUES FROM (MINVALUE) TO (2500);
		CREATE TABLE events_b PARTITION OF events DEFAULT PARTITION BY HASH (n);
		CREATE TABLE events_c PARTITION OF events_b FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE events_d PARTITION OF events_b FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	END IF;
	ALTER TABLE events ALTER dropped SET DEFAULT 'dropped';
	CALL insert_rows(1, 3000);
	IF layout = 'inherited' THEN
		ALTER TABLE events_a INHERIT events;
		EXECUTE (SELECT format('INSERT INTO events_a (n, %1$s) SELECT n, %1$s FROM events',
							   string_agg(name, ', ')) FROM columns);
	END IF;
	ALTER TABLE events DROP dropped;
	added := add_column('is_key');
	EXECUTE format('ALTER TABLE events ADD %s %s DEFAULT %s', added.name, added.type,
				   draw_constant(added));
	CALL insert_rows(3001, 9000);
	DELETE FROM events WHERE n % 41 = 0 OR n BETWEEN 5000 AND 5300;
	UPDATE events SET n = n + 1 WHERE n % 23 = 0;
	ANALYZE events;
END
$$;

CREATE FUNCTION draw_condition() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	source columns := draw_column('true');
BEGIN
	RETURN format(draw_element('%1$s %2$s %3$s', '%1$s %2$s %3$s', '%3$s %2$s %1$s',
		'%1$s %2$s (SELECT %3$s)', '%1$s IN (%3$s, %4$s)', '%1$s NOT IN (%3$s, %4$s)',
		'%1$s IS NOT NULL', '(%1$s IS NULL OR n > %5$s)', 'n < %5$s::bigint + 5000',
		'n >= (SELECT %5$s)', 'n %% 5 <> 1', '%1$s::text LIKE ''%%1%%'''),
		source.name, draw_element('<', '<=', '=', '<>', '>=', '>'),
		-- The planner removes the scan if it sees a NULL constant.
		replace(draw_constant(source), 'NULL', '(SELECT NULL)'),
		replace(draw_constant(source), 'NULL', '(SELECT NULL)'), draw_integer(4000));
END
$$;

CREATE FUNCTION draw_aggregate(VARIADIC templates text[]) RETURNS text
RETURN format(draw_element(VARIADIC templates), (draw_column('is_summable')).name,
			  (draw_column('true')).name)
	|| CASE draw_complication(4) WHEN 0 THEN format(' FILTER (WHERE %s)', draw_condition()) ELSE '' END;

-- Compares one random query, and returns its method.
CREATE FUNCTION compare_random_query() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	keys text[] := ARRAY(
		SELECT DISTINCT format(CASE draw_complication(6) WHEN 0 THEN 'left(%s::text, 3)' ELSE '%s' END,
							   (draw_column('is_key')).name) COLLATE "C"
		FROM generate_series(1, 1 + coalesce(draw_complication(3), draw_integer(4) / 3)) ORDER BY 1);
	key_list text := array_to_string(keys, ', ');
	ranked text := draw_aggregate('count(*)', 'count(*)', 'count(%2$s)', 'sum(%1$s)', 'sum(%1$s)');
	grouping text := format('SELECT %s AS value, %s FROM events WHERE %s GROUP BY %s %s', ranked,
		array_to_string(keys[1:draw_integer(4) + 1] || ARRAY(
			SELECT draw_aggregate('count(*)', 'count(%2$s)', 'sum(%1$s)', 'avg(%1$s)', 'max(%1$s)',
				CASE draw_complication(3) WHEN 0 THEN 'min(%2$s::text)' WHEN 1 THEN 'sum(%1$s / 2)'
										  WHEN 2 THEN 'bool_or(%2$s IS NULL)' ELSE 'min(%1$s)' END)
			FROM generate_series(1, draw_element('0', '0', '1', '3')::integer)), ', '),
		array_to_string('{true}' || ARRAY(SELECT draw_condition() FROM generate_series(
			1, coalesce(draw_complication(3), draw_integer(4) / 3))), ' AND '),
		key_list,
		CASE draw_complication(6) WHEN 0 THEN format('HAVING %s > 2', ranked)
							  WHEN 1 THEN 'HAVING count(*) < 20' END);
	sorted text := format('%s ORDER BY 1 DESC %s', grouping, draw_element('', 'NULLS LAST'));
	row_limit text := CASE draw_complication(3) WHEN 0 THEN 300 ELSE 1 + draw_integer(20) END;
	row_offset text := draw_element('', '', 'OFFSET 4');
	query text;
BEGIN
	CASE draw_integer(3)
	WHEN 0 THEN
		RETURN compare_query(format('%s, %s LIMIT %s %s', sorted, key_list, row_limit, row_offset));
	WHEN 1 THEN
		RETURN compare_query(format(
			'SELECT t::text FROM (%s FETCH FIRST %s ROWS WITH TIES) AS t ORDER BY 1', sorted, row_limit));
	ELSE
		-- Any of the tied groups is right, so compare the ranked values, and look up each row.
		query := format('%s LIMIT %s %s', sorted, row_limit, row_offset);
		IF NOT fetch_rows(query) <@ fetch_expected_rows(grouping) THEN
			RAISE 'a row is not among the groups of %', query;
		END IF;
		RETURN compare_query(format('SELECT trim_scale(value::numeric) FROM (%s) AS t', query));
	END CASE;
END
$$;

-- The queries for which the planner chose the batch scan.  It nearly always does.
CREATE TABLE cases (method text);
CREATE PROCEDURE compare_random_queries(query_count integer) LANGUAGE plpgsql AS $$
DECLARE
	method text;
	i integer := 1;
BEGIN
	FOR attempt IN 1..2 * query_count LOOP
		PERFORM set_config('batch_scan.is_simple', (i % 2 = 0)::text, true);
		PERFORM set_config('work_mem', CASE draw_complication(3) WHEN 0 THEN '64kB' WHEN 1 THEN '4MB'
																 ELSE '128kB' END, true),
			set_config('max_parallel_workers_per_gather', CASE WHEN i % 5 = 0 THEN '2' ELSE '0' END, true),
			set_config('parallel_leader_participation', (i % 15 <> 0)::text, true);
		method := compare_random_query();
		CONTINUE WHEN method = 'declined';
		INSERT INTO cases VALUES (method);
		i := i + 1;
		EXIT WHEN i > query_count;
	END LOOP;
END
$$;

-- TOPK_TEST_SEED and TOPK_TEST_TABLES choose another run.
\set seed `echo "${TOPK_TEST_SEED:-1}"`
\set table_count `echo "${TOPK_TEST_TABLES:-8}"`
SELECT setval('draws', :seed * 1000000000::bigint) AS first_draw \gset
SELECT 'CALL create_events()', CASE WHEN i % 2 = 0 THEN 'VACUUM events' END,
	'CALL compare_random_queries(25)'
FROM generate_series(1, :table_count) AS i \gexec
\set ECHO all

SELECT count(*) AS compared_with_batch_scan FROM cases;

-- How often a method is chosen depends on the server's estimates, but each must occur.
SELECT pattern, count(method) > 0 AS occurs
FROM unnest('{"^summary$", "^summary and recount$", "^full aggregate$", "^one pass", spilled,
			  "^summary.*parallel", "^full.*parallel"}'::text[]) AS pattern
LEFT JOIN cases ON method ~ pattern GROUP BY pattern ORDER BY pattern;

SET client_min_messages = warning;
DROP SCHEMA batch_scan CASCADE;
