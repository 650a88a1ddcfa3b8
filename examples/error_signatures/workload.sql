-- A synthetic fleet's logs.  Everything derives from hashes, so every run gives the same data.
SET search_path = error_signatures, public;

-- A number in [0, 1).
CREATE FUNCTION draw(n bigint, seed integer) RETURNS float8 IMMUTABLE
RETURN (hashint8extended(n, seed) & 4294967295)::float8 / 4294967296;

-- Most frequent first.  The last is reserved for an outage.
CREATE TABLE templates (position integer, template text);
INSERT INTO templates VALUES
	(1, 'upstream {address} timed out after {number}ms'),
	(2, 'request {uuid} failed with status {number}'),
	(3, 'user {number} not found'),
	(4, 'cache miss storm on shard-{number}'),
	(5, 'invalid utf8 at byte {number}'),
	(6, 's3 upload of {hex} was refused'),
	(7, 'deadlock between {number} and {number}'),
	(8, 'panic at 0x{hex}'),
	(9, 'token for session_{hex} has expired'),
	(10, 'connection reset by {address}:{number}'),
	(11, 'retry budget spent on /orders/{number}/items'),
	(12, 'disk is {number}% full'),
	(13, 'unknown field "{word}"'),
	(14, 'unknown command "{word}"'),
	(15, 'pool exhausted: {number} waiting for {address}');

-- Lines spread over a range.  A template with a word in it gives a long tail of signatures.
CREATE FUNCTION sample_lines(since timestamptz, until timestamptz, lines integer,
	outage_in text DEFAULT NULL)
RETURNS TABLE (logged_at timestamptz, service text, host text, level text, line text,
	template text) STABLE
BEGIN ATOMIC
	SELECT since + floor(extract(epoch FROM until - since) * draw(n, 1)) * interval '1 second',
		coalesce(outage_in,
			(ARRAY['api', 'checkout', 'search', 'mail'])[1 + floor(4 * draw(n, 2) ^ 2)]),
		'host-' || floor(40 * draw(n, 3)),
		CASE WHEN draw(n, 4) < 0.2 THEN 'WARN' WHEN draw(n, 4) < 0.98 THEN 'ERROR' ELSE 'FATAL' END,
		replace(replace(replace(replace(worded,
			'{number}', floor(9000 * draw(n, 5))::text),
			'{address}', '10.0.' || floor(256 * draw(n, 6)) || '.' || floor(256 * draw(n, 7))),
			'{uuid}', md5(n::text)::uuid::text),
			'{hex}', left(md5(n::text), 12)),
		worded
	FROM generate_series(1, lines) i,
		LATERAL (SELECT extract(epoch FROM since)::bigint * 1000000 + i) numbered (n),
		LATERAL (SELECT replace(template, '{word}',
				translate(floor(5000 * draw(n, 8))::text, '0123456789', 'kolimunase'))
			FROM templates
			WHERE position = CASE WHEN outage_in IS NULL THEN floor(15 ^ draw(n, 9)) ELSE 15 END
		) chosen (worded);
END;

RESET search_path;
