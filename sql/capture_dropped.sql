-- A transaction commits even if the stream or the extension of its buffered events is gone by then.
\set VERBOSITY terse
SELECT current_database() AS original_database \gset
CREATE DATABASE regress_topk_dropped TEMPLATE template0;
CREATE ROLE regress_topk_installer SUPERUSER;
\c regress_topk_dropped
SET client_min_messages = warning;

CREATE SCHEMA app;
CREATE TABLE app.hits (url text);
CREATE PROCEDURE app.create_stream() LANGUAGE plpgsql AS $$
BEGIN
	CREATE SCHEMA IF NOT EXISTS public;
	TRUNCATE app.hits;
	SET LOCAL ROLE regress_topk_installer;
	CREATE EXTENSION topk_window SCHEMA public;
	RESET ROLE;
	PERFORM public.topk_create('pages', 'app.hits', 'url', NULL, refresh_every => NULL);
END $$;

CALL app.create_stream();
BEGIN;
INSERT INTO app.hits VALUES ('drop schema');
DROP SCHEMA public CASCADE;
COMMIT;
TABLE app.hits;

CALL app.create_stream();
BEGIN;
INSERT INTO app.hits VALUES ('drop owned');
SAVEPOINT before_drop;
INSERT INTO app.hits VALUES ('in a savepoint');
DROP OWNED BY regress_topk_installer CASCADE;
RELEASE before_drop;
COMMIT;
TABLE app.hits;

-- The events do not reach the queue of a new installation.
CALL app.create_stream();
BEGIN;
INSERT INTO app.hits VALUES ('reinstalled');
DROP SCHEMA public CASCADE;
CREATE SCHEMA public;
CREATE EXTENSION topk_window SCHEMA public;
COMMIT;
SELECT count(*) AS orphaned_chunks FROM topk_internal.queue;
DROP EXTENSION topk_window;

-- A drop that is rolled back loses no event, even if the buffers were flushed after it.
CALL app.create_stream();
BEGIN;
INSERT INTO app.hits VALUES ('a'), ('a'), ('b');
SAVEPOINT before_drop;
DROP SCHEMA public CASCADE;
CREATE SCHEMA public;
CREATE EXTENSION topk_window SCHEMA public;
DO $$ BEGIN
	PERFORM topk_create('other', 'app.hits', 'url', NULL, refresh_every => NULL);
END $$;
ROLLBACK TO before_drop;
INSERT INTO app.hits VALUES ('a');
SAVEPOINT before_drop;
DROP EXTENSION topk_window CASCADE;
ROLLBACK TO before_drop;
INSERT INTO app.hits VALUES ('b');
SAVEPOINT before_drop;
SELECT topk_drop('pages');
ROLLBACK TO before_drop;
COMMIT;
SELECT topk_refresh('pages');
SELECT item, count FROM topk('pages', 'all');

-- A stream outlives its source, so these events count.
BEGIN;
INSERT INTO app.hits VALUES ('c');
DROP SCHEMA app CASCADE;
COMMIT;
SELECT topk_refresh('pages');
SELECT item, count FROM topk('pages', 'all');

\c :original_database
DROP DATABASE regress_topk_dropped;
DROP ROLE regress_topk_installer;
