# A reconciliation, a late writer and a refresh count each row once, in any order.

setup
{
	CREATE TABLE hits (id int, url text, ts timestamptz DEFAULT '2020-01-01 10:30Z');
	INSERT INTO hits VALUES (1, 'first');
	DO $$ BEGIN
		PERFORM topk_create('hits', 'hits', 'url', 'ts', event_id => 'id', exact => true,
			refresh_every => NULL, reconcile_after => NULL);
		PERFORM topk_refresh('hits', '2020-01-01 11:20Z');
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM topk_drop('hits'); END $$;
	DROP TABLE hits;
}

session writer
step w_begin { BEGIN; }
step w_insert { INSERT INTO hits VALUES (1, 'first'), (2, 'late'), (3, 'late'); }
step w_commit { COMMIT; }

session reconciler
step r_begin { BEGIN; }
step reconcile
{
	SELECT streamed_total, recounted_total FROM topk_reconcile('hits', '2020-01-01', '2020-01-03');
}
step r_commit { COMMIT; }
step r_rollback { ROLLBACK; }

session refresher
step refresh { DO $$ BEGIN PERFORM topk_refresh('hits', '2020-01-01 11:20Z'); END $$; }
step check
{
	SELECT item, t.count AS ranked, e.count AS exact, n AS stored FROM topk('hits', 'all') t
	FULL JOIN (SELECT * FROM topk_exact_counts WHERE period = 'hour') e USING (item)
	FULL JOIN (SELECT url AS item, count(DISTINCT id) AS n FROM hits GROUP BY 1) truth USING (item)
	ORDER BY 1;
}

permutation w_insert reconcile refresh check
permutation w_begin w_insert reconcile w_commit refresh check reconcile
permutation r_begin reconcile w_insert refresh r_commit check reconcile
permutation w_insert r_begin reconcile refresh r_rollback check
