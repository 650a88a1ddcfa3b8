# A command that blocks writers never deadlocks with one that writes partitions in another order.
# Commands that compete for one name take turns.

setup
{
	CREATE TABLE hits (url text, part integer) PARTITION BY LIST (part);
	CREATE TABLE hits_1 PARTITION OF hits FOR VALUES IN (1);
	CREATE TABLE hits_2 PARTITION OF hits FOR VALUES IN (2);
	DO $$ BEGIN PERFORM topk_create('hits', 'hits', 'url', NULL, refresh_every => NULL); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM topk_drop(stream) FROM topk_streams; END $$;
	DROP TABLE hits;
}

# An insert locks the parent unless the session has cached the partition's constraint.
session writer
setup { INSERT INTO hits_1 VALUES ('a', 1); INSERT INTO hits_2 VALUES ('a', 2); }
step begin { BEGIN; }
step first_1 { INSERT INTO hits_1 VALUES ('b', 1); }
step first_2 { INSERT INTO hits_2 VALUES ('b', 2); }
step second_1 { INSERT INTO hits_1 VALUES ('b', 1); COMMIT; }
step second_2 { INSERT INTO hits_2 VALUES ('b', 2); COMMIT; }
step commit { COMMIT; }
step check { DO $$ BEGIN PERFORM topk_refresh(stream) FROM topk_streams; END $$;
	SELECT stream, item, count FROM topk_rankings WHERE window_name = 'all' ORDER BY 1, 2; }

session owner
setup { RESET lock_timeout; }
step alter { DO $$ BEGIN PERFORM topk_alter('hits', filter => 'url <> ''c'''); END $$; }
step create { DO $$ BEGIN PERFORM topk_create('new', 'hits', 'url', NULL, refresh_every => NULL); END $$; }
step reset { DO $$ BEGIN PERFORM topk_reset('hits'); END $$; }
step drop { DO $$ BEGIN PERFORM topk_drop('hits'); END $$; }
step set_timeout { SET lock_timeout = '50ms'; }
step replace_equal { DO $$ BEGIN
	PERFORM topk_create('hits', 'hits', 'url', NULL, refresh_every => NULL, or_replace => true); END $$; }
step wait { }

session other
step o_begin { BEGIN; }
step o_create { DO $$ BEGIN PERFORM topk_create('new', 'hits_1', 'url', NULL, refresh_every => NULL); END $$; }
step o_commit { COMMIT; }

permutation begin first_1 alter(second_2) second_2(*) wait check
permutation begin first_2 alter(second_1) second_1(*) wait check
permutation begin first_2 create(second_1) second_1(*) wait check
permutation begin first_2 reset(second_1) second_1(*) wait check
permutation begin first_1 drop(second_2) second_2(*) wait check

# lock_timeout applies, and an equal definition waits for no writer.
permutation begin first_2 set_timeout alter(*) replace_equal commit

permutation o_begin o_create create o_commit
