-- The text and binary forms, which docs/format.md specifies.
CREATE FUNCTION pg_temp.encode_text(hex text, encoding text DEFAULT '') RETURNS text
RETURN replace(encode(encoding::bytea || '\x00'::bytea || decode(hex, 'hex'), 'base64'), E'\n', '');

-- Version 1, for every kind of item
SELECT topk_add(NULL, 'apple', 300), topk_add(NULL, -2), topk_new(7);
SELECT topk_add(NULL, md5('')::uuid), topk_add(NULL, '10.0.0.1/8'::inet), topk_add(NULL, 'é');
SELECT cms_add(cms_new(0.95, 0.2), 'apple', 300), cms_add(NULL, -2), cms_new();
SELECT topk_internal.topk_summary_send(topk_add(NULL, 'é')), topk_internal.cms_send(cms_new());
SELECT item, count, min_count, max_count
FROM topk_items(pg_temp.encode_text('54010101 02 e404 01 04 02  00 28 6170706c65 d804  02 2b 7269636f74 0a 02 01')::topk_summary);
SELECT cms_estimate(pg_temp.encode_text('4301010002 03 02 d804 2c0100000000 00002c010000')::cms, 'apple') AS dense,
       cms_estimate(pg_temp.encode_text('4301010012 64 02 d804 1f00 2c01 8a00 2c01')::cms, 'apple') AS sparse;

-- Round trips, as text and through a binary file
CREATE TEMP TABLE original AS
SELECT size, topk_from('é' || i * i % 5003, 100, i % 9 - 2) AS s, cms_agg(i, i % 9 - 2) AS c
FROM unnest('{1,100,20000}'::integer[]) AS size, generate_series(1, size) AS i GROUP BY size;
CREATE TEMP TABLE restored (LIKE original);
SELECT current_setting('data_directory') || '/sketch_io.copy' AS file \gset
COPY original TO :'file' (FORMAT binary);
COPY restored FROM :'file' (FORMAT binary);
SELECT size, a::text = b::text AS "binary", a::text::original::text = a::text AS text
FROM original AS a JOIN restored AS b USING (size) ORDER BY size;

-- Corrupt input
CREATE FUNCTION pg_temp.get_input_error(input text, type regtype) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE format('SELECT %L::%s', input, type);
    RETURN 'accepted';
EXCEPTION WHEN invalid_text_representation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN detail;
END
$$;
SELECT fault, pg_temp.get_input_error(pg_temp.encode_text(hex), 'topk_summary')
FROM (VALUES
    ('none',             '54010100 01 02 00 00 01  00 08 61 02'),
    ('a cms',            '4301000011 03 02 00'),
    ('version',          '54020100 01 02 00 00 01  00 08 61 02'),
    ('truncated',        '54010100 01 02 00 00 01  00 08 61'),
    ('trailing byte',    '54010100 01 02 00 00 01  00 08 61 02 00'),
    ('k',                '54010100 00 02 00 00 01  00 08 61 02'),
    ('entries',          '54010100 01 02 00 00 ffffffff07  00 08 61 02'),
    ('repeated item',    '54010100 01 04 00 00 02  00 08 61 02  00 08 61 02'),
    ('crossed ceiling',  '54010101 01 02 00 01 01  00 08 61 02'),
    ('crossed bounds',   '54010101 01 02 00 00 01  00 09 61 02 ffffffffffffffffff01'),
    ('inexact, no loss', '54010100 01 02 00 00 01  00 09 61 02 01'),
    ('invalid UTF-8',    '54010100 01 02 00 00 01  00 08 ff 02'),
    ('zero byte',        '54010100 01 02 00 00 01  00 08 00 02'),
    ('netmask',          '54010400 01 02 00 00 01  00 28 0a00000121 02')) AS cases (fault, hex);
SELECT fault, pg_temp.get_input_error(pg_temp.encode_text(hex), 'cms')
FROM (VALUES
    ('none',          '4301010001 03 01 02 000100'),
    ('version',       '4302010001 03 01 02 000100'),
    ('truncated',     '4301010001 03 01 02 0001'),
    ('too wide',      '4301010011 ffffffff0f 01 00'),
    ('wrong total',   '4301010001 03 01 04 000100'),
    ('negative cell', '4301010001 03 01 00 ff0100'),
    ('past the end',  '4301010011 03 01 02 0300 01'),
    ('repeated cell', '4301010011 03 01 04 0100 01 0100 01'),
    ('listed zero',   '4301010011 03 01 00 0100 00'),
    ('cell size',     '4301010010 03 01 00')) AS cases (fault, hex);
SELECT input, pg_temp.get_input_error(input, 'cms') FROM unnest(ARRAY['', '{a}', 'YWJj', 'YQA=']) AS input;
SELECT 'top'::topk_summary;

-- From PostgreSQL 16 those are soft errors, which this call would otherwise raise.
DO $$
BEGIN
    IF current_setting('server_version_num')::integer >= 160000 THEN
        ASSERT NOT pg_input_is_valid('top', 'cms');
        ASSERT NOT pg_input_is_valid(pg_temp.encode_text('54010100 01 02 00 00 01  00 08 ff 02'), 'topk_summary');
        ASSERT NOT pg_input_is_valid(pg_temp.encode_text('54010100 01 02 00 00 01  00 08 81 02', 'WIN1252'), 'topk_summary');
    END IF;
END
$$;
COPY (SELECT '\x0054'::bytea) TO :'file' (FORMAT binary);
COPY restored (s) FROM :'file' (FORMAT binary);

-- Values move between databases of different encodings, or say why they cannot.
SELECT topk_from(x) AS summary, cms_agg(x) AS sketch, topk_add(NULL, '日本') AS japanese, current_database() AS home
FROM unnest('{é,é,z,ÿ}'::text[]) AS x \gset
CREATE DATABASE sketch_latin1 ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0;
\connect sketch_latin1
SET client_encoding = 'UTF8';
CREATE EXTENSION topk_window;
SELECT item, octet_length(item), count, cms_estimate(:'sketch', item) FROM topk_items(:'summary');
SELECT :'japanese'::topk_summary;
SELECT topk_add(:'summary', 'é') AS summary, cms_add(:'sketch', 'é') AS sketch \gset
\connect :home
SELECT item, octet_length(item), count, cms_estimate(:'sketch', item) FROM topk_items(:'summary');
DROP DATABASE sketch_latin1;
