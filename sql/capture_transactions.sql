-- A row counts if, and only if, it is committed.
\set ECHO none
\i test/counted.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE TABLE hits (url text CHECK (url <> 'bad'), ts timestamptz DEFAULT now(), id serial);
SELECT topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL);
SELECT topk_create('ids', 'hits', 'url', 'ts', event_id => 'id', refresh_every => NULL);
\set check 'SELECT counted.check_counts(s, ''url FROM hits'') FROM unnest(''{hits,ids}''::text[]) s;'

BEGIN;
INSERT INTO hits VALUES ('rolled back');
ROLLBACK;
BEGIN;
INSERT INTO hits VALUES ('top');
SAVEPOINT a;
INSERT INTO hits VALUES ('released');
SAVEPOINT b;
INSERT INTO hits VALUES ('undone');
SAVEPOINT c;
INSERT INTO hits VALUES ('released, then undone');
RELEASE c;
ROLLBACK TO b;
INSERT INTO hits VALUES ('after');
RELEASE a;
COMMIT AND CHAIN;
INSERT INTO hits VALUES ('chained');
COMMIT;
:check

-- A savepoint that wrote its parent's events, by a refresh or by filling a buffer, is rolled back.
BEGIN;
INSERT INTO hits VALUES ('parent');
SAVEPOINT a;
INSERT INTO hits VALUES ('undone');
:check
ROLLBACK TO a;
INSERT INTO hits SELECT i || repeat('x', 200) FROM generate_series(1, 15000) i;
ROLLBACK TO a;
SELECT topk_drop('hits');
ROLLBACK TO a;
COMMIT;
:check

-- Exception blocks, more of them than there may be buffers, and commits in a procedure
DO $$ BEGIN
	FOR i IN 1 .. 3000 LOOP
		BEGIN
			INSERT INTO hits VALUES ('outer' || i % 3);
			BEGIN
				INSERT INTO hits VALUES ('inner'), (CASE WHEN i % 5 = 0 THEN 'bad' ELSE 'good' END);
			EXCEPTION WHEN check_violation THEN NULL;
			END;
			PERFORM 1 / (i % 7);
		EXCEPTION WHEN division_by_zero THEN NULL;
		END;
		IF i % 1000 = 500 THEN COMMIT; ELSIF i = 1600 THEN ROLLBACK; END IF;
	END LOOP;
END $$;
:check

-- A deferred trigger inserts during the commit, and another makes the commit fail.
CREATE TABLE orders (url text);
CREATE FUNCTION log_order() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN INSERT INTO hits VALUES (NEW.url); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER log_order AFTER INSERT ON orders INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION log_order();
INSERT INTO orders VALUES ('deferred'), ('deferred');
\set VERBOSITY sqlstate
INSERT INTO orders VALUES ('deferred'), ('bad');

-- A COPY that fails on its last line, and an INSERT that does after filling its buffer
COPY hits (url) FROM stdin;
first
bad
\.
INSERT INTO hits SELECT CASE WHEN i < 15000 THEN i || repeat('x', 200) ELSE 'bad' END
FROM generate_series(1, 15000) i;
:check

-- A cursor that is held over the commit runs its inserts then.
CREATE FUNCTION add_hit(url text) RETURNS text LANGUAGE sql AS
	$$ INSERT INTO hits VALUES (url) RETURNING url $$;
DECLARE held CURSOR WITH HOLD FOR SELECT add_hit('held') FROM generate_series(1, 3);
CLOSE held;
:check

-- A random tree of subtransactions, which insert, write their buffers and fail
CREATE FUNCTION run_random_subtransactions(depth int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
	FOR i IN 1 .. 4 LOOP
		IF random() < 0.5 THEN INSERT INTO hits VALUES ('depth' || depth); END IF;
		IF random() < 0.03 THEN PERFORM topk_refresh('hits'); END IF;
		IF depth < 7 AND random() < 0.7 THEN PERFORM run_random_subtransactions(depth + 1); END IF;
	END LOOP;
	IF depth > 1 AND random() < 0.2 THEN RAISE division_by_zero; END IF;
EXCEPTION WHEN division_by_zero THEN NULL;
END $$;
SELECT setseed(0.5);
SELECT count(run_random_subtransactions(0)) FROM generate_series(1, 2);
SELECT topk_refresh('hits'), count(*) > 100 FROM hits WHERE url = 'depth7';
SELECT counted.compare_counts('hits', 'url FROM hits');

SELECT topk_drop('hits'), topk_drop('ids');
SET client_min_messages = warning;
DROP SCHEMA counted CASCADE;
DROP TABLE hits, orders;
DROP FUNCTION log_order, add_hit, run_random_subtransactions;
