-- The objects that a stream's expressions use: their renames, and their dependence on search_path.
CREATE SCHEMA tools;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE FUNCTION clean(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN lower($1);
CREATE TABLE posts (ts timestamptz DEFAULT now(), tag text, feeling mood DEFAULT 'glad');
SELECT topk_create('tags', 'posts', 'clean(tag)', 'ts', filter => $$feeling = 'glad'$$, refresh_every => NULL);
INSERT INTO posts (tag) VALUES ('Cats');

-- Another function takes the old name, and the trigger is rebuilt from the stored text.
ALTER FUNCTION clean RENAME TO normalize_tag;
CREATE FUNCTION clean(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN 'wrong';
SELECT item FROM topk_streams;
ALTER FUNCTION normalize_tag SET SCHEMA tools;
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
ALTER TYPE mood RENAME TO emotion;
ALTER SCHEMA tools RENAME TO "my ""tools""";
SELECT item, filter FROM topk_streams;
ALTER SCHEMA "my ""tools""" RENAME TO tools;
BEGIN;
DROP TRIGGER topk_tags_capture ON posts CASCADE;
ALTER TABLE posts ALTER tag TYPE varchar(100);
SELECT topk_alter('tags');
COMMIT;
INSERT INTO posts (tag) VALUES ('CATS');
SELECT topk_refresh('tags');
SELECT item, count FROM topk('tags', 'all');

-- Dropping the trigger stores a rename that no event trigger saw.
ALTER EVENT TRIGGER topk_window_after_rename DISABLE;
ALTER FUNCTION tools.normalize_tag RENAME TO fold;
ALTER EVENT TRIGGER topk_window_after_rename ENABLE ALWAYS;
DROP TRIGGER topk_tags_capture ON posts;
SELECT item FROM topk_streams;
SELECT topk_drop('tags');

-- A function that needs the caller's search_path is refused, even on an empty table.
TRUNCATE posts;
CREATE TABLE synonyms (tag text, canonical text);
CREATE FUNCTION by_function(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN clean(t); END';
CREATE FUNCTION by_type(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN t::emotion; END';
CREATE FUNCTION by_table(t text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT canonical FROM synonyms WHERE tag = t';
CREATE FUNCTION by_callee(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public.by_function(t); END';
CREATE FUNCTION by_parsed_callee(t text) RETURNS text IMMUTABLE LANGUAGE sql RETURN (SELECT by_callee(t));
SELECT topk_create('tags', 'posts', 'by_function(tag)', 'ts');
\set VERBOSITY terse
SELECT topk_create('tags', 'posts', 'tag', 'ts', filter => 'by_type(tag) > ''''');
SELECT topk_create('tags', 'posts', 'tag', 'ts', dimensions => ARRAY['by_table(tag) AS d']);
SELECT topk_create('tags', 'posts', 'by_parsed_callee(tag)', 'ts');
\set VERBOSITY default

-- The hint's remedy works.  Comments, strings, variables and aliases name no object.
ALTER FUNCTION public.by_function(pg_catalog.text) SET search_path = public, pg_temp;
CREATE FUNCTION independent(synonyms text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE
	emotion text := 'clean(x)';		-- clean(y)
BEGIN
	IF emotion IS DISTINCT FROM synonyms AND substring('a' FROM synonyms) IS NULL THEN
		RETURN (WITH posts AS (SELECT synonyms) SELECT tools.fold(x) FROM (SELECT * FROM posts) AS clean (x));
	END IF;
	RETURN public.independent('b');
END
$$;
INSERT INTO posts (tag) VALUES ('Dogs');
SELECT topk_create('tags', 'posts', '(by_callee(tag), independent(tag))', 'ts', refresh_every => NULL);
SELECT topk_refresh('tags');
SELECT item, count FROM topk('tags', 'all');
SELECT topk_drop('tags');

-- In dynamic SQL, the error names search_path.
CREATE FUNCTION by_dynamic(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS
	$$BEGIN EXECUTE 'SELECT clean($1)' INTO t USING t; RETURN t; END$$;
DO $$
DECLARE
	context text;
	hint text;
BEGIN
	PERFORM topk_create('tags', 'posts', 'by_dynamic(tag)', 'ts');
EXCEPTION WHEN undefined_function THEN
	GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT, hint = PG_EXCEPTION_HINT;
	RAISE NOTICE '%', substring(context FROM 'a stream[^\n]*') USING HINT = hint;
END
$$;

-- Errors name the argument.
SELECT topk_create('tags', 'posts', 'max(tag)', 'ts');
\set VERBOSITY terse
SELECT topk_create('tags', 'posts', 'tag', 'ts', weight => 'rank() OVER ()');
SELECT topk_create('tags', 'posts', 'tag', 'ts', filter => 'tag IN (SELECT tag FROM synonyms)');
SELECT topk_create('tags', 'posts', 'tag', 'ts', dimensions => ARRAY['generate_series(1, 2) AS n']);
SELECT topk_create('tags', 'posts', 'tag', 'ts', event_id => 'grouping(tag)');

SET client_min_messages = warning;
DROP TABLE posts, synonyms;
DROP FUNCTION clean, by_function, by_type, by_table, by_callee, by_parsed_callee, by_dynamic, independent;
DROP SCHEMA tools CASCADE;
DROP TYPE emotion;
