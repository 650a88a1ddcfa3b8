# Measures equal SQL's aggregates on a coordinator, and after each kind of restore.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkCluster qw(run_sql add_server);
use TopkTest    qw(start_node);

my $coordinator = start_node('coordinator');
my @nodes = map { start_node("n$_") } 0 .. 1;
my $oracle = "CREATE SCHEMA oracle;\n" . slurp_file('test/measure_oracle.sql');
my $is_equal = qr/^[1-9]\d+ rows equal GROUP BY$/;
my $measures = 'oracle.list_measures()';

sub check_coordinator
{
	my ($expected_measures, $name) = @_;

	run_sql($_, "SELECT topk_refresh('sales')") for @nodes, $coordinator;
	return like(run_sql($coordinator, "SELECT oracle.check_measures('sales', $expected_measures)"),
		$is_equal, $name);
}

run_sql($_, $oracle) for @nodes, $coordinator;
run_sql($coordinator, 'INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 1000)');
for my $i (0 .. 1)
{
	run_sql(
		$nodes[$i], "INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 1000) WHERE id % 2 = $i;
		SELECT topk_create('sales', 'oracle.orders', 'sku', 'ts', dimensions => '{country}',
			measures => $measures, keep_hours => NULL, refresh_every => NULL);
		SELECT topk_refresh('sales')");
	add_server($coordinator, $nodes[$i]);
}
run_sql($coordinator, "SELECT topk_federate('sales', '{n0,n1}')");
check_coordinator($measures, 'a coordinator sums the measures of its nodes');

run_sql($_, 'UPDATE oracle.orders SET quantity = quantity + 1 WHERE id % 5 = 0') for @nodes, $coordinator;
check_coordinator($measures, 'and follows their updates');

my $altered = "ARRAY['sum(unit_price) AS units', 'count(*) FILTER (WHERE quantity > 2) AS bulk']";

run_sql($_, "SELECT topk_alter('sales', measures => $altered)") for @nodes;
check_coordinator($altered, 'and their new measures');

for my $options ([], ['--schema-only'])
{
	my $database = @{$options} ? 'schema_only' : 'full';
	my $dump = $nodes[0]->basedir . "/$database.sql";

	$nodes[0]->command_ok([ 'pg_dump', '-f', $dump, @{$options}, 'postgres' ], "$database: dump");
	run_sql($nodes[0], qq{CREATE DATABASE "$database"});
	$nodes[0]->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, $database ],
		"$database: restore");
	$nodes[0]->safe_psql(
		$database, "INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1001, 1300);
		SELECT topk_refresh('sales')");
	like($nodes[0]->safe_psql($database, "SELECT oracle.check_measures('sales', $altered)"),
		$is_equal, "$database: the measures are restored, and count new rows");
}

done_testing();
