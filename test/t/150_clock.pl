# A stream keeps its history and right windows when the server's clock steps, under libfaketime.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node wait_until assert_oracle_passes write_file);

my ($library) = grep { -e } glob '/usr/lib{,64,/*}/faketime/libfaketime.so.1';
plan skip_all => 'libfaketime is not installed' unless $library;

my $offset_file = PostgreSQL::Test::Utils::tempdir() . '/offset';

# Sets the server's clock to this many seconds ahead of the real one.
sub set_clock_offset
{
	my ($seconds) = @_;

	rename(write_file("$offset_file.new", sprintf("%+d\n", $seconds)), $offset_file) or die $!;
	return;
}

# Before version 16 the postmaster forks workers inside select(), where libfaketime is disabled. They
# keep the real clock, so there the test calls topk_refresh().
my $node = start_node('clock');
my $uses_worker = $node->pg_version >= 16;
my $refresh = $uses_worker ? '' : q{DO $$BEGIN PERFORM topk_refresh('hits'); END$$;};
$node->append_conf('postgresql.conf', 'max_worker_processes = 0') unless $uses_worker;
sub run_sql { return $node->safe_psql('postgres', shift) }

set_clock_offset(0);
$node->stop;
{
	local @ENV{qw(FAKETIME_TIMESTAMP_FILE FAKETIME_NO_CACHE FAKETIME_DONT_FAKE_MONOTONIC)} =
	  ($offset_file, 1, 1);
	local $ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), $library;
	$node->start;
}

sub refresh_and_check
{
	my ($name) = @_;

	run_sql($refresh);
	return wait_until(
		$node, q{SELECT state, abs(extract(epoch FROM as_of - now())) < 30,
			events = (SELECT count(*) FROM hits) FROM topk_streams}, 'live|t|t', $name);
}

sub assert_counts_right
{
	my ($name) = @_;

	return assert_oracle_passes(
		$node, q{SELECT oracle.check_windows('hits', false);
			SELECT oracle.check_history('hits', 'hour');
			SELECT oracle.check_history('hits', 'day', slice => '1')}, $name);
}

my $insert_now = q{INSERT INTO hits SELECT now(), 'u' || i % 7, 1, i % 3 FROM generate_series(1, 50) i};
my $year = 365 * 86400;

run_sql(slurp_file('test/oracle.sql') . q{
	CREATE TABLE hits (ts timestamptz, item text, weight integer, value text);
	CREATE VIEW oracle.truth AS TABLE hits;
	INSERT INTO hits SELECT now() - i * interval '1 minute', 'u' || i % 5, 1, i % 3 FROM generate_series(1, 600) i;
	SELECT topk_create('hits', 'hits', 'item', 'ts', dimensions => '{value}', keep_days => '100 days',
		reconcile_after => NULL)});
refresh_and_check('the history is counted');

set_clock_offset($year);
run_sql($insert_now);
refresh_and_check('the stream follows a step forward');

set_clock_offset(0);
run_sql($insert_now);
refresh_and_check('it follows the corrected clock');
assert_counts_right('its windows are right');
is( run_sql(
		q{SELECT count(*) FROM topk_history WHERE period = 'minute' AND rank = 1 AND total = 1}),
	600,
	'no minute of history is lost');

# The events that got their time from the wrong clock count once that time has come.
set_clock_offset($year + 2 * 86400);
run_sql($insert_now);
refresh_and_check('a year has passed');
assert_counts_right('the events of the wrong clock are rolled up');

# Once the hold has ended, the history expires, and the stream cannot go back.
set_clock_offset($year + 3 * 86400);
run_sql($insert_now);
refresh_and_check('another day has passed');
is(run_sql(q{SELECT count(*) FROM topk_history WHERE period = 'day' AND window_start < now() - interval '200 days'}),
	0, 'the old days have expired');
set_clock_offset(0);
is( run_sql(
		qq{$refresh SELECT state, advice LIKE '%clock is behind%' FROM topk_streams}),
	'lagging|t', 'a step back that cannot be undone is shown');

done_testing();
