-- The view through which a coordinator reads the summaries of a node.

CREATE FOREIGN TABLE topk_internal.replies (stream text, request text, reply text)
SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.replies IS 'the rows of topk_internal.export';

CREATE VIEW topk_internal.export AS SELECT * FROM topk_internal.replies;
COMMENT ON VIEW topk_internal.export IS 'the summaries that a coordinator reads from this node';
COMMENT ON COLUMN topk_internal.export.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_internal.export.request
	IS 'the coordinator''s synchronization position; pass it in a WHERE condition';
COMMENT ON COLUMN topk_internal.export.reply IS 'the changes after that position';
GRANT SELECT ON topk_internal.export TO PUBLIC;
