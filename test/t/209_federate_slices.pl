# A coordinator sums the raw events of small slices, and follows max_slices and dropped dimensions.
use strict;
use warnings;

use Test::More;
use TopkCluster qw(run_sql assert_sql_fails add_server);
use TopkTest    qw(start_node);

my $coordinator = start_node('coordinator');
my @nodes = map { start_node("n$_") } 0 .. 1;

sub insert_and_refresh
{
	my ($node, $item, $last_value) = @_;

	return run_sql(
		$node, "INSERT INTO hits SELECT now(), '$item', i FROM generate_series(1, $last_value) i;
		SELECT pg_sleep(1 - extract(epoch FROM clock_timestamp()) % 1); SELECT topk_refresh('s')");
}

sub read_slice
{
	my ($value) = @_;

	run_sql($_, "SELECT topk_refresh('s')") for @nodes, $coordinator;
	return run_sql(
		$coordinator, "SELECT string_agg(item || '=' || count, ' '), min(total)
		FROM topk('s', '1h', dimension => 'site', value => '$value')");
}

for my $node (@nodes)
{
	run_sql(
		$node, "CREATE TABLE hits (ts timestamptz, item text, site integer);
		SELECT topk_create('s', 'hits', 'item', 'ts', dimensions => '{site}', refresh_every => NULL);
		SELECT topk_refresh('s')");
	insert_and_refresh($node, 'a', 300);
	add_server($coordinator, $node);
}
run_sql($coordinator, "SELECT topk_federate('s', '{n0,n1}')");
is(read_slice(7), 'a=2|2', 'raw events are summed');
is(run_sql($nodes[0], 'SELECT count(*) FROM topk_internal.bucket WHERE level = 9'), 300, 'they are raw');

insert_and_refresh($nodes[0], 'secret', 300);
insert_and_refresh($nodes[1], 'b', 10);
is(read_slice(7), 'a=2 b=1 secret=1|4', 'with later raw events, and with buckets');

run_sql($coordinator, "SELECT topk_forget('s', 'secret')");
insert_and_refresh($nodes[0], 'a', 300);
is(read_slice(7), 'a=3 b=1|5', 'an item that the coordinator has forgotten');
is(run_sql($coordinator, "SELECT count(*) FROM topk_internal.bucket WHERE position('secret' IN summary) > 0"),
	0, 'is not stored again');

run_sql($nodes[1], "SELECT topk_alter('s', max_slices => 300)");
insert_and_refresh($_, 'c', 301) for @nodes;
run_sql($_, "SELECT topk_refresh('s')") for @nodes, $coordinator;
assert_sql_fails(
	$coordinator,
	"SELECT * FROM topk('s', '1h', dimension => 'site', value => '301')",
	qr/reached max_slices/,
	'a slice that one node has refused');

run_sql($_, "SELECT topk_alter('s', dimensions => '{}'), topk_refresh('s')") for @nodes;
run_sql($coordinator, "SELECT topk_refresh('s')");
is( run_sql(
		$coordinator, 'SELECT count(*), (SELECT count(*) FROM topk_internal.slice WHERE id <> 0)
		FROM topk_internal.bucket WHERE slice <> 0'),
	'0|0', 'the slices of a dropped dimension are deleted, also from the replicas');

done_testing();
