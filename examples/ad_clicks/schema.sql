-- Counting ad clicks: estimates within a second, and exact figures for the invoice.
CREATE EXTENSION IF NOT EXISTS topk_window;
CREATE EXTENSION IF NOT EXISTS pgcrypto;
CREATE SCHEMA ad_clicks;
SET search_path = ad_clicks, public;

CREATE TABLE ads (
	ad_id integer PRIMARY KEY,
	advertiser text NOT NULL,
	cents_per_click integer NOT NULL CHECK (cents_per_click >= 0)
);


-- Raw clicks and their streams

-- The id is not a key: a retry is stored like any other row, and the streams count it once.
CREATE TABLE clicks (
	click_id uuid NOT NULL,
	clicked_at timestamptz NOT NULL,
	ad_id integer NOT NULL,
	publisher text NOT NULL,
	country text,
	device text,
	flagged boolean NOT NULL DEFAULT false
) PARTITION BY RANGE (clicked_at);
CREATE INDEX ON clicks (clicked_at);

SELECT topk_create('ad_clicks', 'clicks', item => 'ad_id', event_time => 'clicked_at',
	filter => 'NOT flagged', event_id => 'click_id', dimensions => '{country,device}',
	exact => true);

-- There are too many combinations to keep them all, and only the largest matter.
SELECT topk_create('ad_placements', 'clicks', item => '(ad_id, publisher, country)',
	event_time => 'clicked_at', filter => 'NOT flagged', event_id => 'click_id', k => 20);

CREATE FUNCTION start_of(day date) RETURNS timestamptz IMMUTABLE
RETURN day::timestamp AT TIME ZONE 'UTC';

CREATE FUNCTION day_of(moment timestamptz) RETURNS date IMMUTABLE
RETURN (moment AT TIME ZONE 'UTC')::date;

CREATE TABLE open_days (day date PRIMARY KEY);

CREATE FUNCTION partition_of(day date) RETURNS text STABLE
RETURN 'clicks_' || to_char(day::timestamp, 'YYYYMMDD');

CREATE PROCEDURE open_day(day date) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	INSERT INTO open_days VALUES (day) ON CONFLICT DO NOTHING;
	IF FOUND THEN
		EXECUTE format('CREATE TABLE %I PARTITION OF clicks FOR VALUES FROM (%L) TO (%L)',
			partition_of(day), start_of(day), start_of(day + 1));
	END IF;
END
$$;

CALL open_day(day_of(now()));
CALL open_day(day_of(now()) + 1);

-- The first day that is not yet finalized in the ledger.
CREATE FUNCTION first_unsettled_day() RETURNS date STABLE
RETURN (SELECT coalesce(day_of(reconciled_through), '-infinity')
	FROM topk_streams WHERE stream = 'ad_clicks');

-- Drops the raw clicks of finalized days, and returns those days.  Their counts stay.
CREATE FUNCTION expire_clicks(before date) RETURNS SETOF date
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	cutoff date := least(before, first_unsettled_day());
	expired date;
BEGIN
	FOR expired IN DELETE FROM open_days WHERE day < cutoff RETURNING day LOOP
		EXECUTE format('DROP TABLE %I', partition_of(expired));
		RETURN NEXT expired;
	END LOOP;
END
$$;


-- Ingestion

CREATE TABLE signing_key (secret bytea NOT NULL);
CREATE UNIQUE INDEX ON signing_key ((true));
INSERT INTO signing_key VALUES (gen_random_bytes(32));

-- The signature ties the id to its time, ad and publisher, so it is of no use for another click.
CREATE FUNCTION sign_click(click_id uuid, clicked_at timestamptz, ad_id integer, publisher text)
RETURNS bytea STABLE STRICT
RETURN hmac(uuid_send(click_id) || timestamptz_send(clicked_at) || int4send(ad_id) ||
	convert_to(publisher, 'UTF8'), (SELECT secret FROM signing_key), 'sha256');

CREATE TABLE fraud (publisher text, during tstzrange, PRIMARY KEY (publisher, during));

-- INSERT or COPY into this view.  A bad row is stored as rejected, and fails no other row.
CREATE VIEW incoming AS SELECT *, NULL::bytea AS signature FROM clicks WHERE false;

CREATE TABLE rejected (LIKE incoming, reason text NOT NULL);

