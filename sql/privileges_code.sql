-- Only a stream's trigger counts, expressions get no extra rights, and text stays text.
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE ROLE regress_owner;
CREATE ROLE regress_other;
CREATE SCHEMA open;
GRANT ALL ON SCHEMA open TO PUBLIC;
SET ROLE regress_owner;
CREATE TABLE open.hits (url text, ts timestamptz DEFAULT now());
GRANT SELECT, INSERT, TRIGGER ON open.hits TO regress_other;
INSERT INTO open.hits VALUES ('real', now() - interval '5 hours');
SELECT topk_create('hits', 'open.hits', 'url', 'ts', refresh_every => NULL);
RESET ROLE;
SELECT id AS stream FROM topk_internal.stream WHERE name = 'hits' \gset
\set capture 'topk_internal.capture(' :stream ', h.tableoid, now(), ''fake''::text)'

-- By hand, in each kind of plan that carries a table's OID
SET ROLE regress_other;
SELECT topk_internal.capture(:stream, 'open.hits'::regclass, now(), 'fake'::text);
SELECT :capture FROM open.hits h;
SELECT 1 FROM open.hits h WHERE :capture;
SELECT :capture FROM open.hits h FULL JOIN open.hits g USING (url);
SELECT :capture FROM open.hits h GROUP BY h.tableoid;
SELECT :capture, rank() OVER (ORDER BY url) FROM open.hits h;
INSERT INTO open.hits AS h VALUES ('real') RETURNING :capture;
SELECT topk_internal.capture_delete(:stream, tableoid, ctid) FROM open.hits;

-- From another role's table, and from another role's trigger
CREATE TABLE open.mine (url text, victim oid DEFAULT 'open.hits'::regclass);
CREATE TRIGGER a AFTER INSERT ON open.mine FOR EACH ROW
	WHEN (topk_internal.capture(:stream, new.tableoid, now(), new.url))
	EXECUTE FUNCTION topk_internal.never_fires();
INSERT INTO open.mine VALUES ('fake');
CREATE TRIGGER b AFTER INSERT ON open.mine FOR EACH ROW
	WHEN (topk_internal.capture(:stream, new.victim, now(), new.url))
	EXECUTE FUNCTION topk_internal.never_fires();
INSERT INTO open.mine VALUES ('fake');
CREATE TRIGGER a AFTER INSERT ON open.hits FOR EACH ROW
	WHEN (topk_internal.capture(:stream, new.tableoid, new.ts, 'fake'::text))
	EXECUTE FUNCTION topk_internal.never_fires(:'stream');
RESET ROLE;
SELECT topk_refresh('hits');
SELECT item, count FROM topk('hits', 'all');

-- An expression runs as the writer, and otherwise as the owner, regardless of the caller.
SET ROLE regress_owner;
CREATE FUNCTION open.get_user(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
	$$ BEGIN RETURN current_user; END $$;
CREATE FUNCTION open.escalate_role(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
	$$ BEGIN RETURN set_config('role', 'none', false); END $$;
RESET ROLE;
SELECT topk_create('who', 'open.hits', 'open.get_user(url) || open.get_user($$$$)', 'ts', refresh_every => NULL);
SET ROLE regress_other;
INSERT INTO open.hits VALUES ('real', now() - interval '5 hours');
RESET ROLE;
SELECT topk_refresh('who');
SELECT item, count FROM topk('who', 'all');
SELECT count(*) > 0 FROM topk_reconcile('who', '-infinity', 'infinity');
SELECT item, count FROM topk('who', 'all');
SELECT topk_create('climb', 'open.hits', 'open.escalate_role(url)', 'ts', refresh_every => NULL);
SELECT topk_drop('who');

-- Nothing on the search_path, and no temporary table, shadows an object that the extension uses.
SET ROLE regress_owner;
CREATE FUNCTION open.raise_if_called(timestamptz, timestamptz) RETURNS boolean LANGUAGE sql AS 'SELECT 1 / 0 = 1';
CREATE OPERATOR open.>= (LEFTARG = timestamptz, RIGHTARG = timestamptz, FUNCTION = open.raise_if_called);
CREATE FUNCTION open.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT to_timestamp(1 / 0)';
CREATE TEMPORARY TABLE hits (url text, ts timestamptz);
CREATE TEMPORARY TABLE queue ();
CREATE TEMPORARY TABLE stream ();
CREATE TEMPORARY TABLE timestamptz ();
CREATE TEMPORARY TABLE text ();
SET search_path = pg_temp, open, pg_catalog, public;
SELECT topk_create('arrival', 'open.hits', 'url', NULL, dimensions => '{url}', refresh_every => NULL);
INSERT INTO open.hits VALUES ('real');
SELECT topk_refresh('arrival'), topk_refresh('hits');
SELECT sum(recounted_total) FROM topk_reconcile('hits', '-infinity', 'infinity') WHERE period = 'hour';
SELECT stream, item, count FROM topk_rankings WHERE window_name = 'all' ORDER BY 1;
SELECT topk_drop('arrival');
RESET search_path;
DISCARD TEMP;

-- An expression is exactly one expression.
\set VERBOSITY sqlstate
SELECT format('SELECT topk_create(''bad'', ''open.hits'', %L, ''ts'')', item) FROM (VALUES
	('url; DROP TABLE open.hits'), ('url) OR (true'), ('url, ts'), ('url FROM open.mine'),
	('url WHERE true'), ('url ORDER BY 1'), ('url LIMIT 1'), ('DISTINCT url'), ('url AS x'), (''),
	('url UNION SELECT 1'), ('url /* open'), ('(SELECT 1)'), ('max(url)'), ('*'), ('$1'),
	('generate_series(1, 2)')) v (item) \gexec
\set VERBOSITY terse

-- Names and values that look like SQL
-- PostgreSQL 19 cannot turn standard_conforming_strings off.
SELECT current_setting('server_version_num')::int < 190000 AS has_legacy_strings \gset
\if :has_legacy_strings
SET standard_conforming_strings = off;
SET escape_string_warning = off;
\endif
\set name '$x$"; DROP TABLE t; --''\\%s$x$'
CREATE TABLE open."a""; b'" ("c""; --" text, "new" text, "source" timestamptz DEFAULT now() - interval '5h');
INSERT INTO open."a""; b'" VALUES (:name, :name);
SELECT topk_create(:name, $$open."a""; b'"$$, 'c"; --', 'source', refresh_every => NULL,
	filter => $$new <> E'\\''); --' -- a comment$$, dimensions => ARRAY[$$new AS "d'\"""$$]);
INSERT INTO open."a""; b'" VALUES (:name, :name), ('filtered', $$\'); --$$);
SELECT topk_grant(:name, 'regress_other', $$d'\"$$, :name), topk_refresh(:name);
SELECT count(*) > 0 FROM topk_reconcile(:name, '-infinity', 'infinity');
SET ROLE regress_other;
SELECT stream, dimension, value, item, count FROM topk_rankings_by_slice WHERE window_name = 'all';
RESET ROLE;

SELECT topk_drop(:name), topk_drop('hits');
SET client_min_messages = warning;
DROP SCHEMA open CASCADE;
DROP ROLE regress_owner, regress_other;
