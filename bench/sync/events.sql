SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS topk_window;

-- Items of 12 bytes that follow Zipf's law, with exponent 1, over 10M values.
CREATE FUNCTION generate_items(count integer) RETURNS text[] LANGUAGE sql AS $$
	SELECT array_agg(lpad(to_hex(hashint4(power(1e7::float8, random())::integer)), 12, '/'))
	FROM generate_series(1, count)
$$;