CREATE FUNCTION admit_click() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	-- Compare hashes, so that timing does not reveal the length of a matching prefix.
	IF (sha256(NEW.signature) =
		sha256(sign_click(NEW.click_id, NEW.clicked_at, NEW.ad_id, NEW.publisher))) IS NOT TRUE
	THEN
		INSERT INTO rejected VALUES (NEW.*, 'bad signature');
	ELSIF NOT EXISTS (SELECT FROM ads WHERE ad_id = NEW.ad_id) THEN
		INSERT INTO rejected VALUES (NEW.*, 'unknown ad');
	ELSIF NOT EXISTS (SELECT FROM open_days WHERE day = day_of(NEW.clicked_at)) THEN
		INSERT INTO rejected VALUES (NEW.*, 'day is not open');
	ELSE
		INSERT INTO clicks
		VALUES (NEW.click_id, NEW.clicked_at, NEW.ad_id, NEW.publisher, NEW.country, NEW.device,
			NEW.flagged IS TRUE OR EXISTS (
				SELECT FROM fraud WHERE publisher = NEW.publisher AND during @> NEW.clicked_at));
	END IF;
	RETURN NEW;
END
$$;

CREATE TRIGGER admit INSTEAD OF INSERT ON incoming FOR EACH ROW EXECUTE FUNCTION admit_click();

-- Takes a publisher's clicks in a range out of the counts, those still to arrive included.  Hours
-- that have closed are reconciled now, and the others on schedule.
CREATE PROCEDURE flag_fraud(culprit text, since timestamptz, until timestamptz)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	-- Waits for loads in progress, whose clicks the UPDATE would not see.
	LOCK TABLE fraud;
	INSERT INTO fraud VALUES (culprit, tstzrange(since, until)) ON CONFLICT DO NOTHING;
	UPDATE clicks SET flagged = true
	WHERE publisher = culprit AND clicked_at >= since AND clicked_at < until AND NOT flagged;
	PERFORM topk_reconcile('ad_clicks', since, until);
	PERFORM topk_reconcile('ad_placements', since, until);
END
$$;


-- Reports

CREATE VIEW ad_counts AS
SELECT period, window_start, status, item::integer AS ad_id, count AS clicks
FROM topk_exact_counts WHERE stream = 'ad_clicks';

CREATE VIEW ad_counts_by_slice AS
SELECT dimension, value, period, window_start, status, item::integer AS ad_id, count AS clicks
FROM topk_exact_counts_by_slice WHERE stream = 'ad_clicks';

CREATE VIEW top_placements AS
SELECT window_name, rank, (item::jsonb ->> 0)::integer AS ad_id, item::jsonb ->> 1 AS publisher,
	item::jsonb ->> 2 AS country, count AS clicks, min_count, max_count
FROM topk_rankings WHERE stream = 'ad_placements';

CREATE VIEW intake AS
SELECT events AS counted, events_duplicate AS duplicates, events_late AS late,
	round(100.0 * events_late / nullif(events, 0), 2) AS late_percent
FROM topk_streams WHERE stream = 'ad_clicks';


-- Billing

CREATE TABLE invoices (
	invoice_id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	advertiser text NOT NULL,
	through date NOT NULL
);

-- The key is that of a ledger line, so no line is billed twice.
CREATE TABLE invoice_lines (
	invoice_id integer NOT NULL REFERENCES invoices,
	day date,
	ad_id integer REFERENCES ads,
	version integer,
	clicks bigint NOT NULL,
	cents bigint NOT NULL,
	PRIMARY KEY (day, ad_id, version)
);

-- Bills the ledger's lines up to a day that no invoice has yet: new days, and adjustments to old.
CREATE FUNCTION issue_invoice(customer text, last_day date) RETURNS SETOF invoice_lines
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	invoice integer;
BEGIN
	IF last_day >= first_unsettled_day() THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('clicks are not settled through %s', last_day),
			HINT = 'Wait for reconciled_through in topk_streams to pass the end of that day.';
	END IF;
	INSERT INTO invoices (advertiser, through) VALUES (customer, last_day)
	RETURNING invoice_id INTO invoice;

	-- An adjustment is at the price first billed for its day, whatever the ad costs by now.
	RETURN QUERY
	INSERT INTO invoice_lines
	SELECT invoice, day_of(l.day), a.ad_id, l.version, l.adjustment, l.adjustment * coalesce(
		(SELECT b.cents / b.clicks FROM invoice_lines b
			WHERE (b.day, b.ad_id) = (day_of(l.day), a.ad_id) LIMIT 1),
		a.cents_per_click)
	FROM topk_ledger l JOIN ads a ON a.ad_id::text = l.item
	WHERE l.stream = 'ad_clicks' AND l.day <= start_of(last_day) AND a.advertiser = customer
	ORDER BY 2, 3, 4
	ON CONFLICT DO NOTHING
	RETURNING *;
END
$$;

RESET search_path;
