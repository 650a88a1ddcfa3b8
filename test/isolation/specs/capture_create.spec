# A stream created under writes has no gap and no overlap, at any isolation level.

setup
{
	CREATE TABLE hits (url text, ts timestamptz DEFAULT now());
	INSERT INTO hits VALUES ($$first$$);
}

teardown
{
	DO $$ BEGIN PERFORM topk_drop(stream) FROM topk_streams; END $$;
	DROP TABLE hits;
}

session writer
step w_begin { BEGIN; }
step w_snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step w_insert { INSERT INTO hits VALUES ('written'); }
step w_commit { COMMIT; }

session creator
step read_committed { BEGIN; }
step repeatable_read { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step create
{
	DO $$ BEGIN PERFORM topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL); END $$;
}
step commit { COMMIT; }
step refresh
{
	DO $$ BEGIN PERFORM topk_refresh('hits'); END $$;
}
step check
{
	SELECT item, count AS ranked, n AS stored FROM topk($$hits$$, $$all$$)
	FULL JOIN (SELECT url AS item, count(*) AS n FROM hits GROUP BY 1) truth USING (item) ORDER BY 1;
}

# It waits for a writer that began before it, and sees rows that its own snapshot does not.
permutation w_begin w_insert read_committed create w_commit commit refresh check
permutation w_begin w_insert repeatable_read create w_commit commit refresh check
permutation serializable w_insert create w_insert commit refresh check

# A writer whose snapshot is older than the stream feeds it all the same.
permutation w_snapshot create w_insert w_commit refresh check
