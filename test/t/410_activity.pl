# The workers report their type and current activity in pg_stat_activity.
use strict;
use warnings;

use Test::More;
use TopkTest qw(start_node wait_until);

my $node = start_node('activity', conf => 'max_prepared_transactions = 1');

sub wait_for_activity
{
	my ($type, $columns, $expected, $name) = @_;
	return wait_until($node,
		"SELECT $columns FROM pg_stat_activity WHERE backend_type = 'topk_window $type'",
		$expected, $name);
}

# A prepared transaction keeps its lock, which stops a worker in the middle of its work.
sub run_while_locked
{
	my ($table, $check) = @_;

	$node->safe_psql('postgres', "BEGIN; LOCK $table; PREPARE TRANSACTION 'lock'");
	$check->();
	$node->safe_psql('postgres', "ROLLBACK PREPARED 'lock'");
	return;
}

$node->safe_psql(
	'postgres', q{
	CREATE TABLE hits (ts timestamptz, url text);
	CREATE INDEX ON hits (ts);
	SELECT topk_create('pages', 'hits', 'url', 'ts', reconcile_after => NULL)});
wait_for_activity('worker', 'datname, application_name', 'postgres|topk_window worker', 'the worker has a name');
wait_for_activity('worker', 'state, wait_event_type, xact_start, backend_xmin',
	'idle|Extension||', 'between refreshes the worker is idle, and has no xmin');
my $has_named_events = $node->safe_psql('postgres', 'SHOW server_version_num') >= 170000;
wait_for_activity('worker', 'wait_event', $has_named_events ? 'TopkWorkerMain' : 'Extension',
	'the worker names its wait where the server can');
wait_for_activity('launcher', 'wait_event', $has_named_events ? 'TopkLauncherMain' : 'Extension',
	'and so does the launcher');

run_while_locked(
	'topk_internal.queue',
	sub {
		wait_for_activity(
			'worker', 'state, query, query_start >= xact_start',
			'active|refreshing stream pages|t', 'a refresh names its stream');
	});

$node->safe_psql(
	'postgres', q{
	INSERT INTO hits VALUES (now() - interval '3 days', '/');
	SELECT topk_refresh('pages')});
run_while_locked(
	'topk_internal.reconciliation IN SHARE MODE',
	sub {
		$node->safe_psql('postgres', q{SELECT topk_alter('pages', reconcile_after => '2 hours')});
		wait_for_activity(
			'maintenance', 'application_name, state, query',
			'topk_window maintenance|active|reconciling stream pages',
			'a reconciliation runs in a maintenance worker');
	});
wait_for_activity('maintenance', 'count(*)', '0', 'the maintenance worker exits when it is done');

$node->safe_psql('postgres', q{SELECT topk_drop('pages')});
wait_for_activity('worker', 'count(*)', '0', 'the worker exits when the last stream is dropped');
wait_for_activity('launcher', 'count(*)', '0', 'and so does the launcher');

done_testing();
