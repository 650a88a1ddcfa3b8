-- A partitioned table, random changes to it, and the truth that a stream on it must equal.
-- Include test/oracle.sql first.
CREATE TABLE events (id bigserial, shard integer, ts timestamptz, item text, weight bigint, value text,
	is_visible boolean DEFAULT true, PRIMARY KEY (id, shard)) PARTITION BY LIST (shard);
CREATE TABLE events_0 PARTITION OF events FOR VALUES IN (0);
CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
CREATE TABLE events_2 PARTITION OF events FOR VALUES IN (2);
CREATE INDEX ON events (ts);

-- Deleted rows that a stream with on_delete => 'keep' still counts.
CREATE TABLE oracle.purged (LIKE events);
CREATE VIEW oracle.truth AS
SELECT * FROM (TABLE events UNION ALL TABLE oracle.purged) all_rows WHERE is_visible;

-- In [0, 1), and the same on every platform and version.
CREATE SEQUENCE oracle.random_state;
CREATE FUNCTION oracle.next_random() RETURNS float8 LANGUAGE sql
RETURN (hashint8extended(nextval('oracle.random_state'), 0) & 1073741823) / 1073741824.0::float8;
CREATE FUNCTION oracle.pick_choice(VARIADIC choices text[]) RETURNS text LANGUAGE sql
RETURN choices[1 + floor(oracle.next_random() * cardinality(choices))];

-- Mostly just before "clock"; some in the future, and some older than any retention of the tests.
CREATE FUNCTION oracle.pick_time(clock timestamptz) RETURNS timestamptz LANGUAGE sql
RETURN clock + (0.05 - oracle.next_random() ^ 2) * oracle.pick_choice('1min', '2h', '30h', '150h')::interval;

