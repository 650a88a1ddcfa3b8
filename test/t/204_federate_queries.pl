# topk_query() gives the answers of GROUP BY through a federated stream, and on a standby.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkCluster qw(run_sql assert_sql_fails add_server);
use TopkTest    qw(start_node assert_oracle_passes);

my $as_of = q{'2024-11-12 15:20:30.5Z'};
my $last_event = q{'2024-11-12 15:20:30.9Z'};
my $oracle = slurp_file('test/oracle.sql') . slurp_file('test/query_oracle.sql');
my $coordinator = start_node('coordinator', init => { allows_streaming => 1 }, conf => 'shared_buffers = 16MB');
my @nodes = map { start_node("n$_") } 0, 1;

run_sql($coordinator, $oracle);
for my $i (0, 1)
{
	my $insert =
	  "INSERT INTO oracle.visits SELECT * FROM oracle.generate_visits($last_event, 1500, 5000 * $i)";

	run_sql(
		$nodes[$i], "$oracle;
		SELECT topk_create('pages', 'oracle.visits', 'item', 'ts', 'weight', k => 20,
			dimensions => ARRAY['site_id', '(site_id, country)'], windows => '{5m,1h,yesterday,this_month}',
			refresh_every => NULL);
		$insert;
		SELECT topk_refresh('pages', $as_of)");
	run_sql($coordinator, $insert);
	add_server($coordinator, $nodes[$i]);
}
run_sql($coordinator, "SELECT topk_federate('pages', '{n0,n1}')");

my $dashboard = q{SELECT result FROM oracle.check_dashboard('pages')};

assert_oracle_passes($coordinator, $dashboard, 'a federated stream');

$coordinator->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($coordinator, 'base', has_streaming => 1);
$standby->start;
assert_oracle_passes($standby, $dashboard, 'its standby');

run_sql(
	$nodes[1], "INSERT INTO oracle.visits VALUES ('2024-11-01 12:10Z', '/1', -1, 1, 'US');
	SELECT topk_refresh('pages', $as_of)");
run_sql($coordinator, "SELECT topk_refresh('pages')");
assert_sql_fails(
	$coordinator,
	"SELECT topk_query('pages', since => '2024-11-01 12:30Z')",
	qr/may have negative weights/,
	"a node's negative weight reaches the coordinator");

done_testing();
