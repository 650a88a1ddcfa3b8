-- Seeded random histories of row changes: every refresh against GROUP BY.
\set ECHO none
\i test/oracle.sql
\i test/row_changes.sql
\set ECHO all
SET client_min_messages = warning;
SET jit = off;

CREATE PROCEDURE oracle.run_model(seed integer, on_delete text, purges boolean, has_ids boolean,
	exact boolean, rounds integer)
LANGUAGE plpgsql AS $$
DECLARE
	clock timestamptz := '2025-03-01 22:40';
	command text;
	case_count bigint := 0;
	violation text;
	result oracle.result;
BEGIN
	PERFORM setval('oracle.random_state', seed * 1e9::bigint);
	TRUNCATE events, oracle.purged;
	PERFORM topk_create('model', 'events', 'item', 'ts', weight => 'weight', filter => 'is_visible',
		dimensions => '{value}', k => 3, windows => '{10s,5m,1h,1d,all}', time_zone => 'Asia/Kathmandu',
		refresh_every => NULL, exact => exact, keep_minutes => '1h', keep_hours => '1d', keep_days => '3d',
		event_id => CASE WHEN has_ids THEN 'id' END, on_delete => on_delete);
	PERFORM oracle.insert_rows(clock, 2500);
	COMMIT;

	FOR round IN 1..rounds LOOP
		command := oracle.change_rows(clock, on_delete = 'subtract', purges);
		COMMIT;

		-- Before its repair, an invalid range has bounds that hold.
		IF NOT EXISTS (SELECT FROM topk_internal.queue WHERE stream > 0) THEN
			violation := oracle.find_bound_violation('model');
			ASSERT violation IS NULL, format('seed %s, round %s, after %s: %s', seed, round, command, violation);
		END IF;

		clock := clock + oracle.next_random() * oracle.pick_choice('0s', '3s', '2min', '40min', '9h')::interval;
		PERFORM topk_refresh('model', clock);
		FOR result IN
			SELECT * FROM oracle.compare_windows('model')
			UNION ALL SELECT * FROM oracle.compare_history('model', 'hour', clock - interval '3h', 'a')
			UNION ALL SELECT * FROM oracle.compare_history('model', 'day', clock - interval '2d')
			UNION ALL SELECT * FROM oracle.compare_exact_counts('model')
		LOOP
			ASSERT result.violation IS NULL,
				format('seed %s, round %s, after %s: %s', seed, round, command, result.violation);
			case_count := case_count + result.case_count;
		END LOOP;
		ASSERT NOT EXISTS (SELECT FROM topk('model', 'all') WHERE max_count > 1e15),
			format('seed %s, round %s, after %s: a range is not repaired', seed, round, command);
		COMMIT;
	END LOOP;

	RAISE INFO 'seed %: over 10 cases a round: %', seed, case_count > 10 * rounds;
	PERFORM topk_drop('model');
END
$$;

\set rounds `echo ${TOPK_MODEL_ROUNDS:-16}`
CALL oracle.run_model(1, 'subtract', purges => true, has_ids => false, exact => false, rounds => :rounds);
CALL oracle.run_model(2, 'subtract', purges => true, has_ids => true, exact => true, rounds => :rounds);
CALL oracle.run_model(3, 'keep', purges => false, has_ids => false, exact => true, rounds => :rounds);
CALL oracle.run_model(4, 'keep', purges => true, has_ids => false, exact => false, rounds => :rounds);

DROP SCHEMA oracle CASCADE;
DROP TABLE events;