CREATE FUNCTION oracle.insert_rows(clock timestamptz, row_count integer, target regclass DEFAULT 'events',
	shard integer DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format($sql$
		INSERT INTO %s SELECT nextval('events_id_seq'), coalesce($3, floor(oracle.next_random() * 3)),
			oracle.pick_time($1), 'i' || floor(20000 ^ oracle.next_random()), 1 + floor(oracle.next_random() * 3),
			oracle.pick_choice('a', 'a', 'b', NULL), oracle.next_random() < 0.9
		FROM generate_series(1, $2)$sql$, target) USING clock, row_count, shard;
END
$$;

-- Makes one random change, and returns its name.  A stream that keeps purged rows cannot repair their
-- hours, so with "purges" and without "subtracts", no change needs a repair.  Without "uses_ddl",
-- only commands that a publication replicates are used.
CREATE FUNCTION oracle.change_rows(clock timestamptz, subtracts boolean, purges boolean,
	uses_ddl boolean DEFAULT true)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	modulus integer := oracle.pick_choice('2', '7', '90');
	remainder integer := floor(oracle.next_random() * modulus);
	command text := oracle.pick_choice(VARIADIC
		'{insert,update,update time,update filter,change partition,upsert,merge,savepoint,move,copy and delete}'::text[] ||
		CASE WHEN purges THEN '{delete,delete,outbox}'::text[] END ||
		CASE WHEN uses_ddl AND (subtracts OR NOT purges) THEN '{attach,attach,disable,disable}'::text[] END ||
		CASE WHEN uses_ddl AND subtracts THEN '{truncate,drop}'::text[] END);
BEGIN
	CASE command
	WHEN 'insert' THEN
		PERFORM oracle.insert_rows(clock, 5 * modulus);
	WHEN 'update' THEN
		UPDATE events SET item = 'i' || length(item), weight = weight + 1, value = nullif('b', value)
		WHERE id % modulus = remainder;
	WHEN 'update time' THEN
		UPDATE events SET ts = oracle.pick_time(clock) WHERE id % modulus = remainder;
	WHEN 'update filter' THEN
		UPDATE events SET is_visible = NOT is_visible WHERE id % modulus = remainder;
	WHEN 'change partition' THEN
		UPDATE events SET shard = (shard + 1) % 3, weight = weight + id % 2 WHERE id % modulus = remainder;
	WHEN 'upsert' THEN
		INSERT INTO events SELECT CASE WHEN id % 3 = 0 THEN nextval('events_id_seq') ELSE id END, shard, ts, 'i2', 1
		FROM events WHERE id % modulus = remainder
		ON CONFLICT (id, shard) DO UPDATE SET item = excluded.item;
	WHEN 'merge' THEN
		IF current_setting('server_version_num')::integer >= 150000 THEN
			EXECUTE format($sql$
				MERGE INTO events USING (
					SELECT id, ts FROM events WHERE id %% %s = %s UNION ALL SELECT -1, $1) changed
				ON events.id = changed.id
				WHEN MATCHED AND $2 AND events.id %% 5 = 0 THEN DELETE
				WHEN MATCHED THEN UPDATE SET shard = events.id %% 3, item = 'i3'
				WHEN NOT MATCHED THEN INSERT (shard, ts, item, weight) VALUES (0, changed.ts, 'i4', 2)$sql$,
				modulus, remainder) USING clock, subtracts;
		END IF;
	WHEN 'savepoint' THEN
		UPDATE events SET weight = weight + 1 WHERE id % modulus = remainder;
		BEGIN
			UPDATE events SET item = 'rolled back' WHERE id % 3 = 0;
			DELETE FROM events WHERE id % 3 = 1;
			RAISE division_by_zero;
		EXCEPTION WHEN division_by_zero THEN
			INSERT INTO events SELECT nextval('events_id_seq'), shard, ts, item, weight, value, is_visible
			FROM events WHERE id % 90 = 1;
		END;
	WHEN 'move' THEN
		WITH moved AS (DELETE FROM events WHERE id % modulus = remainder RETURNING *)
		INSERT INTO events SELECT id, (shard + 1) % 3, ts, item, weight, value, is_visible FROM moved;
	WHEN 'copy and delete' THEN
		INSERT INTO events SELECT id, 1, ts, item, weight, value, is_visible FROM events
		WHERE shard = 0 AND id % modulus = remainder;
		DELETE FROM events WHERE shard = 0 AND id IN (SELECT id FROM events WHERE shard = 1);
	WHEN 'delete' THEN
		WITH deleted AS (DELETE FROM events WHERE id % modulus = remainder RETURNING *)
		INSERT INTO oracle.purged SELECT * FROM deleted WHERE NOT subtracts;
	WHEN 'outbox' THEN
		WITH sent AS (INSERT INTO events (shard, ts, item, weight) VALUES (0, clock, 'outbox', 9) RETURNING *)
		INSERT INTO oracle.purged SELECT * FROM sent WHERE NOT subtracts;
		DELETE FROM events WHERE id = currval('events_id_seq') AND ts = clock AND item = 'outbox';
	WHEN 'attach' THEN
		ALTER TABLE events DETACH PARTITION events_2;
		PERFORM oracle.insert_rows(clock, 3 * modulus, 'events_2', 2);
		UPDATE events_2 SET item = 'i5' WHERE id % modulus = remainder;
		ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES IN (2);
	WHEN 'disable' THEN
		ALTER TABLE events_1 DISABLE TRIGGER ALL;
		PERFORM oracle.insert_rows(clock, 3 * modulus, 'events_1', 1);
		UPDATE events_1 SET weight = weight + 2 WHERE id % modulus = remainder;
		ALTER TABLE events_1 ENABLE TRIGGER ALL;
	WHEN 'truncate' THEN
		TRUNCATE events_0;
	WHEN 'drop' THEN
		DROP TABLE events_1;
		CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
	END CASE;
	RETURN command;
END
$$;

-- Returns a ranked row whose bounds exclude the truth, or NULL.  Unlike oracle.compare_windows(), it
-- accepts the totals and the missing items of a range that awaits its repair.
CREATE FUNCTION oracle.find_bound_violation(name text) RETURNS text LANGUAGE sql STABLE AS $$
	SELECT format('%s, expected %s', r, n)
	FROM topk_rankings r, LATERAL (
		SELECT coalesce(sum(weight), 0) AS n FROM oracle.truth t
		WHERE t.item = r.item AND ts >= coalesce(window_start, '-infinity') AND ts < window_end) truth
	WHERE stream = name AND n NOT BETWEEN min_count AND max_count LIMIT 1
$$;

-- Compares the exact counts of the hours and days that have a status.  Each count is one case.
CREATE FUNCTION oracle.compare_exact_counts(name text) RETURNS SETOF oracle.result LANGUAGE sql AS $$
	WITH counts AS MATERIALIZED (SELECT * FROM topk_exact_counts WHERE stream = name),
	truth AS (
		SELECT period, window_start, item, sum(weight) AS n
		FROM (SELECT DISTINCT period, window_start, window_end FROM counts) periods
		JOIN oracle.truth ON ts >= window_start AND ts < window_end GROUP BY 1, 2, 3)
	SELECT count(*), min(format('%s %s %s: %s, expected %s', period, window_start, item, count, n))
		FILTER (WHERE count IS DISTINCT FROM n)
	FROM counts FULL JOIN truth USING (period, window_start, item)
$$;
