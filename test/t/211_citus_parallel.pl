# With Citus, the views of a stream's health work in a parallel plan, and name a node that hangs.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkCluster qw(run_sql);
use TopkTest qw(start_node wait_until run_or_die);

chomp(my $share_directory = run_or_die('pg_config', '--sharedir'));
plan skip_all => 'this PostgreSQL does not have Citus' unless -e "$share_directory/extension/citus.control";

my ($coordinator, $worker) = map {
	start_node($_, conf => q{
		shared_preload_libraries = 'citus'
		citus.enable_statistics_collection = off
		citus.shard_count = 2
		max_prepared_transactions = 10
	})
} qw(coordinator worker);
my @stopped_pids;

END { kill 'CONT', @stopped_pids }

run_sql($_, 'CREATE EXTENSION citus') for $coordinator, $worker;
run_sql($coordinator, qq{
	SELECT citus_set_coordinator_host('${\$coordinator->host}', ${\$coordinator->port});
	SELECT citus_add_node('${\$worker->host}', ${\$worker->port});
	CREATE TABLE hits (url text);
	SELECT create_distributed_table('hits', 'url');
	SELECT topk_create('distributed', 'hits', 'url', NULL, refresh_every => '200ms');
	CREATE TABLE numbers AS SELECT i FROM generate_series(1, 1000) i;
	SELECT topk_create('plain', 'numbers', 'i', NULL, refresh_every => '200ms')});

my $settings = 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0';
my $query    = q{SELECT state, (SELECT count(*) FROM numbers) FROM topk_streams WHERE stream = 'plain'};

like(run_sql($coordinator, "$settings; EXPLAIN $query"), qr/Gather/, 'the plan is parallel');
is(($coordinator->psql('postgres', "$settings; $query"))[2], '', 'topk_streams works in it');

wait_until($coordinator, q{SELECT state FROM topk_streams WHERE stream = 'distributed'}, 'live', 'the node answers');
my $log_start = -s $coordinator->logfile;
@stopped_pids = run_sql($worker, "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)");
kill 'STOP', @stopped_pids;
wait_until($coordinator, q{SELECT node FROM topk_nodes WHERE state = 'failing'},
	$worker->host . ':' . $worker->port, 'a node that hangs is named');
run_sql($coordinator, 'INSERT INTO numbers VALUES (0)');
wait_until($coordinator, q{SELECT state, events FROM topk_streams WHERE stream = 'plain'},
	'live|1001', 'another stream is refreshed meanwhile');
unlike(slurp_file($coordinator->logfile, $log_start), qr/"topk_window worker.*(exited|terminated)/,
	'and no worker dies');
kill 'CONT', splice @stopped_pids;

done_testing();
