# Random row changes under a live worker, through crashes, a subscription and a federation.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);
use TopkCluster qw(run_sql add_server);
use TopkLoad    qw(start_load);
use TopkTest    qw(start_node wait_until);

my $round_count = $ENV{TOPK_CRASH_ROUNDS} // 4;
my $conf        = "log_statement = none\nwal_retrieve_retry_interval = 100ms\njit = off";
my $primary     = start_node('primary',    conf => $conf, init => { allows_streaming => 'logical' });
my $subscriber  = start_node('subscriber', conf => $conf);

run_sql($_, slurp_file('test/oracle.sql') . slurp_file('test/row_changes.sql')) for $primary, $subscriber;

sub create_stream
{
	my ($node, $name, $options) = @_;

	return run_sql($node, qq{
		SELECT topk_create('$name', 'events', 'item', 'ts', weight => 'weight', filter => 'is_visible',
			dimensions => '{value}', k => 3, refresh_every => '100ms', $options)});
}

# Waits until STREAM has no invalid range, and its total and bounds are those of the table.
sub assert_stream_converges
{
	my ($node, $stream, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return wait_until($node, qq{
		SELECT max(max_count) < 1e15 AND oracle.find_bound_violation('$stream') IS NULL AND
			max(total) = (SELECT sum(weight) FROM oracle.truth WHERE ts < max(window_end))
		FROM topk('$stream', 'all')}, 't', $name);
}

# In a snapshot whose queue is empty, the last refresh has seen every change.
run_sql($primary, q{
	CREATE TABLE oracle.checks (violation text);
	CREATE PROCEDURE oracle.check_bounds() LANGUAGE sql AS $$
		INSERT INTO oracle.checks SELECT oracle.find_bound_violation(name) FROM topk_internal.stream s
		JOIN topk_internal.progress p ON p.stream = s.id
		WHERE unfinished = 0 AND NOT EXISTS (SELECT FROM topk_internal.queue q WHERE q.stream = s.id) $$;
	SELECT oracle.insert_rows(now(), 1000)});
create_stream($primary, 'plain', q{on_delete => 'subtract'});
create_stream($primary, 'ids',   q{on_delete => 'subtract', event_id => 'id', exact => true});

srand(16);
for (1 .. $round_count)
{
	my $wait_for_changes = start_load($primary, [qw(-R 8 -T 600)],
		'BEGIN; LOCK events IN ROW EXCLUSIVE MODE; SELECT oracle.change_rows(now(), true, true); '
		  . 'SELECT oracle.insert_rows(now(), 100); COMMIT' => 1);
	my $wait_for_checks = start_load($primary, [qw(-R 10 -T 600)],
		'BEGIN; LOCK events IN ACCESS SHARE MODE; CALL oracle.check_bounds(); COMMIT' => 1);

	usleep(800_000 + rand 1_000_000);
	$primary->stop('immediate');
	$_->() for $wait_for_changes, $wait_for_checks;
	$primary->start;
}
assert_stream_converges($primary, $_, "stream $_ follows changes through crashes") for qw(plain ids);
run_sql($primary, 'CALL oracle.check_bounds()');
is(run_sql($primary, 'SELECT count(*) > 0, min(violation) FROM oracle.checks'), 't|', 'bounds held throughout');

# The subscriber's streams see replicated changes, moves between partitions included.
my $connection = $primary->connstr('postgres');
create_stream($subscriber, 'subtracting', q{on_delete => 'subtract'});
run_sql($primary, 'CREATE PUBLICATION changes FOR TABLE events WITH (publish_via_partition_root)');
run_sql($subscriber, "CREATE SUBSCRIPTION changes CONNECTION \$\$$connection\$\$ PUBLICATION changes");
$subscriber->wait_for_subscription_sync($primary, 'changes');
run_sql($primary, 'SELECT oracle.change_rows(now(), true, true, uses_ddl => false);' x 15);
$primary->wait_for_catchup('changes');
assert_stream_converges($subscriber, 'subtracting', 'a subscription subtracts and updates');

create_stream($subscriber, 'keeping', q{on_delete => 'keep'});
run_sql($subscriber, q{
	SELECT topk_refresh('keeping');
	ALTER TABLE events_0 DISABLE TRIGGER ALL;
	ALTER TABLE events_0 ENABLE TRIGGER ALL});
assert_stream_converges($subscriber, 'keeping', 'a worker repairs after ENABLE TRIGGER ALL');
run_sql($primary, q{
	UPDATE events SET shard = (shard + 1) % 3 WHERE id % 2 = 0;
	UPDATE events SET item = 'i1' WHERE id % 5 = 0;
	SELECT oracle.insert_rows(now(), 100)});
$primary->wait_for_catchup('changes');
assert_stream_converges($subscriber, 'keeping', 'a move on the publisher counts once');

# Here the publisher sends an UPDATE, and the subscriber moves the row.
run_sql($primary, 'CREATE TABLE visits (id int PRIMARY KEY, ts timestamptz, url text); '
	  . 'ALTER TABLE visits REPLICA IDENTITY FULL; ALTER PUBLICATION changes ADD TABLE visits');
run_sql($subscriber, q{
	CREATE TABLE visits (id int, ts timestamptz, url text) PARTITION BY LIST (url);
	CREATE TABLE visits_a PARTITION OF visits FOR VALUES IN ('a');
	CREATE TABLE visits_b PARTITION OF visits FOR VALUES IN ('b');
	SELECT topk_create('applying', 'visits', 'url', 'ts', refresh_every => '100ms'),
		topk_create('ignoring', 'visits', 'url', 'ts', refresh_every => '100ms', on_update => 'ignore'),
		topk_create('arrival', 'visits', 'url', NULL, refresh_every => '100ms');
	ALTER SUBSCRIPTION changes REFRESH PUBLICATION});
$subscriber->wait_for_subscription_sync($primary, 'changes');
run_sql($primary, q{
	INSERT INTO visits SELECT i, now(), 'a' FROM generate_series(1, 5) i;
	UPDATE visits SET url = 'b' WHERE id < 3;
	INSERT INTO visits VALUES (6, now(), 'b')});
wait_until($subscriber, q{
	SELECT string_agg(format('%s:%s=%s', stream, item, count), ' ' ORDER BY stream, item) FROM topk_rankings
	WHERE window_name = 'all' AND stream IN ('applying', 'ignoring', 'arrival')},
	'applying:a=3 applying:b=3 arrival:a=5 arrival:b=1 ignoring:a=5 ignoring:b=1',
	'a move on the subscriber is an update');

# A move that changes the item arrives as a purge and a new row would.  Its hour is not exact.
run_sql($_, q{
	CREATE TABLE tasks (id int, ts timestamptz, status text, PRIMARY KEY (id, status)) PARTITION BY LIST (status);
	CREATE TABLE tasks_open PARTITION OF tasks FOR VALUES IN ('open');
	CREATE TABLE tasks_done PARTITION OF tasks FOR VALUES IN ('done')}) for $primary, $subscriber;
run_sql($primary, 'ALTER PUBLICATION changes ADD TABLE tasks');
run_sql($subscriber, q{
	SELECT topk_create('tasks', 'tasks', 'status', 'ts', refresh_every => '100ms');
	ALTER SUBSCRIPTION changes REFRESH PUBLICATION});
$subscriber->wait_for_subscription_sync($primary, 'changes');
run_sql($primary, q{
	INSERT INTO tasks SELECT i, '2025-03-01 09:00+00', 'open' FROM generate_series(1, 5) i;
	UPDATE tasks SET status = 'done' WHERE id < 3});

my $task_counts = q{SELECT string_agg(format('%s=%s,%s', item, count, is_exact), ' ') FROM topk('tasks', 'all')};

wait_until($subscriber, $task_counts, 'open=3,f done=2,f', 'a move on the publisher that changes the item');
run_sql($subscriber, q{SELECT topk_reconcile('tasks', '2025-03-01', '2025-03-02', trust_source => true)});
wait_until($subscriber, $task_counts, 'open=3,t done=2,t', 'it is exact once the source is trusted');
run_sql($subscriber, 'DROP SUBSCRIPTION changes');

# A coordinator is exact only while its node is.
run_sql($primary, q{
	CREATE TABLE likes (ts timestamptz, item text, part int) PARTITION BY LIST (part);
	CREATE TABLE likes_0 PARTITION OF likes FOR VALUES IN (0);
	CREATE TABLE likes_1 AS SELECT now() AS ts, 'b'::text AS item, 1 AS part;
	INSERT INTO likes VALUES (now(), 'a', 0), (now(), 'a', 0);
	SELECT topk_create('likes', 'likes', 'item', 'ts', refresh_every => NULL);
	SELECT topk_refresh('likes')});
add_server($subscriber, $primary, 'node');
run_sql($subscriber, q{SELECT topk_federate('likes', '{node}'); SELECT topk_alter('likes', refresh_every => '100ms')});

my $ranking = q{SELECT string_agg(format('%s=%s,%s', item, count, is_exact), ' ') FROM topk('likes', 'all')};

run_sql($primary, 'ALTER TABLE likes ATTACH PARTITION likes_1 FOR VALUES IN (1)');
wait_until($subscriber, $ranking, 'a=2,f', 'the invalid range of a node reaches the coordinator');
run_sql($primary, q{UPDATE likes SET item = 'c' WHERE item = 'a'; SELECT topk_refresh('likes')});
wait_until($subscriber, $ranking, 'c=2,t b=1,t', 'so does its repair');

# A retired node cannot rebuild its history under a new filter.
run_sql($primary, 'CREATE DATABASE other');
$primary->safe_psql('other', q{
	CREATE EXTENSION topk_window;
	CREATE TABLE likes (ts timestamptz, item text, part int);
	INSERT INTO likes VALUES (now(), 'c', 5);
	SELECT topk_create('likes', 'likes', 'item', 'ts', refresh_every => '100ms');
	SELECT topk_refresh('likes')});
run_sql($primary, q{SELECT topk_refresh('likes')});
add_server($subscriber, $primary, 'other');
run_sql($subscriber, q{ALTER SERVER other OPTIONS (SET dbname 'other'); SELECT topk_federate('likes', '{other}')});
wait_until($subscriber, $ranking, 'c=3,t b=1,t', 'a second node');
run_sql($subscriber, q{SELECT topk_retire('likes', 'other')});
run_sql($primary, q{SELECT topk_alter('likes', filter => 'part = 0'); SELECT topk_refresh('likes')});
wait_until($subscriber, $ranking, 'c=3,f', 'the history of a retired node is invalid under a new filter');

unlike(slurp_file($_->logfile), qr/\bPANIC:|terminated by signal|ERROR: (?!.*(?:deadlock|could not|publisher))/,
	'the log has no error')
  for $primary, $subscriber;

done_testing();
