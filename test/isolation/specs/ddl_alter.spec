# Changing a stream under writes keeps its history, and blocks writers only for a new trigger.

setup
{
	CREATE TABLE hits (url text, ts timestamptz DEFAULT now());
	INSERT INTO hits VALUES ($$first$$);
	DO $$ BEGIN
		PERFORM topk_create('hits', 'hits', 'url', 'ts', refresh_every => NULL);
		PERFORM topk_refresh('hits');
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM topk_drop(stream) FROM topk_streams; END $$;
	DROP TABLE hits;
}

session writer
step w_begin { BEGIN; }
step w_insert { INSERT INTO hits VALUES ('kept'), ('spam'); }
step w_commit { COMMIT; }

session owner
step begin { BEGIN; }
step resize { DO $$ BEGIN PERFORM topk_alter('hits', k => 5, windows => ARRAY['2h', 'all']); END $$; }
step filter { DO $$ BEGIN PERFORM topk_alter('hits', filter => 'url <> ''spam'''); END $$; }
step forget { DO $$ BEGIN PERFORM topk_forget('hits', 'spam'); END $$; }
step drop { DO $$ BEGIN PERFORM topk_drop('hits'); END $$; }
step commit { COMMIT; }
step refresh { DO $$ BEGIN PERFORM topk_refresh('hits'); END $$; }
step check
{
	SELECT item, count AS ranked, n AS stored FROM topk($$hits$$, $$all$$)
	FULL JOIN (SELECT url AS item, count(*) AS n FROM hits GROUP BY 1) truth USING (item) ORDER BY 1;
}
step leftovers { SELECT count(*) FROM topk_internal.queue; }

session other
step slice { DO $$ BEGIN PERFORM topk_alter('hits', dimensions => ARRAY['url']); END $$; }
step show { SELECT filter, dimensions FROM topk_streams; }

permutation w_begin w_insert begin resize w_commit w_insert commit refresh check

# The new filter also applies to the row that was uncommitted when it changed: no spam counts.
permutation w_begin w_insert begin filter w_commit w_insert commit refresh check

# Two changes that wait for one writer both take effect.
permutation w_begin w_insert filter slice(filter) w_commit show refresh check

# An item that is uncommitted when it is forgotten is not counted.
permutation w_begin w_insert forget w_commit refresh check

permutation w_begin w_insert drop w_commit w_insert leftovers
