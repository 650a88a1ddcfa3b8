# The background workers keep the measures of a distributed table equal to SQL's aggregates.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkCluster qw(run_sql);
use TopkTest    qw(start_node wait_until run_or_die);

chomp(my $share_directory = run_or_die('pg_config', '--sharedir'));
plan skip_all => 'this PostgreSQL does not have Citus' unless -e "$share_directory/extension/citus.control";

my ($coordinator, @workers) = map {
	start_node($_, conf => q{
		shared_preload_libraries = 'citus'
		citus.enable_statistics_collection = off
		citus.shard_count = 4
	})
} qw(coordinator w0 w1);
my $measures = "ARRAY['sum(quantity * unit_price) AS revenue', 'count(DISTINCT customer_id) AS buyers']";

sub wait_for_equal_measures
{
	my ($name) = @_;

	run_sql($coordinator, 'TRUNCATE oracle.orders; INSERT INTO oracle.orders SELECT * FROM orders');
	wait_until(
		$coordinator, "SELECT sum(count) = (SELECT count(*) FROM oracle.orders)
		FROM topk_rankings WHERE window_name = 'all'", 't', "$name: the rows are counted");
	return like(run_sql($coordinator, "SELECT oracle.check_measures('sales', $measures)"),
		qr/^[1-9]\d+ rows equal GROUP BY$/, $name);
}

# Citus would reach its own server over TCP, and these listen only on sockets.
run_sql($_, "ALTER SYSTEM SET citus.local_hostname = '${\$_->host}'; SELECT pg_reload_conf();
	CREATE EXTENSION citus") for $coordinator, @workers;
run_sql($coordinator, "SELECT citus_set_coordinator_host('${\$coordinator->host}', ${\$coordinator->port})");
run_sql($coordinator, "SELECT citus_add_node('${\$_->host}', ${\$_->port})") for @workers;
run_sql($coordinator, "CREATE SCHEMA oracle;\n" . slurp_file('test/measure_oracle.sql'));
run_sql($coordinator, "CREATE TABLE orders (LIKE oracle.orders); SELECT create_distributed_table('orders', 'id')");
run_sql($coordinator, 'INSERT INTO orders SELECT * FROM oracle.generate_orders(1, 500)');
run_sql(
	$coordinator, "SELECT topk_create('sales', 'orders', 'sku', 'ts', dimensions => '{country}',
	measures => $measures, keep_hours => NULL, refresh_every => '200ms')");
wait_for_equal_measures('backfilled rows');

run_sql($coordinator, 'INSERT INTO orders SELECT * FROM oracle.generate_orders(501, 1000)');
wait_for_equal_measures('captured rows');

run_sql(
	$coordinator, 'BEGIN; UPDATE orders SET quantity = quantity + 1 WHERE id % 5 = 0;
	INSERT INTO orders SELECT * FROM oracle.generate_orders(1001, 1100); COMMIT');
wait_for_equal_measures('updated sums');

done_testing();
