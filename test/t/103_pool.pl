# The pool shares few workers between many databases, streams and jobs.
use strict;
use warnings;

use List::Util qw(max);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkTest qw(start_node wait_until);

# The logical replication launcher takes a fourth slot.
my $node      = start_node('pool', conf => "max_worker_processes = 4\nautovacuum = off");
my @databases = map { "d$_" } 1 .. 10;
my $insert    = q{INSERT INTO hits SELECT 'u' || i % 7 FROM generate_series(1, 5000) i};
my $processes = q{FROM pg_stat_activity WHERE backend_type LIKE 'topk_window%'};
my $workers   = q{FROM pg_stat_activity WHERE backend_type = 'topk_window worker'};
my $status    = q{SELECT state, events = (SELECT count(*) FROM hits) FROM topk_streams WHERE stream = 'hits'};

sub run_sql { return $node->safe_psql($_[1] // 'postgres', $_[0]) }

sub set_max_workers
{
	my ($count) = @_;

	return run_sql("LOAD 'topk_window'; ALTER SYSTEM SET topk_window.max_workers = $count; SELECT pg_reload_conf()");
}

run_sql(qq{
	CREATE ROLE owner;
	CREATE TABLE hits (url text) WITH (fillfactor = 10);
	$insert;
	CREATE FUNCTION stalled(url text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS \$\$ BEGIN
		PERFORM pg_sleep(1000) FROM pg_stat_get_activity(pg_backend_pid())
		WHERE application_name ~ 'maintenance';
		RETURN url;
	END \$\$});
run_sql("CREATE DATABASE $_ TEMPLATE postgres OWNER owner", 'template1') for @databases;

subtest 'ten databases on three slots' => sub {
	my $process_count = 0;

	run_sql(q{SELECT topk_create('hits', 'hits', 'url', NULL, windows => '{all}')}, $_) for @databases;
	for my $database (@databases)
	{
		wait_until($node, $status, 'live|t', "the stream of $database is backfilled", $database);
		$process_count = max($process_count, run_sql("$insert; SELECT count(*) $processes", $database));
	}

	# The stored counter is read, because reading the stream would itself ask for a worker.
	wait_until($node, 'SELECT events FROM topk_internal.progress', 10000,
		"a commit in $_ gets it a worker", $_) for @databases;
	ok($process_count >= 2 && $process_count <= 3, "$process_count processes, of at most 3");
};

subtest 'jobs leave a worker for refreshes' => sub {
	my $create = q{SELECT topk_create('stalled', 'hits', 'stalled(url)', NULL)};

	run_sql($create, 'd1');
	wait_until($node, "SELECT datname $processes AND wait_event = 'PgSleep'", 'd1', 'a job runs');
	run_sql($create, 'd2');
	run_sql($insert, 'd3');
	wait_until($node, $status, 'live|t', 'another database is refreshed', 'd3');
	is(run_sql(q{SELECT state, advice ~ 'No worker' FROM topk_streams WHERE stream = 'stalled'}, 'd2'),
		'backfilling|t', 'a stream whose job has no worker says so');
};

subtest 'the owner drops a database by force' => sub {
	is(($node->psql('postgres', 'SET ROLE owner; DROP DATABASE d1 WITH (FORCE)'))[2], '', 'during a job');
	wait_until($node, "SELECT datname $processes AND wait_event = 'PgSleep'", 'd2', 'the next job starts');
	run_sql(q{SELECT topk_drop('stalled')}, 'd2');
	run_sql($insert, 'd3');
	wait_until($node, "SELECT count(*) $workers AND datname = 'd3'", 1, 'a refresh worker is connected');
	is(($node->psql('postgres', 'SET ROLE owner; DROP DATABASE d3 WITH (FORCE)'))[2], '', 'beside that worker');
};

subtest 'streams of one database are refreshed in parallel' => sub {
	run_sql(q{
		CREATE TABLE wide (url text, site int) USING topk_sink;
		SELECT topk_create('wide', 'wide', 'url', NULL, dimensions => '{site}', refresh_every => '100ms')}, 'd4');
	wait_until($node, q{SELECT bool_and(state = 'live') FROM topk_streams}, 't', 'both are live', 'd4');
	run_sql($insert, 'd4');
	wait_until($node, $status, 'live|t', 'a worker serves both', 'd4');

	# A stopped process stands for a worker that is busy with one stream.
	my $lock_session = $node->background_psql('d4');
	$lock_session->query_safe('BEGIN; LOCK topk_internal.bucket');
	run_sql(q{INSERT INTO wide VALUES ('a', 1)}, 'd4');
	my $blocked = "$workers AND datname = 'd4' AND wait_event_type = 'Lock'";
	wait_until($node, "SELECT query $blocked", 'refreshing stream wide', 'the worker has claimed a stream');
	my $pid = run_sql("SELECT pid $blocked");
	kill 'STOP', $pid;
	my $succeeded = eval {
		$lock_session->quit;
		run_sql($insert, 'd4');
		wait_until($node, $status, 'live|t', 'a second worker takes the other stream', 'd4');
	};
	kill 'CONT', $pid;
	ok($succeeded, 'while the first has not moved');
	wait_until($node, q{SELECT total FROM topk('wide', 'all')}, 1, 'the first finishes its refresh', 'd4');
};

subtest 'the launcher is terminated' => sub {
	my $pid = run_sql("SELECT pid $processes AND backend_type ~ 'launcher'");

	run_sql("SELECT pg_terminate_backend($pid)");
	wait_until($node, "SELECT count(*) $processes AND backend_type ~ 'launcher' AND pid <> $pid",
		1, 'a new one starts');
	run_sql($insert, 'd5');
	wait_until($node, $status, 'live|t', 'and runs the pool', 'd5');
};

subtest 'topk_window.max_workers' => sub {
	for my $count (2, 1)
	{
		set_max_workers($count);
		wait_until($node, "SELECT count(*) $processes", $count, "a reload limits the processes to $count");
		run_sql($insert, $_) for qw(d6 d7);
		wait_until($node, $status, 'live|t', "which serve $_", $_) for qw(d6 d7);
	}
};

unlike(slurp_file($node->logfile), qr/WARNING|ERROR|PANIC/, 'the log has no error');

done_testing();
