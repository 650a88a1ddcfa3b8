# A live federated stream over three nodes that stop, hang, crash and fail over.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use Test::More;
use TopkCluster qw(run_sql assert_sql_fails add_server install_oracle assert_windows_match);
use TopkTest qw(start_node wait_until);

my $coordinator = start_node('coordinator');
my @nodes = map { start_node($_, init => { allows_streaming => 1 }) } qw(n0 n1 n2);
my $columns = '(ts timestamptz, item text, weight bigint, value text)';
my $create = "'item', 'ts', dimensions => '{value}', k => 10, refresh_every => '200ms'";
my @stopped_pids;

END { kill 'CONT', @stopped_pids }

# One table, hash-partitioned by item over the nodes.
install_oracle($coordinator);
run_sql($coordinator, "CREATE TABLE hits $columns PARTITION BY HASH (item); CREATE TABLE own $columns;
	SELECT topk_create('own', 'own', $create)");
for my $i (0 .. 2)
{
	run_sql($nodes[$i], "CREATE TABLE hits $columns;
		SELECT topk_create('s', 'hits', $create), topk_create('other', 'hits', $create)");
	add_server($coordinator, $nodes[$i]);
	run_sql($coordinator,
		"CREATE FOREIGN TABLE n$i PARTITION OF hits FOR VALUES WITH (MODULUS 3, REMAINDER $i)
		SERVER n$i OPTIONS (table_name 'hits')");
}
run_sql($coordinator, "SELECT topk_federate('s', '{n0,n1,n2}'), topk_federate('other', '{n0}')");

sub send_events
{
	my ($table, $count) = @_;

	return run_sql($coordinator, "WITH e AS (INSERT INTO oracle.truth
		SELECT now(), 'i' || i % 17 * (i % 5), 1, 'v' || i % 2 FROM generate_series(1, $count) i
		RETURNING *) INSERT INTO $table TABLE e");
}

sub build_status_query { return "SELECT $_[0] FROM topk_streams WHERE stream = '${\($_[1] // 's')}'" }

sub wait_for_sync
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	my $now = run_sql($coordinator, 'SELECT now()');

	wait_until($coordinator, build_status_query("state, as_of > '$now'"), 'live|t', $name);
	assert_windows_match($coordinator, 's', 'every event is counted once', 'false');
	return;
}

sub wait_for_refresh
{
	my ($stream) = @_;

	return wait_until($coordinator,
		build_status_query("as_of > '${\run_sql($coordinator, 'SELECT now()')}'", $stream),
		't', "stream $stream is still refreshed");
}

send_events('hits', 3000);
wait_for_sync('rows routed by item are synchronized automatically');
is(run_sql($coordinator, "SELECT count(*) FROM topk_nodes WHERE stream = 's' AND events > 0"), 3,
	'each node has events');

subtest 'a node stops' => sub {
	$nodes[1]->stop;
	wait_until($coordinator, build_status_query(q{state, last_error ~ '^node "n1": could not connect'}),
		'failing|t', 'topk_streams names the node');
	my $before = run_sql($coordinator, "SELECT * FROM topk('s', '5m')");

	isnt($before, '', 'the ranking has rows');
	send_events('n0', 500);
	wait_for_refresh($_) for qw(own other);
	is(run_sql($coordinator, "SELECT * FROM topk('s', '5m')"), $before, 'the ranking is frozen');
	is(run_sql($coordinator,
		build_status_query("as_of <= (SELECT as_of FROM topk_nodes WHERE node = 'n1')")),
		't', 'as_of is no later than that of the stopped node');
	like(($coordinator->psql('postgres', "SELECT topk_refresh('s')"))[2],
		qr/WARNING: +stream "s" waits for node "n1"/, 'topk_refresh() warns about the stopped node');
	$nodes[1]->start;
	wait_for_sync('synchronization resumes automatically');
};

subtest 'a node hangs' => sub {
	@stopped_pids = split /\n/, run_sql($nodes[2], "SELECT pid FROM pg_stat_activity
		WHERE application_name = 'postgres_fdw'
		UNION ALL SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)::int");
	kill 'STOP', @stopped_pids;
	send_events('n0', 500);
	wait_for_refresh($_) for qw(own other);
	is(run_sql($coordinator, "SELECT count(*) FROM topk('s', '5m')"), 10, 'reads still succeed');

	# A node that is stopped during a query can block the cancel request of postgres_fdw.
	wait_until($coordinator, build_status_query(q{concat(last_error, advice) ~ '"n2"'}), 't',
		'topk_streams names the node');
	kill 'CONT', splice @stopped_pids;
	wait_for_sync('synchronization resumes automatically');
};

subtest 'a node responds, but does not refresh' => sub {
	run_sql($nodes[1], "SELECT topk_alter('s', reset => '{refresh_every}')");
	send_events('hits', 500);
	wait_until($coordinator, build_status_query(q{state, advice ~ '"n1"'}), 'lagging|t',
		'topk_streams names the node');
	is(run_sql($coordinator, build_status_query('as_of')),
		run_sql($nodes[1], build_status_query('as_of')), 'as_of is that of the paused node');
	run_sql($nodes[1], "SELECT topk_alter('s', refresh_every => '200ms')");
	wait_for_sync('synchronization resumes automatically');
};

subtest 'nodes and the coordinator crash' => sub {
	for my $server ($nodes[0], $coordinator)
	{
		send_events('hits', 1000);
		$server->stop('immediate');
		$server->start;
		send_events('hits', 100);
		wait_for_sync($server->name . ' recovers');
	}
};

subtest 'a node fails over to a standby that lacks its last events' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');

	$nodes[1]->backup('base');
	$standby->init_from_backup($nodes[1], 'base', standby => 1, has_streaming => 1);
	run_sql($nodes[1], "INSERT INTO hits SELECT now(), 'lost', 1, 'v0' FROM generate_series(1, 9000)");
	wait_until($coordinator, "SELECT item FROM topk('s', 'all', 1)", 'lost',
		'the coordinator has the last events');
	$nodes[1]->stop;
	$standby->start;
	$standby->promote;
	run_sql($coordinator, "ALTER SERVER n1 OPTIONS (SET port '${\$standby->port}')");
	$nodes[1] = $standby;
	wait_for_sync('the coordinator follows the new primary');
};

subtest 'remote reads use the privileges of the owner' => sub {
	my $federate = "SET ROLE ann; SELECT topk_federate('private', '{n2}')";

	run_sql($nodes[2], "CREATE ROLE reader LOGIN; SELECT topk_create('private', 'hits', $create)");
	run_sql($coordinator, 'CREATE ROLE ann; CREATE ROLE bob');
	assert_sql_fails($coordinator, $federate, qr/permission denied for foreign server n2/,
		'USAGE on the server is required');
	run_sql($coordinator, 'GRANT USAGE ON FOREIGN SERVER n2 TO ann');
	assert_sql_fails($coordinator, $federate, qr/user mapping not found for.* "ann"/,
		'a user mapping is required');
	run_sql($coordinator, "CREATE USER MAPPING FOR ann SERVER n2
		OPTIONS (user 'reader', password_required 'false')");
	run_sql($nodes[2], "SELECT topk_grant('private', 'reader', 'value', 'v0')");
	assert_sql_fails($coordinator, $federate, qr/no stream "private" that/,
		'a grant on one slice is insufficient');
	run_sql($nodes[2], "SELECT topk_grant('private', 'reader')");
	run_sql($coordinator, $federate);
	wait_until($coordinator, "SET ROLE ann; SELECT total FROM topk('private', 'all', 1)",
		"SET\n" . run_sql($nodes[2], 'SELECT count(*) FROM hits'), 'the owner can read the federated stream');

	assert_sql_fails($coordinator, "SET ROLE bob; SELECT topk('private', 'all')",
		qr/permission denied/, 'another role cannot read it');
	is(run_sql($coordinator, 'SET ROLE bob; SELECT count(*) FROM topk_nodes'), 0,
		'another role cannot see its nodes');
	assert_sql_fails($coordinator, "SET ROLE bob; SELECT topk_retire('private', 'n2')",
		qr/must be owner/,
		'another role cannot retire a node');
	assert_sql_fails($coordinator, "SET ROLE bob; SELECT topk_federate('private', '{n0}')",
		qr/must be owner/,
		'another role cannot add a node');
	run_sql($nodes[2], "SELECT topk_revoke('private', 'reader')");
	wait_until($coordinator, build_status_query(q{last_error ~ 'no stream "private" that'}, 'private'),
		't', 'the sync worker has no more privileges than the owner');
	run_sql($coordinator, "SET ROLE ann; SELECT topk_drop('private')");
};

subtest 'a dead node is retired' => sub {
	$nodes[2]->stop('immediate');
	wait_until($coordinator, build_status_query('state'), 'failing',
		'the stream fails while the node is down');
	run_sql($coordinator, "SELECT topk_retire('s', 'n2')");
	send_events('n0', 500);
	wait_for_sync('synchronization resumes after topk_retire()');
};

subtest 'servers and workers come and go' => sub {
	run_sql($coordinator, 'DROP SERVER n1 CASCADE');
	wait_until($coordinator, build_status_query('last_error'),
		'node "n1": its foreign server has been dropped',
		'a dropped server is reported, and not omitted from the sum');
	add_server($coordinator, $nodes[1], 'n1');
	run_sql($coordinator, "SELECT topk_federate('s', '{n1}')");
	wait_for_sync('a recreated server can be federated again');
	$coordinator->safe_psql('template1', 'CREATE DATABASE copy TEMPLATE postgres; DROP DATABASE copy');
	wait_for_sync('a worker does not block a copy of its database');

	$coordinator->append_conf('postgresql.conf', "max_worker_processes = 1\nmax_logical_replication_workers = 0");
	$coordinator->restart;
	send_events('n0', 100);
	wait_for_sync('without a free slot, the launcher synchronizes');
};

done_testing();
