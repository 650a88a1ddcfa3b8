-- The template of the nodes.
CREATE TABLE hits (ts timestamptz, item text) USING topk_sink;

CREATE PROCEDURE start_node() LANGUAGE sql AS $$
	SELECT topk_create('s', 'hits', 'item', 'ts', refresh_every => NULL)
$$;

CREATE PROCEDURE enable_refresh() LANGUAGE sql AS $$ SELECT topk_alter('s', refresh_every => '1s') $$;

-- Ingests "events" events at the current time. If as_of is not NULL, ingests them one second before
-- as_of, and refreshes.
CREATE PROCEDURE receive_events(events integer, as_of timestamptz) LANGUAGE sql AS $$
	SELECT topk_ingest('s', generate_items(events), array_fill(coalesce(as_of - interval '1s', now()), ARRAY[events]));
	SELECT topk_refresh('s', as_of) WHERE as_of IS NOT NULL;
$$;
