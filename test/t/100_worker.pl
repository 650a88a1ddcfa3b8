# The worker refreshes streams unprompted, restarts when terminated, and isolates a failing stream.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use List::Util qw(min);
use POSIX qw(fmod);
use Time::HiRes qw(usleep);
use TopkLoad   qw(start_node_with_oracle assert_counts_match);
use TopkTest   qw(wait_until);

my $node   = start_node_with_oracle('worker');
my $worker = q{FROM pg_stat_activity WHERE backend_type = 'topk_window worker'};

my $insert_recent = q{INSERT INTO recent SELECT 'u' || i % 3 FROM generate_series(1, 100) i};

sub run_sql { return $node->safe_psql('postgres', shift) }

sub wait_for_state
{
	my ($stream, $expected, $name) = @_;

	return wait_until($node, "SELECT state, last_error FROM topk_streams WHERE stream = '$stream'",
		$expected, $name);
}

# Read the internal table, because reading the stream would start a worker.
run_sql(qq{
	CREATE TABLE recent (url text, ts timestamptz DEFAULT now());
	SELECT topk_create('recent', 'recent', 'url', 'ts', windows => '{10s,all}');
	$insert_recent});
wait_until($node, 'SELECT events FROM topk_internal.progress', 100, 'a worker starts by itself');
assert_counts_match($node, 'recent', 'url FROM recent', 'the worker counts new rows');

# On a loaded machine the rows may leave the 10s window before it is read. Insert more and retry.
my ($actual, $expected);
for my $attempt (1 .. 5)
{
	($actual, $expected) = split /\|/, run_sql(q{
		SELECT (SELECT string_agg(item || '=' || count, ' ' ORDER BY item) FROM topk('recent', '10s')),
			(SELECT string_agg(url || '=' || count, ' ' ORDER BY url) FROM (
				SELECT url, count(*) FROM recent, topk_streams
				WHERE ts >= coalesce((SELECT window_start FROM topk('recent', '10s', 1)), as_of - interval '10s')
				GROUP BY url) truth)});
	last if $expected;
	run_sql($insert_recent);
	assert_counts_match($node, 'recent', 'url FROM recent', "the rows of retry $attempt are counted");
}
ok($expected, 'the 10s window contains rows');
is($actual, $expected, 'the 10s window equals GROUP BY');

run_sql(q{
	CREATE TABLE hits (url text);
	SELECT topk_create('hits', 'hits', 'url', NULL, refresh_every => '100ms')});

subtest 'a terminated worker' => sub {
	my $pid   = run_sql("SELECT pid $worker");
	my $steps = q{SELECT step - pass FROM topk_internal.progress, topk_internal.stream s
		WHERE stream = id AND name = 'wide'};

	run_sql(q{
		CREATE TABLE wide (url text) USING topk_sink;
		SELECT topk_create('wide', 'wide', 'url', NULL, k => 1, refresh_every => '100ms')});
	my $before = run_sql($steps);
	run_sql(qq{
		BEGIN;
		INSERT INTO wide SELECT CASE WHEN i % 10 = 0 THEN 'hot' ELSE rpad(i::text, 800) END
		FROM generate_series(1, 100000) i;
		SELECT pg_terminate_backend($pid);
		COMMIT});
	wait_until($node, "SELECT count(*) $worker AND pid <> $pid", 1, 'a new worker starts');
	wait_until($node,
		q{SELECT item, 10000 BETWEEN min_count AND max_count, total FROM topk('wide', 'all')},
		'hot|t|100000', 'the new worker processes the backlog');
	cmp_ok(run_sql($steps), '>', $before, 'the backlog takes more than one transaction');
	run_sql(q{SELECT topk_drop('wide')});
};

subtest 'failing streams' => sub {
	run_sql(q{
		CREATE ROLE grantee;
		SELECT topk_grant('hits', 'grantee');
		DROP ROLE grantee;

		SELECT topk_create(name, 'hits', 'url', NULL, refresh_every => '100ms')
		FROM unnest('{corrupt,unrepaired}'::text[]) name;
		INSERT INTO topk_internal.queue
		SELECT id, pg_current_xact_id()::text::bigint, 0, 0, '\xff' FROM topk_internal.stream
		WHERE name IN ('corrupt', 'unrepaired');

		CREATE TABLE divisors WITH (fillfactor = 10) AS SELECT i FROM generate_series(0, 5000) i;
		SELECT topk_create('unreadable', 'divisors', '1 / i', NULL, refresh_every => '100ms')});
	wait_for_state('corrupt', 'failing|stored summary or sketch is not valid',
		'last_error reports a corrupt queue entry');
	wait_for_state('unreadable', 'failing|division by zero', 'last_error reports a failed backfill');

	run_sql(q{INSERT INTO hits SELECT 'u' || i % 7 FROM generate_series(1, 100) i});
	assert_counts_match($node, 'hits', 'url FROM hits', 'inserts succeed, and another stream is still refreshed');
	wait_for_state('hits', 'live|', 'a grant to a dropped role causes no failure');

	run_sql(q{DELETE FROM topk_internal.queue WHERE chunk = '\xff'
		AND stream = (SELECT id FROM topk_internal.stream WHERE name = 'corrupt')});
	assert_counts_match($node, 'corrupt', 'url FROM hits', 'a repaired stream has lost no event');
	wait_for_state('corrupt', 'live|', 'the repaired stream is live');
};

wait_until(
	$node, q{
	SELECT string_agg(DISTINCT window_name || ' ' || total, ', ')
	FROM topk_rankings WHERE stream = 'recent'},
	'all ' . run_sql('SELECT count(*) FROM recent'), 'a 10s window empties once writes stop');

# Returns the time of day, in seconds, of each logged failure of stream "unrepaired".
sub get_failure_times
{
	return map { /(\d+):(\d+):([\d.]+)/ && $1 * 3600 + $2 * 60 + $3 }
	  grep { /CONTEXT: +stream "unrepaired"/ } split /\n/, slurp_file($node->logfile);
}

# The retry delays are 1, 3 and 7 s, and load only lengthens them. The limits allow for the rounding
# of the log's timestamps.
my @minimum_intervals = (0.99, 2.99, 6.99);
my $deadline = time + ($ENV{PG_TEST_TIMEOUT_DEFAULT} // 60);
usleep(100_000) until get_failure_times() > @minimum_intervals || time > $deadline;

my @times = get_failure_times();
cmp_ok(scalar @times, '>', scalar @minimum_intervals, 'each failure is logged with its stream');
for my $i (0 .. min($#minimum_intervals, $#times - 1))
{
	cmp_ok(fmod($times[ $i + 1 ] - $times[$i] + 86400, 86400),
		'>=', $minimum_intervals[$i], "retry $i waits at least $minimum_intervals[$i] s");
}

done_testing();
