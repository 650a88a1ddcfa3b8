-- The start of the install script.  Other roles may create objects in the target schema, which is
-- on search_path: upgrade/README.md has the rules that keep name resolution safe.

\echo Use "CREATE EXTENSION topk_window" to load this file. \quit

CREATE SCHEMA topk_internal;
COMMENT ON SCHEMA topk_internal IS 'private objects of topk_window';
GRANT USAGE ON SCHEMA topk_internal TO PUBLIC;
