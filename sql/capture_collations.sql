-- Each expression of a stream may have an explicit collation of its own.
CREATE TABLE collated (ts timestamptz, id text, url text, country text, tags text[]);
CREATE INDEX ON collated (ts);
INSERT INTO collated VALUES ('2020-01-01 00:00Z', '1', 'A', 'de', '{x}'),
                            ('2020-01-01 00:00Z', '2', 'a', 'us', '{x}');
SELECT topk_create('collated', 'collated', item => 'lower(url COLLATE "C")', event_time => 'ts',
    event_id => 'id COLLATE "POSIX"', filter => $$url COLLATE "POSIX" < 'x'$$,
    dimensions => ARRAY['country COLLATE "POSIX" AS country', 'tags COLLATE "C" AS tags',
                        'length(url COLLATE "C") AS size'],
    time_zone => 'UTC', refresh_every => NULL);
INSERT INTO collated VALUES ('2020-01-01 00:01Z', '3', 'b', 'us', '{y}'),
                            ('2020-01-01 00:01Z', '4', 'z', 'us', '{y}');
SELECT topk_refresh('collated', '2020-01-01 01:00Z');
SELECT item, count FROM topk('collated', 'all');
SELECT item, count FROM topk('collated', 'all', dimension => 'country', value => 'us');

-- The definition keeps the user's text through topk_alter() and a rename.
SELECT topk_alter('collated', dimensions => ARRAY['country COLLATE "default" AS country']);
SELECT topk_alter('collated', filter => $$url COLLATE "C" < 'y'$$);
ALTER TABLE collated RENAME url TO path;
SELECT item, event_id, filter, dimensions FROM topk_streams WHERE stream = 'collated' \gx

-- Reconciliation finds a row that capture missed.
ALTER TABLE collated DISABLE TRIGGER USER;
INSERT INTO collated VALUES ('2020-01-01 00:02Z', '5', 'A', 'us', '{y}');
SELECT topk_alter('collated');
SELECT topk_refresh('collated', '2020-01-03 00:00Z');
SELECT count(*) > 0 AS has_reconciled
FROM topk_reconcile('collated', '2020-01-01 00:00Z', '2020-01-02 00:00Z');
SELECT topk_refresh('collated', '2020-01-03 00:00Z');
SELECT item, count FROM topk('collated', 'all');

SELECT topk_drop('collated');
DROP TABLE collated;
