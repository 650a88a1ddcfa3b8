# Writers wait neither for one another nor for a refresh, and count in whatever order they commit.

setup
{
	CREATE TABLE hits (url text, ts timestamptz DEFAULT now());
	INSERT INTO hits VALUES ($$first$$);
	DO $$ BEGIN PERFORM topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM topk_drop(stream) FROM topk_streams; END $$;
	DROP TABLE hits;
}

session a
step a_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_read { SELECT sum(count) FROM topk('hits', 'all'); SELECT backlog FROM topk_streams; }
step a_insert { INSERT INTO hits VALUES ('a'), ('both'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT sum(count) FROM topk('hits', 'all'); SELECT backlog FROM topk_streams; }
step b_insert { INSERT INTO hits VALUES ('b'), ('both'); }
step b_commit { COMMIT; }

session refresher
step begin { BEGIN; }
step refresh { DO $$ BEGIN PERFORM topk_refresh('hits'); END $$; }
step commit { COMMIT; }
step rollback { ROLLBACK; }
step check
{
	SELECT item, count AS ranked, n AS stored FROM topk($$hits$$, $$all$$)
	FULL JOIN (SELECT url AS item, count(*) AS n FROM hits GROUP BY 1) truth USING (item) ORDER BY 1;
}

# The first to write is the last to commit.
permutation a_begin a_insert b_insert refresh refresh check a_commit refresh check
permutation a_begin a_insert b_insert refresh a_rollback refresh check

# Commits during a refresh, which itself commits or not
permutation a_insert begin refresh b_insert commit refresh check
permutation a_insert begin refresh b_insert rollback refresh check

# Had either reader locked the queue, this would be a serialization failure.
permutation refresh a_begin b_begin a_read b_read a_insert b_insert a_commit refresh b_commit refresh check
