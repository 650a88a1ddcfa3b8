# The batch scan reads one snapshot in all of its passes, and detects serialization conflicts.

setup
{
	CREATE TABLE hits (url text, site integer) WITH (autovacuum_enabled = off);
	INSERT INTO hits
	SELECT CASE WHEN n % 4 = 0 THEN 'first' WHEN n % 10 = 1 THEN 'second' ELSE n::text END, 1
	FROM generate_series(1, 20000) AS n;
	ANALYZE hits;

	-- The scan evaluates the operand of a comparison once in each pass.  The second call waits.
	CREATE SEQUENCE calls;
	CREATE FUNCTION wait_in_second_pass() RETURNS integer STABLE COST 0.1 LANGUAGE plpgsql AS $$
	BEGIN
		IF nextval('calls') = 2 THEN
			PERFORM pg_advisory_xact_lock(1);
		END IF;
		RETURN 0;
	END
	$$;
}

teardown
{
	DROP TABLE hits;
	DROP SEQUENCE calls;
	DROP FUNCTION wait_in_second_pass;
}

session reader
setup
{
	LOAD 'topk_window';
	SET max_parallel_workers_per_gather = 0;
	SET work_mem = '128kB';
	SET seq_page_cost = 0.01;
}
step r_prepare
{
	PREPARE top_urls AS SELECT url, count(*), sum(site) FROM hits WHERE site > wait_in_second_pass()
	GROUP BY url ORDER BY 2 DESC LIMIT 2;
	EXPLAIN (COSTS off) EXECUTE top_urls;
	DO $$ BEGIN PERFORM setval('calls', 1, false); END $$;
}
step r_execute { EXECUTE top_urls; }
step r_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step r_top { SELECT url, count(*) FROM hits GROUP BY url ORDER BY 2 DESC LIMIT 2; }
step r_explain { EXPLAIN (COSTS off) SELECT url, count(*) FROM hits GROUP BY url ORDER BY 2 DESC LIMIT 2; }
step r_insert { INSERT INTO hits VALUES ('third', 2); }
step r_commit { COMMIT; }

session writer
step w_lock { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step w_unlock { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step w_begin { BEGIN; }
step w_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step w_read { SELECT count(*) FROM hits WHERE site = 2; }
step w_update { UPDATE hits SET url = 'renamed' WHERE url = 'first'; }
step w_vacuum { VACUUM hits; }
step w_commit { COMMIT; }

# An update commits, and the table is vacuumed, between the summary and the recount.
permutation r_prepare w_lock r_execute w_update w_vacuum w_unlock r_execute

# An update in progress is invisible.
permutation r_explain w_begin w_update r_top w_commit r_top

# Write skew: the writer updates what the scan has read, and then what it is about to read.
permutation r_serializable w_serializable r_top w_read w_update r_insert w_commit r_commit
permutation r_serializable w_serializable w_read w_update r_top r_insert w_commit r_commit
