# An idle stream writes nothing, and its reads still have a current and true as_of.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use Test::More;
use Time::HiRes qw(usleep);
use TopkTest qw(start_node wait_until);

# With wal_level above minimal, the background writer logs once after the last activity.
my $primary = start_node(
	'primary',
	init => { allows_streaming => 1 },
	conf => "autovacuum = off\nhot_standby_feedback = on\nshared_buffers = 16MB");
my $stream_count = 20;
my $as_of        = q{SELECT as_of FROM topk('s1', 'all', 1)};

# A true as_of implies that every row that was committed before it is counted.
my $is_true = q{SELECT total >= (SELECT count(*) FROM commits WHERE at < as_of) FROM topk('s1', 'all', 1)};

sub run_sql { return $primary->safe_psql('postgres', shift) }

# Inserts a row, and records a time at which it was committed.
sub insert_row
{
	return run_sql(q{INSERT INTO hits VALUES ('a'); INSERT INTO commits VALUES (clock_timestamp())});
}

sub wait_for_current_as_of
{
	my ($node, $name) = @_;
	my $time = run_sql(q{SELECT now() + '1.2s'});

	return wait_until($node, "SELECT count(*) FROM topk_streams WHERE state = 'live' AND as_of > '$time'",
		$stream_count, $name);
}

run_sql(qq{
	CREATE TABLE hits (url text, ts timestamptz DEFAULT now() - interval '10 days');
	CREATE TABLE commits (at timestamptz);
	SELECT topk_create('s' || i, 'hits', 'url', 'ts', windows => '{10s,all}', refresh_every => '200ms',
		reconcile_after => NULL)
	FROM generate_series(1, $stream_count) i});
insert_row();
wait_until($primary, 'SELECT sum(events) FROM topk_streams', $stream_count, 'the row is counted');

subtest 'no transaction id and no WAL' => sub {
	my $position = 'SELECT pg_snapshot_xmax(pg_current_snapshot()), pg_current_wal_insert_lsn()';
	my ($before, $after);

	# An attempt may include page pruning, or that record of the background writer.
	for (1 .. 4)
	{
		$before = run_sql($position);
		wait_for_current_as_of($primary, 'as_of follows the clock');
		last if ($after = run_sql($position)) eq $before;
	}
	is($after, $before, 'neither position has moved');
	is( run_sql(q{
			DO $$ DECLARE start timestamptz := clock_timestamp(); BEGIN
				WHILE (SELECT as_of FROM topk('s1', 'all', 1)) < start LOOP
					ASSERT clock_timestamp() < start + '30s';
					PERFORM pg_sleep(0.1);
				END LOOP;
			END $$; SELECT 'advanced'}),
		'advanced', 'as_of advances within one procedure');
};

subtest 'old snapshots' => sub {
	my $reader   = $primary->background_psql('postgres');
	my $exporter = $primary->background_psql('postgres');
	my $cursor   = $primary->background_psql('postgres');
	my $begin    = 'BEGIN ISOLATION LEVEL REPEATABLE READ';
	my $first    = $reader->query_safe("$begin; $as_of");
	my $snapshot = $exporter->query_safe("$begin; SELECT pg_export_snapshot()");

	is($reader->query_safe("SELECT '$first' > now() - interval '1s'"), 't', 'as_of is that of the snapshot');
	$cursor->query_safe("BEGIN; DECLARE c CURSOR FOR $as_of");
	insert_row();
	wait_for_current_as_of($primary, 'a later row is counted');

	my $commit_time = run_sql('SELECT max(at) FROM commits');
	is($reader->query_safe($as_of), $first, 'a repeated read has the same as_of');
	is(run_sql("SELECT '${\$cursor->query_safe('FETCH c')}' < timestamptz '$commit_time'"),
		't', 'a cursor has none after a commit that it does not see');
	is( run_sql(qq{$begin; SET TRANSACTION SNAPSHOT '$snapshot';
			SELECT total, as_of < '$commit_time' FROM topk('s1', 'all', 1)}),
		'1|t', 'nor has an imported snapshot');
	$_->quit for $reader, $exporter, $cursor;
};

subtest 'a worker that cannot refresh' => sub {
	my $lock_session = $primary->background_psql('postgres');

	$lock_session->query_safe('BEGIN; LOCK topk_internal.bucket IN SHARE MODE');

	my $before = run_sql($as_of);
	insert_row();
	run_sql('SELECT pg_sleep(0.7)');
	is(run_sql($is_true), 't', 'as_of stops before an uncounted row');
	is(run_sql("SELECT ($as_of) >= '$before'"), 't', 'and does not fall back');
	$lock_session->quit;
	wait_for_current_as_of($primary, 'it resumes');
};

subtest 'time alone changes a window' => sub {
	my $end_time = run_sql(q{
		INSERT INTO hits VALUES ('a', now()), ('a', now() - interval '8s'), ('a', now() + '1.5s');
		SELECT now() + '3.5s'});
	my ($check_count, $mismatch_count, $is_done) = (0, 0);

	wait_until($primary, q{SELECT total > 3 FROM topk('s1', 'all', 1)}, 't', 'the rows are counted');
	until ($is_done)
	{
		(my $result, $is_done) = split /\|/, run_sql(qq{
			SELECT (SELECT total = (SELECT count(*) FROM hits WHERE ts >= window_start AND ts < window_end)
					AND window_end - as_of BETWEEN '0' AND '1s' FROM topk('s1', '10s', 1)),
				(now() > '$end_time')::int});
		$check_count++;
		$mismatch_count += $result ne 't';
		usleep(100_000);
	}
	is($mismatch_count, 0, "events enter and leave it at their time ($check_count reads)");
	wait_until($primary, q{SELECT total FROM topk('s1', 'all', 1)}, 6, 'the future event is counted');
};

subtest 'a standby' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$primary->backup('base');
	$standby->init_from_backup($primary, 'base', has_streaming => 1);
	$standby->start;
	wait_for_current_as_of($standby, 'as_of follows the clock');

	$standby->safe_psql('postgres', 'SELECT pg_wal_replay_pause()');
	wait_until($standby, 'SELECT pg_get_wal_replay_pause_state()', 'paused', 'replay is paused');
	insert_row();

	my $is_behind = "SELECT pg_sleep(1.2); SELECT ($as_of) < '${\run_sql('SELECT max(at) FROM commits')}'";
	like($standby->safe_psql('postgres', $is_behind), qr/t$/, 'as_of stops before a commit that is not replayed');
	$standby->safe_psql('postgres', 'SELECT pg_wal_replay_resume()');
	wait_for_current_as_of($standby, 'it resumes');

	$primary->stop('immediate');
	my $stop_time = $standby->safe_psql('postgres', 'SELECT now()');
	like($standby->safe_psql('postgres', "SELECT pg_sleep(1.2); SELECT ($as_of) < '$stop_time'"),
		qr/t$/, 'as_of stops when the primary does');
};

done_testing();
