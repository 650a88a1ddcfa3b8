-- Multi-column dimensions, and the grants and tombstones that cover their slices.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_site_reader;
CREATE TABLE visits (site_id int, country text, browser text, url text, ts timestamptz DEFAULT '2024-01-01 00:00+00');
SELECT topk_create('visits', 'visits', 'url', 'ts', windows => '{all}', exact => true, refresh_every => NULL,
	dimensions => ARRAY['(site_id, country)', '(browser, country, site_id) AS detail', 'country']);
INSERT INTO visits SELECT site_id, country, 'b', '/' || site_id
FROM unnest('{1,2,11}'::int[]) site_id, unnest(ARRAY['US', E'a", \\ ]\n', NULL]) country;
SELECT topk_refresh('visits', '2024-01-02 00:00+00');
CREATE VIEW slices AS
SELECT dimension, string_agg(replace(value, E'\n', '<LF>'), ' ' ORDER BY value COLLATE "C") FROM topk_rankings_by_slice
WHERE stream = 'visits' AND rank = 1 GROUP BY 1 ORDER BY dimension COLLATE "C";
GRANT SELECT ON slices TO PUBLIC;
TABLE slices;
SELECT item, count FROM topk('visits', 'all', dimension => '(site_id, country)', value => '(01,US)');
SELECT topk_alter('visits', dimensions => ARRAY['(site_id, lower(country))']);

-- A grant on a field covers each slice that has the value, whether or not the field is a dimension.
SELECT topk_grant('visits', 'regress_site_reader', 'site_id', '01');
SET ROLE regress_site_reader;
TABLE slices;
SELECT item FROM topk('visits', 'all', dimension => 'detail', value => '["b","US",1]');
SELECT item FROM topk('visits', 'all', dimension => 'detail', value => '["b","US",11]');
RESET ROLE;
SELECT topk_revoke('visits', 'regress_site_reader', 'site_id', '1');
SELECT topk_grant('visits', 'regress_site_reader', 'site_id', 'one');
SELECT topk_grant('visits', 'regress_site_reader', 'site', '1');

-- So does a grant on a value that JSON escapes, and one on several fields.
SELECT topk_grant('visits', 'regress_site_reader', 'country', E'a", \\ ]\n');
SELECT topk_grant('visits', 'regress_site_reader', '(site_id, country)', '[2,"US"]');
SET ROLE regress_site_reader;
TABLE slices;
RESET ROLE;
SELECT topk_revoke('visits', 'regress_site_reader');

-- A grant by setting follows the setting's value at each read, in any spelling.
SELECT topk_grant('visits', 'regress_site_reader', 'site_id', setting => 'App.Site_ID');
SET ROLE regress_site_reader;
PREPARE read_slices AS TABLE slices;
EXECUTE read_slices;
SET app.site_id = '02';
EXECUTE read_slices;
SELECT item FROM topk('visits', 'all', dimension => 'detail', value => '["b","US",1]');
SET app.site_id = 1;
SELECT item FROM topk('visits', 'all', dimension => 'detail', value => '["b","US",1]');
SELECT item FROM topk('visits', 'all');
SET app.site_id = 'one';
EXECUTE read_slices;
RESET app.site_id;
EXECUTE read_slices;
SET app.site_id = 1;
RESET ROLE;
SELECT topk_revoke('visits', 'regress_site_reader', 'site_id', setting => 'app.other');
SELECT topk_revoke('visits', 'regress_site_reader', 'site_id', setting => 'app.site_id');
SET ROLE regress_site_reader;
EXECUTE read_slices;
RESET ROLE;
SELECT topk_grant('visits', 'regress_site_reader', setting => 'app.site_id');
SELECT topk_grant('visits', 'regress_site_reader', 'site_id', '1', 'app.site_id');
SELECT topk_grant('visits', 'regress_site_reader', 'site_id', setting => 'site_id');

-- A dimension that has a column's name but another expression does not cover that column.
SELECT topk_create('shadowed', 'visits', 'url', 'ts', windows => '{all}', refresh_every => NULL,
	dimensions => ARRAY['site_id + 1 AS site_id', '(site_id, browser)']);
SELECT topk_refresh('shadowed', '2024-01-02 00:00+00'), topk_grant('shadowed', 'regress_site_reader', 'site_id', '2');
SET ROLE regress_site_reader;
SELECT dimension, value, item FROM topk_rankings_by_slice WHERE stream = 'shadowed';
RESET ROLE;
SELECT topk_drop('shadowed');

-- Forgetting a field's value erases those slices, their queued events and the grants on them.
SELECT topk_grant('visits', 'regress_site_reader', 'detail', '["never seen", "US", 1]');
INSERT INTO visits VALUES (1, 'queued', 'b', '/1');
SELECT topk_forget('visits', 'site_id', '+1');
TABLE slices;
SELECT count(*) FROM topk_internal.privilege WHERE encode(slice_key, 'escape') ~ 'never seen';

-- They stay out of new rows and reconciliations, also once the column has another name.
ALTER TABLE visits RENAME site_id TO tenant_id;
INSERT INTO visits VALUES (1, 'US', 'c', '/1'), (2, 'US', 'c', '/2');
SELECT topk_refresh('visits', '2024-01-03 00:00+00');
SELECT count(*) > 0 FROM topk_reconcile('visits', '2024-01-01 00:00+00', '2024-01-02 00:00+00');
TABLE slices;
SELECT item, count FROM topk('visits', 'all');
SELECT topk_forget('visits', 'site_id', '2');
TABLE slices;

SELECT topk_drop('visits');
DROP VIEW slices;
DROP TABLE visits;
DROP ROLE regress_site_reader;
