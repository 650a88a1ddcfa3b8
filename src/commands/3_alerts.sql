-- The functions that manage alerts, and the views that show them.

CREATE FUNCTION topk_create_alert(alert text, stream text, window_name text,
	threshold numeric DEFAULT NULL, max_rank integer DEFAULT NULL, measure text DEFAULT 'count',
	dimension text DEFAULT NULL, channel text DEFAULT 'topk_alerts',
	or_replace boolean DEFAULT false)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_create_alert(text, text, text, numeric, integer, text, text, text, boolean)
	IS 'records when an item reaches a threshold or a rank, and notifies listeners';

CREATE FUNCTION topk_drop_alert(alert text, if_exists boolean DEFAULT false)
RETURNS void AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION topk_drop_alert(text, boolean) IS 'drops an alert and its events';

CREATE FOREIGN TABLE topk_internal.alerts (
	stream text, alert text, window_name text, threshold numeric, max_rank integer,
	measure text, dimension text, channel text, stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.alerts IS 'the rows of topk_alerts';

CREATE VIEW topk_alerts AS
SELECT alert, stream, window_name, threshold, max_rank, measure, dimension, channel, stream_schema
FROM topk_internal.alerts;
COMMENT ON VIEW topk_alerts IS 'the rule of each alert';
COMMENT ON COLUMN topk_alerts.alert IS 'the name of the alert';
COMMENT ON COLUMN topk_alerts.stream IS 'the name of its stream';
COMMENT ON COLUMN topk_alerts.stream_schema IS 'the schema of the stream and the alert';
COMMENT ON COLUMN topk_alerts.window_name IS 'the window that it watches';
COMMENT ON COLUMN topk_alerts.threshold IS 'the value at which an item triggers';
COMMENT ON COLUMN topk_alerts.max_rank IS 'the rank at which an item triggers';
COMMENT ON COLUMN topk_alerts.measure IS 'the measure that it compares';
COMMENT ON COLUMN topk_alerts.dimension IS 'the dimension whose slices it watches';
COMMENT ON COLUMN topk_alerts.channel IS 'the channel that it notifies';
GRANT SELECT ON topk_alerts TO PUBLIC;

CREATE FOREIGN TABLE topk_internal.alert_events (
	stream text, id bigint, alert text, dimension text, value text, item text, event text,
	measure_value numeric, as_of timestamptz, stream_schema text
) SERVER topk_window;
COMMENT ON FOREIGN TABLE topk_internal.alert_events IS 'the rows of topk_alert_events';

CREATE VIEW topk_alert_events AS
SELECT id, alert, stream, dimension, value, item, event, measure_value, as_of, stream_schema
FROM topk_internal.alert_events;
COMMENT ON VIEW topk_alert_events IS 'each time that an item triggered or resolved an alert';
COMMENT ON COLUMN topk_alert_events.alert IS 'the name of the alert';
COMMENT ON COLUMN topk_alert_events.stream IS 'the name of its stream';
COMMENT ON COLUMN topk_alert_events.stream_schema IS 'the schema of the stream and the alert';
COMMENT ON COLUMN topk_alert_events.id IS 'increases in commit order';
COMMENT ON COLUMN topk_alert_events.dimension IS 'the dimension of the slice, or NULL';
COMMENT ON COLUMN topk_alert_events.value IS 'the value of the slice, or NULL';
COMMENT ON COLUMN topk_alert_events.item IS 'the item whose state changed';
COMMENT ON COLUMN topk_alert_events.event IS 'triggered or resolved';
COMMENT ON COLUMN topk_alert_events.measure_value IS 'the value of the item at as_of';
COMMENT ON COLUMN topk_alert_events.as_of IS 'the time of the refresh';
GRANT SELECT ON topk_alert_events TO PUBLIC;
