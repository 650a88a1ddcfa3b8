# A coordinator counts a member of several nodes once, and forgets an item that its nodes still have.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkCluster qw(run_sql add_server);
use TopkTest    qw(start_node);

my $coordinator = start_node('coordinator');
my @nodes = map { start_node("n$_") } 0 .. 1;
my $measures = "ARRAY['count(DISTINCT customer_id) AS buyers', 'count(DISTINCT id / 4) AS baskets']";

sub change_rows
{
	my ($sql) = @_;

	run_sql($_, "$sql; SELECT topk_refresh('sales')") for @nodes, $coordinator;
	return;
}

sub check_coordinator
{
	my ($name) = @_;

	return like(run_sql($coordinator, "SELECT oracle.check_measures('sales', $measures)"),
		qr/^[1-9]\d+ rows equal GROUP BY$/, $name);
}

run_sql($_, "CREATE SCHEMA oracle;\n" . slurp_file('test/measure_oracle.sql')) for @nodes, $coordinator;
run_sql($coordinator, 'INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 600)');
for my $i (0 .. 1)
{
	run_sql(
		$nodes[$i], "INSERT INTO oracle.orders SELECT * FROM oracle.generate_orders(1, 600) WHERE id % 2 = $i;
		SELECT topk_create('sales', 'oracle.orders', 'sku', 'ts', dimensions => '{country}',
			measures => $measures, on_delete => 'subtract', keep_hours => NULL, refresh_every => NULL);
		SELECT topk_refresh('sales')");
	add_server($coordinator, $nodes[$i]);
}
run_sql($coordinator, "SELECT topk_federate('sales', '{n0,n1}'); SELECT topk_refresh('sales')");
check_coordinator('a coordinator unites the members of its nodes');

change_rows('UPDATE oracle.orders SET customer_id = customer_id + 100 WHERE id % 2 = 0');
check_coordinator("and follows an update that changes none of a node's counts");

change_rows('DELETE FROM oracle.orders WHERE id % 3 = 0 OR customer_id = 5');
check_coordinator('and follows deletes');

run_sql($coordinator, "SELECT topk_forget('sales', 'sku0')");
change_rows("INSERT INTO oracle.orders VALUES (0, '2024-03-02 UTC', 'sku0', 'US', 1, 1, 1000)");
is( run_sql(
		$coordinator, "SELECT value, total = (SELECT count(DISTINCT customer_id) FROM oracle.orders)
		FROM topk_query('sales', measure => 'buyers', items => '{sku0}')"),
	'0|t',
	'a forgotten item does not return, and its members stay in the total');

done_testing();
