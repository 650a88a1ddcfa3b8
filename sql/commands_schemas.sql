-- Streams in different schemas may share a name.
CREATE SCHEMA acme CREATE TABLE hits (ts timestamptz, url text) CREATE TABLE other (ts timestamptz, url text);
CREATE SCHEMA "Big.Co" CREATE TABLE hits (ts timestamptz, url text);
INSERT INTO acme.hits VALUES ('2024-05-01 10:00Z', '/acme');
INSERT INTO "Big.Co".hits VALUES ('2024-05-01 10:00Z', '/big');

-- A name that one stream has needs no schema.
SELECT topk_create('pages', 'acme.hits', 'url', 'ts', exact => true, refresh_every => NULL);
SELECT topk_refresh('pages');
SELECT topk_create('pages', 'acme.other', 'url', 'ts');
SELECT topk_create('pages', '"Big.Co".hits', 'url', 'ts', exact => true, refresh_every => NULL, or_replace => true);
SELECT topk_refresh('"Big.Co".pages');
SELECT * FROM topk('pages', 'all');
SELECT topk_drop('pages', if_exists => true);
SELECT * FROM topk('public.pages', 'all');
SELECT name, item FROM unnest(ARRAY['acme.pages', '"acme"."pages"', 'Big.Co.pages']) name, topk(name, 'all');
SET search_path = "Big.Co", acme, public;
SELECT item FROM topk('pages', 'all');
SET search_path = public, acme;
SELECT item FROM topk('pages', 'all');
RESET search_path;

-- Every view ends with the schema.
SELECT relname AS lacks_stream_schema FROM pg_class c
WHERE relkind = 'v' AND relnamespace = 'public'::regnamespace AND relname ~ '^topk_' AND NOT EXISTS (
	SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'stream_schema');
SELECT 'rankings' AS view, stream_schema, item FROM topk_rankings WHERE stream = 'pages' AND window_name = 'all'
UNION ALL SELECT 'history', stream_schema, item FROM topk_history WHERE period = 'day'
UNION ALL SELECT 'exact', stream_schema, item FROM topk_exact_counts WHERE period = 'day' AND stream_schema = 'acme'
UNION ALL SELECT 'ledger', stream_schema, item FROM topk_ledger
UNION ALL SELECT 'streams', stream_schema, source FROM topk_streams
UNION ALL SELECT 'reconcile', stream_schema, period FROM topk_reconcile('acme.pages', '2024-05-01 10:00Z', '2024-05-01 11:00Z')
ORDER BY 1, 2, 3;

-- An error lists only what the role may read.
CREATE ROLE regress_tenant;
SELECT topk_grant('acme.pages', 'regress_tenant');
SET ROLE regress_tenant;
SELECT * FROM topk('pages', 'all');
SELECT item FROM topk('acme.pages', 'all');
SELECT item FROM topk('Big.Co.pages', 'all');
RESET ROLE;

-- A name with a dot hides another schema's stream only where its own schema is on the search_path.
CREATE TABLE dotted AS SELECT '/dotted' AS url;
SELECT topk_create('acme.pages', 'dotted', 'url', NULL, refresh_every => NULL), topk_refresh('acme.pages');
SELECT item FROM topk('acme.pages', 'all');
SET search_path = acme;
SELECT item FROM public.topk('acme.pages', 'all');
RESET search_path;
SELECT topk_drop('public.acme.pages');

-- A stream follows its source's schema, and keeps the last one.
ALTER TABLE acme.hits RENAME TO visits;
ALTER TABLE acme.visits SET SCHEMA "Big.Co";
SELECT topk_alter('Big.Co.pages', source => 'acme.other');
ALTER TABLE acme.visits SET SCHEMA public;
SELECT topk_alter('Big.Co.pages', source => 'acme.other');
ALTER SCHEMA acme RENAME TO apex;
DROP TABLE apex.other, visits;
ALTER SCHEMA apex RENAME TO zenith;
SELECT stream_schema, item FROM topk_rankings WHERE window_name = 'all' ORDER BY 1;
SELECT topk_drop('zenith.pages'), topk_drop('pages');

-- A partition's rows pass the triggers of its own streams and of its parent's.
CREATE TABLE parent (url text) PARTITION BY LIST (url);
CREATE TABLE zenith.child PARTITION OF parent DEFAULT;
SELECT topk_create('pages', 'parent', 'url', NULL, refresh_every => NULL);
SELECT topk_create('pages', 'zenith.child', 'url', NULL);

-- A schema dump of version 1.0.0 has triggers without a stream.
CREATE TRIGGER topk_pages_capture1 AFTER INSERT ON parent FOR EACH ROW
WHEN (topk_internal.capture(12345, new.tableoid, clock_timestamp(), new.url))
EXECUTE FUNCTION topk_internal.never_fires('12345');
SELECT topk_create('pages_2', 'parent', 'url', NULL, refresh_every => NULL);
SELECT topk_drop('pages');
SELECT DISTINCT substring(tgname FROM '(.*)_') AS remaining FROM pg_trigger WHERE tgrelid IN ('parent'::regclass, 'zenith.child'::regclass);
SELECT topk_drop('pages_2');

DROP TABLE parent, dotted, "Big.Co".hits;
DROP SCHEMA zenith, "Big.Co";
DROP ROLE regress_tenant;
