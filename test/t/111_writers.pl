# Writers concurrent with refreshes, reconciliations, topk_create() and topk_alter().
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkLoad qw(start_node_with_oracle create_load start_load assert_load_counts_match assert_counts_match);
use TopkTest qw(wait_until);

my $node = start_node_with_oracle('writers', conf => 'max_prepared_transactions = 10');

sub run_sql { return $node->safe_psql('postgres', shift) }

sub assert_load_succeeds
{
	my ($wait_for_load, $name)   = @_;
	my ($status, $output) = $wait_for_load->();

	return is($status, 0, $name) || diag $output;
}

create_load($node);

# More transactions stay open than the worker's cursor can list, and then fewer.
my $lock_session = $node->background_psql('postgres');
for my $writers (70, 3)
{
	my $waiting_count = q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'};

	$lock_session->query_safe('SELECT pg_advisory_lock(1)');
	my $wait_for_load = start_load(
		$node,
		[ '-c', $writers, '-t', 1 ],
		'BEGIN; CALL web.write_events(3); SELECT pg_advisory_xact_lock_shared(1); COMMIT;' => 1);
	$node->poll_query_until('postgres', $waiting_count, $writers) or die 'the writers did not start';
	for (1 .. 2)
	{
		run_sql('CALL web.write_events(10)');
		assert_load_counts_match($node,
			"later commits are counted while $writers transactions are open");
	}
	$lock_session->query_safe('SELECT pg_advisory_unlock(1)');
	assert_load_succeeds($wait_for_load, 'the open transactions commit');
	assert_load_counts_match($node, 'the open transactions are counted');
}
$lock_session->quit;

my $wait_for_load = start_load(
	$node, [qw(-c 5 -t 250 --random-seed 1)],
	'CALL web.write_events(20)'                                                                => 40,
	"BEGIN ISOLATION LEVEL REPEATABLE READ; CALL web.write_events(5);\n\\sleep 20 ms\nCOMMIT;" => 10,
	'BEGIN; CALL web.write_events(5); ROLLBACK;'                                               => 5,
	q{BEGIN;
		CALL web.write_events(5);
		PREPARE TRANSACTION 'c:client_id';
		COMMIT PREPARED 'c:client_id';} => 5,
	'UPDATE web.hits SET part = 1 - part WHERE id % 1000 = 2 * :client_id + 1
		AND ts > now() - interval $$1s$$' => 3,
	'CALL web.reconcile_range()'            => 3,
	q{SELECT topk_refresh('exact')} => 2,
	q{SELECT topk_alter('plain', k => 50 + :client_id,
		windows => ARRAY['all', (1 + :client_id) || 'h'])} => 1,
	q{SELECT topk_alter('plain', filter => 'id > -1 - :client_id')}             => 1,
	q{SELECT topk_alter('exact', dimensions => ARRAY['id % 2 AS d:client_id'])} => 1);

my @levels = ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE');
for my $n (0 .. $#levels)
{
	# The snapshot is older than rows that the stream must count.
	run_sql(qq{
		BEGIN ISOLATION LEVEL $levels[$n];
		SELECT pg_sleep(0.3);
		SELECT topk_create('new$n', 'web.hits', 'url', 'ts', reconcile_after => NULL);
		COMMIT});
}
assert_load_succeeds($wait_for_load,
	'concurrent writers, reconciliations, refreshes and alters succeed');
assert_load_counts_match($node, 'each row is counted once');
assert_counts_match($node, "new$_", 'url FROM web.hits',
	"a stream created in $levels[$_] counts each row once")
  for 0 .. $#levels;

# The worker backfills a source that is too large for topk_create(), concurrently with the writers.
run_sql('CALL web.write_events(10000)');
$wait_for_load = start_load($node, [qw(-c 3 -R 200 -t 150)], 'CALL web.write_events(10)' => 1);
run_sql(q{
	SELECT topk_create('timed', 'web.hits', 'url', 'ts', reconcile_after => NULL);
	SELECT topk_create('untimed', 'web.hits', 'url', NULL);
	SELECT topk_create('unique', 'web.hits', 'url', 'ts', event_id => 'id', reconcile_after => NULL)});
assert_load_succeeds($wait_for_load, 'writers succeed during backfills');
assert_counts_match($node, $_,       'url FROM web.hits',
	"$_ has no gap and no overlap") for qw(timed untimed);
assert_counts_match($node, 'unique', 'min(url) FROM web.hits GROUP BY id',
	'a stream with event_id has no gap and no overlap');

# These writers read no user table, so only the extension could cause a serialization failure.
run_sql(q{
	CREATE TABLE strict (url text) USING topk_sink;
	SELECT topk_create('strict', 'strict', 'url', NULL, refresh_every => '100ms')});
my $log_start = -s $node->logfile;
assert_load_succeeds(
	start_load(
		$node, [qw(-c 4 -t 200)], q{
		BEGIN ISOLATION LEVEL SERIALIZABLE;
		SELECT backlog FROM topk_streams WHERE stream = 'strict';
		SELECT topk_json('strict', 'all');
		INSERT INTO strict VALUES ('inserted');
		SELECT topk_ingest('strict', ARRAY['ingested']);
		COMMIT;} => 1),
	'serializable writers succeed');
assert_counts_match(
	$node, 'strict',
	q{unnest('{inserted,ingested}'::text[]) FROM generate_series(1, 800)},
	'every serializable transaction is counted');
unlike(
	slurp_file($node->logfile),
	qr/deadlock detected|could not serialize/,
	'the log has no deadlock or serialization failure');

done_testing();
