-- Synthetic ads and clicks.  Everything derives from hashes, so every run gives the same data.
SET search_path = ad_clicks, public;

INSERT INTO ads SELECT n, 'advertiser ' || n % 20, 10 + n % 7 * 5 FROM generate_series(1, 60) n;

-- A number in [0, 1).
CREATE FUNCTION draw(n bigint, seed integer) RETURNS float8 IMMUTABLE
RETURN (hashint8extended(n, seed) & 4294967295)::float8 / 4294967296;

-- A day's deliveries.  Of the clicks, 1% are forged, 3% are flagged as bots, 2% arrive six hours
-- late, and 5% are sent twice.
CREATE FUNCTION sample_day(day date, clicks integer)
RETURNS TABLE (arrives_at timestamptz, is_forged boolean, click incoming) STABLE
BEGIN ATOMIC
	SELECT clicked_at + attempt * interval '20 seconds' +
			CASE WHEN draw(n, 1) < 0.02 THEN interval '6 hours' ELSE '0' END,
		is_forged,
		ROW(click_id, clicked_at, ad_id, publisher,
			(ARRAY['US', 'IN', 'BR', 'DE', 'JP', 'NG'])[1 + floor(6 * draw(n, 2) ^ 2)],
			(ARRAY['phone', 'desktop', 'tablet'])[1 + floor(3 * draw(n, 3) ^ 2)],
			draw(n, 4) < 0.03,
			CASE WHEN is_forged THEN sha256(uuid_send(click_id))
				ELSE sign_click(click_id, clicked_at, ad_id, publisher) END)::incoming
	FROM generate_series(1, clicks) i,
		LATERAL (SELECT (day - date '2000-01-01') * 1000000000::bigint + i) numbered (n),
		LATERAL (SELECT md5(n::text)::uuid AS click_id,
			start_of(day) + floor(86400 * draw(n, 5)) * interval '1 second' AS clicked_at,
			floor(61 ^ draw(n, 6))::integer AS ad_id,
			'site' || floor(500 ^ draw(n, 7)) || '.example' AS publisher,
			draw(n, 8) < 0.01 AS is_forged) drawn,
		generate_series(0, (draw(n, 9) < 0.05)::integer) attempt;
END;

RESET search_path;
