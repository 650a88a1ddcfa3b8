# No event reaches a coordinator twice. Each node is a database of one server.
use strict;
use warnings;

use Test::More;
use TopkTest qw(start_node);

my $server = start_node('server');
my @databases = qw(eu us region top);

sub run_in
{
	my ($database, $sql) = @_;

	return $server->safe_psql($database, "SET client_min_messages = error; $sql");
}

sub assert_fails_in
{
	my ($database, $sql, $pattern, $name) = @_;
	my ($status, undef, $error) = $server->psql($database, $sql);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like($status ? $error : 'the statement succeeded', $pattern, $name);
}

sub refresh_and_get_total
{
	my ($database, $stream) = @_;

	return 0 + run_in($database,
		"SELECT topk_refresh('$stream'); SELECT total FROM topk('$stream', 'all', 1)");
}

# Creates and refreshes STREAM on eu and us, with one event_id expression each.
sub create_streams
{
	my ($stream, %event_ids) = @_;

	run_in($_, "SELECT topk_create('$stream', 'hits', 'url', 'ts', refresh_every => NULL,
		event_id => nullif(\$\$${\($event_ids{$_} // '')}\$\$, ''));
		SELECT topk_refresh('$stream', '2024-05-01 11:00')") for qw(eu us);
	return;
}

run_in('postgres', 'CREATE EXTENSION postgres_fdw;' . join '', map {
	"CREATE SERVER $_ FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '${\$server->host}', port '${\$server->port}', dbname '$_');
	CREATE USER MAPPING FOR CURRENT_USER SERVER $_;"
} @databases);
run_in('postgres', "CREATE TABLE hits AS
	SELECT timestamptz '2024-05-01 10:00' AS ts, '/a' AS url, generate_series(1, 10) AS id");
run_in('template1', "CREATE DATABASE $_ TEMPLATE postgres") for @databases;

subtest 'a node is reached directly and through another coordinator' => sub {
	create_streams('s');
	run_in('region', "SELECT topk_federate('s', '{eu}')");
	assert_fails_in('top', "SELECT topk_federate('s', '$_')", qr/both include one stream/,
		"the servers $_ are refused")
	  for '{eu,region}', '{region,eu}';

	run_in('top', "SELECT topk_federate('s', '{region,us}')");
	is(refresh_and_get_total('top', 's'), 20, 'disjoint nodes are summed');
	assert_fails_in('region', "SELECT topk_federate('s', '{top}')", qr/a sum that includes it/,
		'a cycle is refused');

	run_in('region', "SELECT topk_federate('s', '{us}')");
	is(refresh_and_get_total('top', 's'), 20, 'an overlap that arises later is not counted');
	like(run_in('top', 'SELECT state, last_error FROM topk_streams'),
		qr/^failing\|node "region": it and node "us" both include/, 'topk_streams names both nodes');
	run_in('top', "SELECT topk_retire('s', 'us')");
	is(refresh_and_get_total('top', 's'), 20, 'the other path replaces the retired history');
	is(run_in('top', 'SELECT node, state FROM topk_nodes'), 'region|live', 'the error has ended');

	run_in('top', "SELECT topk_retire('s', 'region')");
	assert_fails_in('top', "SELECT topk_federate('s', '{eu}')", qr/both include one stream/,
		'a part of a retired history is refused');
	run_in('top', "SELECT topk_retire('s', 'region', keep_history => false)");
	run_in('eu', "SELECT topk_refresh('s')");
	run_in('top', "SELECT topk_federate('s', '{eu}')");
	is(refresh_and_get_total('top', 's'), 10, 'it is accepted once that history is removed');
};

subtest 'one event id may be on two nodes' => sub {
	my $pattern = qr/node "eu" may have the same event_id/;

	create_streams('ids', eu => 'id', us => 'id');
	assert_fails_in('top', "SELECT topk_federate('ids', '{eu,us}')", $pattern, 'plain ids are refused');
	run_in('top', "SELECT topk_federate('ids', '{eu}')");
	is(refresh_and_get_total('top', 'ids'), 10, 'one node is accepted');
	run_in('region', "SELECT topk_federate('ids', '{us}')");
	assert_fails_in('top', "SELECT topk_federate('ids', '{region}')", $pattern,
		'a second node is refused, also behind a coordinator');

	create_streams('same', eu => "('it''s', id)", us => "('it''s'::text, id)");
	assert_fails_in('top', "SELECT topk_federate('same', '{eu,us}')", $pattern, 'one scope is refused');
	create_streams('mixed', eu => "('eu', id)", us => "('us', url)");
	assert_fails_in('top', "SELECT topk_federate('mixed', '{eu,us}')", qr/disagree: event_id/,
		'the ids must agree in all but the scope');

	create_streams('scoped', eu => "('eu', id)", us => "('us', id)");
	run_in('region', "SELECT topk_federate('scoped', '{us}')");
	run_in('top', "SELECT topk_federate('scoped', '{eu,region}')");
	run_in('eu', "INSERT INTO hits TABLE hits; SELECT topk_refresh('scoped', '2024-05-01 11:00')");
	is(refresh_and_get_total('top', 'scoped'), 20, 'each id counts once in each scope');
};

subtest 'nodes that version 1.0.0 accepted stay' => sub {
	run_in('top', "SELECT topk_drop('ids'); SELECT topk_federate('ids', '{eu}');
		UPDATE topk_internal.node SET origins = NULL; SELECT topk_federate('ids', '{us}');
		UPDATE topk_internal.node SET origins = NULL");
	is(refresh_and_get_total('top', 'ids'), 20, 'they are synchronized');
	like(run_in('top', "SELECT last_error, advice FROM topk_streams WHERE stream = 'ids'"),
		qr/^\|Nodes "\w+" and "\w+" do not deduplicate/, 'advice names them');
};

done_testing();
