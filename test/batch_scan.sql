-- Compares queries with the batch scan on and off.  The server's own plan is the oracle.
CREATE SCHEMA batch_scan;
SET search_path = batch_scan, public;
LOAD 'topk_window';
SET jit = off;
SET max_parallel_workers_per_gather = 0;

-- With these costs, the planner chooses the batch scan for a few thousand rows.
SET cpu_operator_cost = 0.01;
SET seq_page_cost = 0.01;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;

-- A summary of 512 entries, and a group table that spills after about 1,000 groups.
SET work_mem = '128kB';
SET hash_mem_multiplier = 1;

-- A uniform number in [0, 1) that depends only on the arguments, on every server version.
CREATE FUNCTION get_uniform(n bigint, seed bigint) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN (hashint8extended(n, seed) & 4294967295)::float8 / 4294967296;

-- Runs a query, and describes how the batch scan took part: 'declined' if it did not.
CREATE FUNCTION get_method(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb;
BEGIN
	EXECUTE 'EXPLAIN (ANALYZE, VERBOSE, TIMING off, FORMAT json) ' || query INTO plan;
	IF NOT plan @? '$.**."Custom Plan Provider" ? (@ == "BatchAggregate")' THEN
		RETURN 'declined';
	END IF;
	RETURN concat_ws(', ',
		coalesce(jsonb_path_query_first(plan, '$.**.Method') #>> '{}', 'one pass'),
		CASE WHEN plan @? '$.**."Disk Written" ? (@ > 0)' THEN 'spilled' END,
		CASE WHEN plan @? '$.** ? (@."Custom Plan Provider" == "BatchAggregate"
								   && @."Parallel Aware" == true)' THEN 'parallel' END);
END
$$;

-- The rows of a query as text, in their order.  EXECUTE ... INTO can run a parallel plan.
CREATE FUNCTION fetch_rows(query text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
	result text[];
BEGIN
	EXECUTE format('SELECT ARRAY(SELECT q::text FROM (%s) AS q)', query) INTO result;
	RETURN result;
END
$$;

CREATE FUNCTION fetch_expected_rows(query text) RETURNS text[]
SET topk_window.enable_batch_scan = off SET work_mem = '16MB'
SET max_parallel_workers_per_gather = 0
RETURN fetch_rows(query);

-- Raises an error unless a query with a total order gives the oracle's rows.  Returns its method.
CREATE FUNCTION compare_query(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	actual text[] := fetch_rows(query);
	expected text[] := fetch_expected_rows(query);
BEGIN
	IF actual <> expected THEN
		RAISE 'wrong rows for %', query USING DETAIL = format('Expected %s, got %s.',
			left(expected::text, 1000), left(actual::text, 1000));
	END IF;
	RETURN get_method(format('SELECT ARRAY(SELECT q::text FROM (%s) AS q)', query));
END
$$;
