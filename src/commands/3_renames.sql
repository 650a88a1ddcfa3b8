-- The event triggers that keep old names working.

CREATE FUNCTION topk_internal.follow_renames()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_follow_renames' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.follow_renames()
	IS 'stores the current names of the schemas and objects that streams use';

CREATE EVENT TRIGGER topk_window_after_rename ON ddl_command_end
WHEN TAG IN ('ALTER COLLATION', 'ALTER DOMAIN', 'ALTER EXTENSION', 'ALTER FUNCTION',
	'ALTER OPERATOR', 'ALTER ROUTINE', 'ALTER SCHEMA', 'ALTER TABLE',
	'ALTER TEXT SEARCH CONFIGURATION', 'ALTER TEXT SEARCH DICTIONARY', 'ALTER TYPE')
EXECUTE FUNCTION topk_internal.follow_renames();
ALTER EVENT TRIGGER topk_window_after_rename ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_after_rename IS 'follows renames of what streams use';

CREATE EVENT TRIGGER topk_window_before_drop_trigger ON ddl_command_start
WHEN TAG IN ('DROP TRIGGER')
EXECUTE FUNCTION topk_internal.follow_renames();
ALTER EVENT TRIGGER topk_window_before_drop_trigger ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_drop_trigger
	IS 'stores the expressions of a stream before its trigger is dropped';

CREATE FUNCTION topk_internal.extend_signatures()
RETURNS event_trigger AS 'MODULE_PATHNAME', 'topk_extend_signatures' LANGUAGE c;
COMMENT ON FUNCTION topk_internal.extend_signatures()
	IS 'resolves the released signatures of functions that have gained arguments';

CREATE EVENT TRIGGER topk_window_before_grant ON ddl_command_start WHEN TAG IN ('GRANT', 'REVOKE')
EXECUTE FUNCTION topk_internal.extend_signatures();
ALTER EVENT TRIGGER topk_window_before_grant ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER topk_window_before_grant
	IS 'lets the dump of an earlier version restore its privileges on functions';
