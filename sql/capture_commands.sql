-- Every command that adds rows counts each of them once.
\set ECHO none
\i test/counted.sql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE TABLE hits (id int PRIMARY KEY, url text, ts timestamptz DEFAULT now(), n int DEFAULT 0);
SELECT topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL);
\set check 'SELECT counted.check_counts(''hits'', ''url FROM hits'');'

INSERT INTO hits VALUES (1, 'a'), (2, 'b'), (3, 'a');
INSERT INTO hits SELECT i, 'u' || i % 7 FROM generate_series(101, 200) i;
WITH added AS (INSERT INTO hits VALUES (4, 'c') RETURNING url) SELECT url FROM added;
:check

COPY hits (id, url) FROM stdin;
5	tab\there
6	a
\.
COPY hits (id, url) FROM stdin (FORMAT csv, HEADER) WHERE id <> 8;
id,url
7,"comma, and ""quote"""
8,left out
\.
:check

-- A conflict adds no row.
INSERT INTO hits VALUES (1, 'a'), (9, 'd'), (9, 'd') ON CONFLICT DO NOTHING;
INSERT INTO hits VALUES (2, 'b'), (10, 'd') ON CONFLICT (id) DO UPDATE SET n = 1;
UPDATE hits SET n = n + 1;
:check

-- MERGE, on the servers that have it
DO $$ BEGIN
	EXECUTE CASE WHEN current_setting('server_version_num')::int >= 150000 THEN
		'MERGE INTO hits USING (VALUES (3), (11)) v (id) ON hits.id = v.id
		 WHEN MATCHED THEN UPDATE SET n = 0 WHEN NOT MATCHED THEN INSERT VALUES (v.id, ''m'')'
	ELSE 'INSERT INTO hits VALUES (11, ''m'')' END;
END $$;
:check

-- Views and rules
CREATE VIEW plain AS SELECT id, url FROM hits;
CREATE VIEW uppercase_hits AS SELECT id, upper(url) AS url FROM hits;
CREATE FUNCTION redirect_insert() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN INSERT INTO hits VALUES (NEW.id, lower(NEW.url)); RETURN NEW; END $$;
CREATE TRIGGER redirect_insert INSTEAD OF INSERT ON uppercase_hits FOR EACH ROW EXECUTE FUNCTION redirect_insert();
CREATE TABLE inbox (id int, url text);
CREATE RULE forward AS ON INSERT TO inbox DO INSTEAD INSERT INTO hits VALUES (NEW.id, NEW.url);
INSERT INTO plain VALUES (12, 'view');
INSERT INTO uppercase_hits VALUES (13, 'VIEW');
COPY uppercase_hits FROM stdin;
14	VIEW
\.
INSERT INTO inbox VALUES (15, 'rule');
:check

-- A row counts as a BEFORE trigger leaves it, and under any replication role.
CREATE FUNCTION normalize_row() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN NEW.url := btrim(NEW.url); RETURN CASE WHEN NEW.url <> 'spam' THEN NEW END; END $$;
CREATE TRIGGER normalize_row BEFORE INSERT ON hits FOR EACH ROW EXECUTE FUNCTION normalize_row();
INSERT INTO hits VALUES (16, ' a '), (17, 'spam');
SET session_replication_role = replica;
INSERT INTO hits VALUES (18, 'replica');
RESET session_replication_role;
:check

-- A child by plain inheritance is a table of its own.
CREATE TABLE child () INHERITS (hits);
INSERT INTO child VALUES (19, 'child');
SELECT topk_create('second', 'hits', 'url', NULL, refresh_every => NULL);
SELECT counted.check_counts(s, 'url FROM ONLY hits') FROM unnest('{hits,second}'::text[]) s;

-- History outlives the rows.
CREATE TABLE kept AS SELECT url FROM ONLY hits;
DELETE FROM hits WHERE id < 100;
TRUNCATE hits;
SELECT counted.check_counts('hits', 'url FROM kept');

SELECT topk_drop('hits'), topk_drop('second');
SET client_min_messages = warning;
DROP SCHEMA counted CASCADE;
DROP TABLE hits, inbox, kept CASCADE;
DROP FUNCTION redirect_insert, normalize_row;
