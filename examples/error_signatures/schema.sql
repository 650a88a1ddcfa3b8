-- Which errors is a fleet logging most, and which have just begun?
CREATE EXTENSION IF NOT EXISTS topk_window;
CREATE SCHEMA error_signatures;
SET search_path = error_signatures, public;


-- Lines and their stream

CREATE TABLE logs (
	logged_at timestamptz NOT NULL,
	service text NOT NULL,
	host text NOT NULL,
	level text NOT NULL,
	line text NOT NULL
) PARTITION BY RANGE (logged_at);

-- Without this, one host with a wrong clock would fail a whole COPY.
CREATE TABLE stray_logs PARTITION OF logs DEFAULT;

-- Returns a line without its variable parts and without any stack trace.  An id is a
-- UUID, a 0x number, or eight or more hex digits.  A number may have dots, as an address does.
-- Digits that end a word, as in "s3" or "utf8", are part of that word.  Ids and numbers share one
-- mask, since 12345678 could be either.
CREATE FUNCTION signature(line text) RETURNS text IMMUTABLE STRICT PARALLEL SAFE
RETURN left(regexp_replace(regexp_replace(regexp_replace(
	rtrim(split_part(left(line, 1000), E'\n', 1), E'\r '),
	'[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\m0x[0-9a-f]+|(?<![[:alnum:]])[0-9a-f]{8,}\M',
		'<n>', 'gi'),
	'(?<![[:alnum:]])[0-9]+(\.[0-9]+)*', '<n>', 'g'),
	'\s+', ' ', 'g'), 200);

SELECT topk_create('errors', 'logs', item => 'signature(line)', event_time => 'logged_at',
	filter => $$upper(level) IN ('ERROR', 'FATAL')$$, dimensions => '{service}',
	windows => '{5m,1h,1d}');

CREATE TABLE log_days (day date PRIMARY KEY);

-- Keeps a partition for each day from first_day to last_day, in UTC, and no line from before.
CREATE PROCEDURE keep_days(first_day date, last_day date)
LANGUAGE plpgsql SET search_path FROM CURRENT SET timezone = 'UTC' AS $$
DECLARE
	d date;
	name text;
BEGIN
	LOCK TABLE logs;
	FOR d IN DELETE FROM log_days WHERE day < first_day RETURNING day LOOP
		EXECUTE format('DROP TABLE %I', to_char(d, '"logs_"YYYYMMDD'));
	END LOOP;
	DELETE FROM stray_logs WHERE logged_at < first_day;

	-- Move rows from the default partition before attaching. Inserting them later would count them
	-- twice.
	FOR d IN
		INSERT INTO log_days SELECT first_day + generate_series(0, last_day - first_day)
		ON CONFLICT DO NOTHING RETURNING day
	LOOP
		name := to_char(d, '"logs_"YYYYMMDD');
		EXECUTE format('CREATE TABLE %I (LIKE logs)', name);
		EXECUTE format('WITH moved AS (DELETE FROM stray_logs WHERE logged_at::date = $1 RETURNING *)
			INSERT INTO %I TABLE moved', name) USING d;
		EXECUTE format('ALTER TABLE logs ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
			name, d, d + 1);
	END LOOP;
END
$$;

CALL keep_days(current_date - 7, current_date + 2);


-- Queries.  Where a function takes a service, NULL means the whole fleet.

CREATE FUNCTION dimension_for(service text) RETURNS text IMMUTABLE
RETURN CASE WHEN service IS NOT NULL THEN 'service' END;

CREATE VIEW top_signatures AS
SELECT value AS service, window_name, rank, item AS signature, count, min_count, max_count, share
FROM topk_rankings_by_slice WHERE stream = 'errors';

-- The last five minutes against the hour before.  The score reads as standard deviations.
CREATE VIEW spikes AS
SELECT service, item AS signature, count, min_count, expected, score
FROM (SELECT service FROM top_signatures WHERE window_name = '5m' AND rank = 1) failing,
	topk_trending('errors', '5m', baseline => '1 hour', dimension => 'service', value => service)
WHERE score > 0;

-- Alerts on a signature that is statistically significant, has a high lower bound, and is several
-- times its baseline. A stream that is stopped or unreadable would raise none, so it is an alert
-- too.
CREATE VIEW alerts AS
SELECT service, format('%s in 5 minutes, against %s expected: %s', count, round(expected), signature)
	AS alert
FROM spikes WHERE score >= 5 AND min_count >= 20 AND min_count >= 3 * expected
UNION ALL
SELECT NULL, 'errors are not being counted: the stream is ' || state
FROM coalesce((SELECT state FROM topk_streams WHERE stream = 'errors'), 'missing or not granted') state
WHERE state <> 'live';

CREATE FUNCTION incident(since timestamptz, until timestamptz, service text DEFAULT NULL)
RETURNS TABLE (rank integer, signature text, count bigint, min_count bigint, max_count bigint,
	window_start timestamptz, window_end timestamptz) STABLE
BEGIN ATOMIC
	SELECT rank, item, count, min_count, max_count, window_start, window_end
	FROM topk_between('errors', since, until, 10, dimension_for(service), service);
END;

CREATE FUNCTION series(signature text, since timestamptz, until timestamptz, step interval,
	service text DEFAULT NULL)
RETURNS TABLE (window_start timestamptz, count bigint, min_count bigint, max_count bigint) STABLE
BEGIN ATOMIC
	SELECT window_start, count, min_count, max_count
	FROM topk_series('errors', since, until, step, items => ARRAY[signature],
		dimension => dimension_for(service), value => service);
END;

-- The total is exact, so the rows add up to it, and "other" has bounds like the rest.
CREATE FUNCTION top_ten(window_name text, service text DEFAULT NULL)
RETURNS TABLE (rank integer, signature text, count bigint, min_count bigint, max_count bigint) STABLE
BEGIN ATOMIC
	WITH top AS (SELECT * FROM topk('errors', window_name, 10, dimension_for(service), service))
	SELECT rank, item, count, min_count, max_count FROM top
	UNION ALL
	SELECT NULL, 'other', greatest(0, total - sum(count)), greatest(0, total - sum(max_count)),
		total - sum(min_count)
	FROM top GROUP BY total HAVING total > sum(min_count)
	ORDER BY rank;
END;

RESET search_path;
