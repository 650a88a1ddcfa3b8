-- The roles that the clients connect as. None is a superuser, and only the owner owns anything.
CREATE EXTENSION topk_window;

CREATE ROLE owner LOGIN;  -- owns the sources, and so manages their streams
CREATE ROLE writer LOGIN;  -- gets INSERT on the sources
CREATE ROLE reader LOGIN;  -- gets topk_grant() on the streams, and nothing on the sources
CREATE ROLE tenant LOGIN;  -- gets topk_grant() on one slice

REVOKE ALL ON DATABASE postgres FROM PUBLIC;
GRANT CONNECT ON DATABASE postgres TO owner, writer, reader, tenant;
GRANT CREATE ON SCHEMA public TO owner;
ALTER ROLE reader SET default_transaction_read_only = on;
ALTER ROLE tenant SET default_transaction_read_only = on;

\set password `echo "$TOPK_CLIENTS_PASSWORD"`
ALTER ROLE owner PASSWORD :'password';
ALTER ROLE writer PASSWORD :'password';
ALTER ROLE reader PASSWORD :'password';
ALTER ROLE tenant PASSWORD :'password';

-- A second database stands in for another server, whose stream the owner synchronizes as the reader.
CREATE DATABASE node;
CREATE EXTENSION postgres_fdw;
CREATE SERVER node FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host '127.0.0.1', port :'PORT', dbname 'node');
CREATE USER MAPPING FOR owner SERVER node OPTIONS (user 'reader', password :'password');
GRANT USAGE ON FOREIGN SERVER node TO owner;

\connect node
CREATE EXTENSION topk_window;
CREATE TABLE hits AS SELECT unnest('{a,a,b}'::text[]) AS url, now() - interval '1 hour' AS ts;
DO $$ BEGIN
    PERFORM topk_create('remote', 'hits', 'url', 'ts', refresh_every => NULL);
    PERFORM topk_refresh('remote'), topk_grant('remote', 'reader');
END $$;
