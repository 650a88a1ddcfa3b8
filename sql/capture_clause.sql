-- A session keeps a trigger's WHEN clause between INSERT statements, and follows every change to it.
CREATE TABLE words (ts timestamptz DEFAULT '2024-01-01 00:00+00', word text);
CREATE FUNCTION normalize_word(word text) RETURNS text IMMUTABLE RETURN lower(word);
SELECT topk_create('words', 'words', 'normalize_word(word)', 'ts', refresh_every => NULL);
CREATE VIEW counted AS
SELECT string_agg(item || ' ' || count, ', ' ORDER BY item COLLATE "C") FROM topk('words', 'all');

PREPARE add (text) AS INSERT INTO words (word) VALUES ($1);
EXECUTE add('Ab');
EXECUTE add('aB');
EXECUTE add('AB');

-- A function that was inlined is replaced, and then that is rolled back.
BEGIN;
SAVEPOINT lower_case;
CREATE OR REPLACE FUNCTION normalize_word(word text) RETURNS text IMMUTABLE RETURN 'never';
EXECUTE add('Cd');
ROLLBACK TO lower_case;
EXECUTE add('Cd');
COMMIT;
CREATE OR REPLACE FUNCTION normalize_word(word text) RETURNS text IMMUTABLE RETURN upper(word);
EXECUTE add('Ef');
SELECT topk_refresh('words', '2024-01-01 00:01+00') IS NOT NULL AS refreshed;
TABLE counted;

-- A writer without EXECUTE on that function does not inherit it through the cached clause.
CREATE ROLE regress_clause_writer;
GRANT INSERT ON words TO regress_clause_writer;
REVOKE EXECUTE ON FUNCTION normalize_word FROM PUBLIC;
EXECUTE add('Ef');
SET ROLE regress_clause_writer;
EXECUTE add('Ef');
RESET ROLE;

-- The table's other triggers keep their own clauses.
CREATE FUNCTION raise_notice() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE 'saw %', NEW.word; RETURN NULL; END $$;
CREATE TRIGGER raise_notice AFTER INSERT ON words FOR EACH ROW WHEN (NEW.word = 'Gh')
EXECUTE FUNCTION raise_notice();
EXECUTE add('Gh');
EXECUTE add('Ij');

-- A statement's clause outlives the cache's copy, which a statement inside it replaces.
CREATE FUNCTION insert_nested(word text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    ANALYZE words;
    INSERT INTO words (word) VALUES (word);
    RETURN word;
END
$$;
INSERT INTO words (word) SELECT insert_nested('Kl') FROM generate_series(1, 3);
SELECT topk_refresh('words', '2024-01-01 00:02+00') IS NOT NULL AS refreshed;
TABLE counted;

SELECT topk_drop('words');
DROP VIEW counted;
DROP TABLE words;
DROP FUNCTION normalize_word, raise_notice, insert_nested;
DROP ROLE regress_clause_writer;
