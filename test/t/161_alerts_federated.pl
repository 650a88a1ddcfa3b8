# An alert on a federated stream compares the sum of its nodes, and follows their repairs and topk_forget().
use strict;
use warnings;

use Test::More;
use TopkCluster qw(run_sql add_server);
use TopkTest    qw(start_node);

my $coordinator = start_node('coordinator');
my @nodes = map { start_node("n$_") } 0, 1;

sub refresh_all
{
	my ($as_of) = @_;

	run_sql($_, "SELECT topk_refresh('ips', '2024-01-${as_of}Z')") for @nodes;
	return run_sql($coordinator, "SELECT topk_refresh('ips')");
}

sub list_events
{
	return run_sql($coordinator,
		"SELECT string_agg(concat_ws(' ', value, item, event, measure_value), ', ' ORDER BY id) FROM topk_alert_events WHERE alert = '$_[0]'");
}

for my $node (@nodes)
{
	run_sql(
		$node, "CREATE TABLE requests (ts timestamptz, ip text, site int);
		SELECT topk_create('ips', 'requests', 'ip', 'ts', dimensions => '{site}', windows => '{1m,all}', refresh_every => NULL);
		SELECT topk_refresh('ips', '2024-01-01 10:00Z')");
	add_server($coordinator, $node);
}
run_sql(
	$coordinator, "SELECT topk_federate('ips', '{n0,n1}');
	SELECT topk_create_alert('recent', 'ips', '1m', 2, dimension => 'site'), topk_create_alert('ever', 'ips', 'all', 3, dimension => 'site')");

run_sql($_, "INSERT INTO requests VALUES ('2024-01-01 10:00:01Z', 'a', 1)") for @nodes;
refresh_all('01 10:00:02');
is(list_events('recent'), '1 a triggered 2', 'the sum of the nodes triggers');
refresh_all('01 12:00');
is(list_events('recent'), '1 a triggered 2, 1 a resolved 0', 'the passage of time resolves');

run_sql($nodes[0], "INSERT INTO requests VALUES ('2024-01-01 10:00:01Z', 'other', 1)");
refresh_all('01 12:00');
run_sql($nodes[0], "DELETE FROM requests WHERE ip = 'a'");
run_sql($nodes[0], 'ALTER TABLE requests DISABLE TRIGGER USER; ALTER TABLE requests ENABLE TRIGGER USER');
run_sql($nodes[1], "INSERT INTO requests SELECT '2024-01-01 12:00Z', 'b', 2 FROM generate_series(1, 3)");
refresh_all($_) for '01 12:01', '02 12:00';
is(list_events('ever'), '', "a node's invalid range makes the bounds too wide");
run_sql($nodes[0], "SELECT topk_reconcile('ips', '2024-01-01 10:00Z', '2024-01-01 11:00Z', trust_source => true)");
refresh_all('02 12:00:01');
is(list_events('ever'), '2 b triggered 3', 'its repair decides a slice that it does not change');
is(run_sql($coordinator, "SELECT value, is_exact FROM topk_query('ips', filters => '{\"site\": 2}')"), '3|t', 'and keeps its count');

run_sql($coordinator, "SELECT topk_forget('ips', 'site', '2')");
refresh_all('02 12:00:02');
is(list_events('ever'), '', 'forgetting erases the events');

run_sql($_, "SELECT topk_alter('ips', dimensions => '{}'); SELECT topk_refresh('ips', '2024-01-02 12:01Z')") for @nodes;
refresh_all('02 12:02');
is(list_events('recent'), '', 'so does dropping their dimension on the nodes');
run_sql($coordinator, "SELECT topk_drop_alert('recent'); SELECT topk_drop_alert('ever')");
is(run_sql($coordinator, 'SELECT count(*) FROM topk_alerts'), '0', 'alerts without their dimension can be dropped');

done_testing();
