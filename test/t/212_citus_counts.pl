# A Citus stream counts each row once: under any session_replication_role, and across shard moves.
use strict;
use warnings;

use Test::More;
use TopkCluster qw(run_sql assert_sql_fails);
use TopkTest qw(start_node run_or_die);

chomp(my $share_directory = run_or_die('pg_config', '--sharedir'));
plan skip_all => 'this PostgreSQL does not have Citus' unless -e "$share_directory/extension/citus.control";

my ($coordinator, $worker) = map {
	start_node($_, conf => q{
		shared_preload_libraries = 'citus'
		citus.enable_statistics_collection = off
		citus.shard_count = 1
		max_prepared_transactions = 20
	})
} qw(coordinator worker);
my ($coordinator_address, $worker_address) = map { "'${\$_->host}', ${\$_->port}" } $coordinator, $worker;
my $insert = "INSERT INTO hits SELECT timestamptz '2024-05-01', 'i' || i FROM generate_series(1, 10) i";

sub refresh_and_get_totals
{
	return join ',', map {
		0 + run_sql($coordinator, "SELECT topk_refresh('$_'); SELECT total FROM topk('$_', 'all', 1)")
	} qw(rows ids);
}

run_sql($_, "ALTER SYSTEM SET citus.local_hostname = '${\$_->host}'; SELECT pg_reload_conf();
	CREATE EXTENSION citus") for $coordinator, $worker;
run_sql($coordinator, "SELECT citus_set_coordinator_host($coordinator_address);
	SELECT citus_add_node($worker_address);
	BEGIN; SET LOCAL citus.multi_shard_modify_mode = sequential;
	CREATE TABLE hits (ts timestamptz, item text); SELECT create_distributed_table('hits', 'item'); $insert;
	SELECT topk_create('rows', 'hits', 'item', 'ts');
	SELECT topk_create('ids', 'hits', 'item', 'ts', event_id => 'item'); COMMIT");
is(refresh_and_get_totals(), '10,10', 'the rows of a shard that the same transaction created');

run_sql($worker, "SET session_replication_role = replica; INSERT INTO hits VALUES ('2024-05-01', 'replica')");
is(refresh_and_get_totals(), '11,11', 'a row that is written under the role replica');

run_sql($coordinator, "SELECT citus_set_node_property($coordinator_address, 'shouldhaveshards', true);
	SELECT citus_move_shard_placement(shardid, $worker_address, $coordinator_address, 'block_writes')
	FROM pg_dist_shard; $insert");
is(refresh_and_get_totals(), '21,11', 'the ids of late rows move with their shard');

run_sql($coordinator, "SET session_replication_role = replica; INSERT INTO hits VALUES ('2024-05-01', 'moved')");
is(refresh_and_get_totals(), '22,12', 'the moved shard counts under the role replica');

assert_sql_fails($coordinator, "SELECT topk_create('arrival', 'hits', 'item', NULL, event_id => 'item')",
	qr/cannot move with a shard/, 'ids without an event_time are refused');

done_testing();
