# A federated stream against GROUP BY. The three nodes are paused, so the test sets their clocks.
use strict;
use warnings;

use List::Util qw(sum);
use Test::More;
use TopkCluster qw(run_sql assert_sql_fails add_server install_oracle assert_windows_match);
use TopkTest qw(start_node run_or_die assert_oracle_passes);

my $coordinator = start_node('coordinator');
my @nodes = map { start_node($_) } qw(n0 n1 n2);
my $all_servers = "'{n0,n1,n2}'";

install_oracle($coordinator);
for my $node (@nodes)
{
	my $name = $node->name;

	run_sql($node, 'CREATE TABLE hits (ts timestamptz, item text, weight bigint, value text)');
	add_server($coordinator, $node);
	run_sql($coordinator,
		"CREATE FOREIGN TABLE $name (ts timestamptz, item text, weight bigint, value text)
		SERVER $name OPTIONS (table_name 'hits')");
}

sub create_stream_on
{
	my ($node, $options) = @_;

	return run_sql($node, "SELECT topk_create('s', 'hits', 'item', 'ts', weight => 'weight',
		refresh_every => NULL, $options)");
}

sub recreate_streams
{
	my ($options) = @_;

	run_sql($_, "SELECT topk_drop(stream) FROM topk_streams; TRUNCATE hits") for @nodes;
	run_sql($coordinator, "SELECT topk_drop(stream) FROM topk_streams; TRUNCATE oracle.truth");
	create_stream_on($_, $options) for @nodes;
	return;
}

# The query gives (node, ts, item, weight, value).
sub send_events
{
	my ($query, $seed) = @_;

	return run_sql($coordinator,
		'SELECT setseed(' . ($seed // 0) . ");
		CREATE TEMP TABLE e (node, ts, item, weight, value) AS $query;"
		  . join('', map { "INSERT INTO n$_ SELECT ts, item, weight, value FROM e WHERE node = $_;" }
			  0 .. 2)
		  . 'INSERT INTO oracle.truth SELECT ts, item, weight, value FROM e');
}

# Sends COUNT skewed events to random nodes, with times in the SECONDS before UNTIL.
sub send_traffic
{
	my ($count, $until, $seconds, $items, $seed) = @_;

	return send_events(
		"SELECT floor(random() * 3), $until - random() * $seconds * interval '1s',
			'i' || floor(power($items, random())), CASE WHEN i % 50 = 0 THEN -1 ELSE 1 + i % 3 END,
			'v' || i % 2
		FROM generate_series(1, $count) i", $seed);
}

# Refreshes the nodes, as of one time each or one for all, and then the coordinator.
sub refresh_all
{
	my @times = @_;

	run_sql($nodes[$_], "SELECT topk_refresh('s', " . ($times[$_] // $times[0]) . ')') for 0 .. 2;
	return run_sql($coordinator, "SELECT topk_refresh('s')");
}

sub get_stream_status { return run_sql($coordinator, "SELECT $_[0] FROM topk_streams WHERE stream = 's'") }
sub format_time { return "timestamptz '2024-03-$_[0]'" }

subtest 'incompatible streams are rejected' => sub {
	my $federate = "SELECT topk_federate('s', $all_servers)";

	create_stream_on($_, 'k => 10') for @nodes[ 0, 1 ];
	assert_sql_fails($coordinator, $federate, qr/has no stream "s".*server "n2"/s, 'a missing stream');
	for (
		[ 'k => 11', 'k is 11 on server "n2", but 10 on server "n0"' ],
		[ "k => 10, filter => 'weight > 0'", 'filter is (weight > 0) on server "n2", but NULL' ],
		[ "k => 10, dimensions => '{value}'", 'dimensions is {value} on server "n2", but {}' ],
		[ "k => 10, time_zone => 'Asia/Tokyo'", 'time_zone is Asia/Tokyo on server "n2"' ],
		[ "k => 10, windows => '{1m}'", 'windows is {60s} on server "n2"' ])
	{
		create_stream_on($nodes[2], $_->[0]);
		assert_sql_fails($coordinator, $federate, qr/\Q$_->[1]/, $_->[0]);
		run_sql($nodes[2], "SELECT topk_drop('s')");
	}
	add_server($coordinator, $nodes[0], 'again');
	assert_sql_fails($coordinator, "SELECT topk_federate('s', '{n0,again}')", qr/that of node "n0"/,
		'a second server for the same node');
	run_sql($nodes[2], "CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'");
	$nodes[2]->safe_psql('latin', "CREATE EXTENSION topk_window; CREATE TABLE hits (item text);
		SELECT topk_create('s', 'hits', 'item', NULL, refresh_every => NULL)");
	run_sql($coordinator,
		"ALTER SERVER again OPTIONS (SET port '${\$nodes[2]->port}', SET dbname 'latin')");
	assert_sql_fails($coordinator, "SELECT topk_federate('s', '{again}')",
		qr/encoding is LATIN1 on the node/,
		'another encoding');

	assert_sql_fails($coordinator, "SELECT topk_federate('s', '{}')", qr/at least one/, 'no server');
	assert_sql_fails($coordinator, "SELECT topk_federate('s', '{n9}')", qr/"n9" does not exist/,
		'an unknown server');
	assert_sql_fails($coordinator, "SELECT topk_federate('s', '{topk_window}')",
		qr/not use postgres_fdw/,
		'another wrapper');
	assert_sql_fails($nodes[0],
		"SELECT * FROM topk_internal.export WHERE stream = 's' AND request = '1AA=='",
		qr/truncated|malformed|invalid/, 'a truncated request');
	is(run_sql($coordinator, 'SELECT count(*) FROM topk_internal.progress'), 0,
		'the failed calls leave no state');
};

subtest 'an item outside every top k ranks first overall' => sub {
	recreate_streams('k => 3');
	send_events("SELECT n, " . format_time('01 12:00') . ", item, weight, NULL::text
		FROM generate_series(0, 2) n, LATERAL (
			SELECT format('local%s_%s', n, i), 100 FROM generate_series(1, 3) i
			UNION ALL SELECT 'everywhere', 99) t (item, weight)");
	run_sql($coordinator, "SELECT topk_federate('s', $all_servers)");
	refresh_all(format_time('01 12:01'));
	is(run_sql($coordinator,
		"SELECT item, count, is_exact, is_rank_certain, total FROM topk('s', '5m', 1)"),
		'everywhere|297|t|t|1197', 'the item is first, and exact');

	# Each node has more items above it than it sends.
	send_events("SELECT n, " . format_time('01 12:01:30') . ", item, weight, NULL::text
		FROM generate_series(0, 2) n, LATERAL (
			SELECT format('many%s_%s', n, i), 1000 FROM generate_series(1, 3000) i
			UNION ALL SELECT 'hidden', 999) t (item, weight)");
	refresh_all(format_time('01 12:02'));
	is(run_sql($coordinator, "SELECT bool_or(is_rank_certain) FROM topk('s', '5m')"),
		'f', 'no rank is certain while an unreported item may rank first');
	is(run_sql($coordinator,
		"SELECT 2997 BETWEEN min_count AND max_count FROM topk_estimate('s', 'hidden', '5m')"),
		't', 'the count of the unreported item is within its bounds');
	assert_windows_match($coordinator, 's', 'all other counts are within their bounds');
};

subtest 'nodes that refresh at different times are summed over one range' => sub {
	recreate_streams("k => 5, dimensions => '{value}', windows => '{30s,5m,1h,1d,all}',
		keep_minutes => '1h', keep_hours => '1d', keep_days => '2d', close_after => '1min'");
	run_sql($coordinator, "SELECT topk_federate('s', $all_servers)");
	is(get_stream_status('as_of IS NULL'), 't', 'as_of is NULL until the nodes refresh');

	# Each step has the slowest node, its time, the lead of the others, and the coordinator's as_of
	# if the others have already expired the second buckets of that time.
	my $seed = 0;
	for (
		[ 0, '01 22:59:58', '1s' ],
		[ 1, '01 23:00:03', '59s' ],
		[ 2, '01 23:59:58', '4s' ],
		[ 2, '01 23:59:59', '5s' ],
		[ 0, '02 00:00:06', '0s' ],
		[ 1, '02 00:20:30', '20min', '02 00:19:59.999999' ],
		[ 2, '02 23:40:00', '1h', '02 23:39:59.999999' ],
		[ 0, '05 10:00:00', '2s' ],
		[ 1, '06 00:00:01', '2s' ])
	{
		my ($slowest, $time, $ahead, $as_of) = @$_;
		my @times = (format_time($time) . " + '$ahead'") x 3;

		$times[$slowest] = format_time($time);
		send_traffic(1800, $times[ $slowest - 1 ], '(ARRAY[20, 4000, 400000])[1 + i % 3]', 3000,
			++$seed / 100);
		refresh_all(@times);
		is(get_stream_status('as_of'), '2024-03-' . ($as_of // $time) . '+00',
			"as_of follows the slowest node to $time");
		assert_windows_match($coordinator, 's', 'the windows match', 'false');
	}
	assert_oracle_passes($coordinator, qq{
		SELECT oracle.summarize_results(r) FROM (SELECT oracle.compare_history('s', p, '-infinity', v)
		FROM unnest('{minute,hour,day}'::text[]) p, unnest('{NULL,v1}'::text[]) v) _ (r);
		SELECT oracle.summarize_results(r) FROM (SELECT oracle.compare_range('s', t - d, t, v)
		FROM (SELECT ${\format_time('06 00:00')}) _ (t), unnest('{7s,50min,30h}'::interval[]) d,
			unnest('{NULL,v0}'::text[]) v) _ (r)}, 'history and ranges match');
	is(run_sql($coordinator, "SELECT count(DISTINCT period) FROM topk_history"), 3,
		'history has every period');
	is(get_stream_status('events'), sum(map { run_sql($_, 'SELECT events FROM topk_streams') } @nodes),
		'events is the sum over the nodes');
};

subtest 'a small lag does not lengthen the windows' => sub {
	recreate_streams("k => 5");
	run_sql($coordinator, "SELECT topk_federate('s', $all_servers)");
	send_traffic(2000, format_time('01 12:06:03'), 400, 100);
	refresh_all(format_time('01 12:05:50'));
	refresh_all(format_time('01 12:05:58'), format_time('01 12:06:03'), format_time('01 12:06:03'));
	is(get_stream_status('as_of'), '2024-03-01 12:05:58+00', 'as_of is that of the slowest node');
	assert_windows_match($coordinator, 's', 'no window is too long');

	send_events("SELECT i % 3, " . format_time('01 12:06:10') . ", 'rising', 1, NULL::text
		FROM generate_series(1, 3000) i");
	refresh_all(format_time('01 12:06:20'));
	is(run_sql($coordinator, "SELECT item, count FROM topk_trending('s', '5m', '1h', 1)"),
		'rising|3000', 'trending');
	is(run_sql($coordinator, "SELECT sum(count) FROM topk_series('s', " . format_time('01 12:00') . ', '
		  . format_time('01 12:07') . ", '1min', items => '{rising}')"), 3000, 'series');
};

subtest 'a reply does not grow with traffic' => sub {
	my @sizes;

	recreate_streams("k => 10");
	run_sql($coordinator, "SELECT topk_federate('s', '{n0}')");
	for my $step (1, 2)
	{
		my $events = $step == 1 ? 5_000 : 100_000;

		run_sql($nodes[0],
			"INSERT INTO hits SELECT ${\format_time('01 12:00')} + '${step}s', md5(i::text), 1
			FROM generate_series(1, $events) i");
		refresh_all(format_time('01 12:00') . " + '${step}s'");
		push @sizes, run_sql($coordinator, 'SELECT bytes_received FROM topk_nodes');
	}
	cmp_ok($sizes[1] - $sizes[0], '<', 1.2 * $sizes[0], '20 times the events and items');
};

subtest 'a long history is paginated' => sub {
	recreate_streams("k => 100");
	send_events("SELECT 0, ${\format_time('01 00:00')} + i % 200 * interval '1min',
		repeat(md5((i % 9973)::text), 4), 1, NULL::text FROM generate_series(1, 30000) i");
	run_sql($_, "SELECT topk_refresh('s', ${\format_time('01 04:00')})") for @nodes;
	run_sql($coordinator, "SELECT topk_federate('s', $all_servers)");
	cmp_ok(run_sql($coordinator, "SELECT max(bytes_received) FROM topk_nodes"), '>', 4e6,
		'the reply exceeds one page');
	is(run_sql($coordinator,
		"SELECT count(*), sum(total) FROM topk_history WHERE period = 'minute' AND rank = 1"),
		'200|30000', 'no minute is lost');
	assert_windows_match($coordinator, 's', 'the windows match');
};

subtest 'changes on a node are synchronized' => sub {
	my $now = format_time('02 12:00');

	recreate_streams("k => 5, dimensions => '{value}'");
	run_sql($coordinator, "SELECT topk_federate('s', $all_servers)");
	send_traffic(3000, $now, 2 * 86400, 50);
	refresh_all($now);

	my $rename = "SET item = 'renamed' WHERE ts < ${\format_time('01 06:00')}";
	run_sql($_,
		"UPDATE hits $rename; SELECT topk_reconcile('s', '-infinity', ${\format_time('01 06:00')})")
	  for @nodes;
	run_sql($coordinator, "UPDATE oracle.truth $rename; SELECT topk_refresh('s')");
	is(run_sql($coordinator, "SELECT item FROM topk('s', 'all', 1)"), 'renamed',
		'a reconciliation is synchronized');
	assert_windows_match($coordinator, 's', 'the reconciled windows match');

	my $range = "ts >= ${\format_time('01 07:00')} AND ts < ${\format_time('01 09:00')}";
	run_sql($_, "DELETE FROM hits WHERE $range;
		SELECT topk_reconcile('s', ${\format_time('01 07:00')}, ${\format_time('01 09:00')}, true)") for @nodes;
	run_sql($coordinator, "DELETE FROM oracle.truth WHERE $range; SELECT topk_refresh('s')");
	assert_oracle_passes($coordinator,
		"SELECT oracle.check_windows('s'); SELECT oracle.check_history('s', 'hour')",
		'a reconciliation that empties hours is synchronized');

	run_sql($nodes[1], "SELECT topk_drop('s')");
	create_stream_on($nodes[1], "k => 5, dimensions => '{value}'");
	refresh_all($now);
	assert_windows_match($coordinator, 's', 'a recreated stream counts once');

	run_sql($nodes[2], 'ALTER TABLE hits DISABLE TRIGGER ALL');
	run_sql($coordinator, "SELECT topk_refresh('s')");
	like(get_stream_status('state, last_error'), qr/^failing\|node "n2": a trigger/,
		'a node with a disabled trigger is reported');
	run_sql($nodes[2], "SELECT topk_alter('s')");

	run_sql($nodes[0], "SELECT topk_alter('s', filter => 'weight < 9')");
	refresh_all("$now + '1s'");
	like(get_stream_status('state, as_of, last_error'),
		qr/^failing\|2024-03-02 12:00:00\+00\|filter is .*"n0"/,
		'altering only one node stops synchronization');
	run_sql($_, "SELECT topk_alter('s', filter => 'weight < 9')") for @nodes[ 1, 2 ];
	refresh_all("$now + '2s'");
	is(get_stream_status('state, as_of, filter'), 'paused|2024-03-02 12:00:02+00|(weight < 9)',
		'synchronization resumes when all nodes are altered');

	run_sql($coordinator, "SELECT topk_alter('s', k => 7, windows => '{2h,all}')");
	is(run_sql($coordinator, "SELECT count(*), max(as_of) FROM topk('s', '2h')"),
		'7|2024-03-02 12:00:02+00', 'the coordinator has a k and windows of its own');
	assert_windows_match($coordinator, 's', 'the altered windows match');
};

subtest 'a node is retired with its history' => sub {
	my $later = format_time('03 00:30');
	my $total_before = run_sql($coordinator, "SELECT total FROM topk('s', 'all', 1)");

	assert_sql_fails($coordinator, "SELECT topk_retire('s', 'n9')", qr/Its nodes are n0, n1 and n2/,
		'an unknown node is rejected');
	run_sql($coordinator, "SELECT topk_retire('s', 'n2')");
	for my $time (format_time('02 12:00:30'), format_time('02 13:10'), $later)
	{
		run_sql($_, "SELECT topk_refresh('s', $time)") for @nodes[ 0, 1 ];
		run_sql($coordinator, "SELECT topk_refresh('s')");
		is(get_stream_status("as_of = $time"), 't', "as_of advances to $time");
		assert_windows_match($coordinator, 's', "the windows match at $time");
	}
	assert_oracle_passes($coordinator,
		"SELECT oracle.check_history('s', p) FROM unnest('{hour,day}'::text[]) p",
		'the last hour and day of the retired node are complete');

	run_sql($nodes[2], "SELECT topk_refresh('s', $later)");
	run_sql($coordinator, "SELECT topk_federate('s', '{n2}')");
	is(run_sql($coordinator, "SELECT total FROM topk('s', 'all', 1)"), $total_before,
		'added again, it counts once');
	is(run_sql($coordinator, "SELECT string_agg(state, ',') FROM topk_nodes"), 'live,live,live',
		'the node is listed once');

	run_sql($coordinator, "SELECT topk_retire('s', 'n2', keep_history => false);
		TRUNCATE oracle.truth; INSERT INTO oracle.truth TABLE n0 UNION ALL TABLE n1");
	assert_windows_match($coordinator, 's', 'keep_history => false removes the events of the node');
};

subtest 'a coordinator can be dumped, and be a node of another' => sub {
	my $parent = start_node('top');
	my $ranking = "SELECT * FROM topk_rankings_by_slice ORDER BY value, window_name, rank";
	my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

	add_server($parent, $coordinator);
	run_sql($parent, "SELECT topk_federate('s', '{coordinator}')");
	run_or_die('pg_dump', '-f', $dump, $coordinator->connstr('postgres'));
	run_sql($parent, 'CREATE DATABASE restored');
	run_or_die('psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, $parent->connstr('restored'));

	send_events("SELECT i % 2, ${\format_time('03 00:31')}, 'new', 1, 'v0' FROM generate_series(1, 900) i");
	refresh_all(format_time('03 00:32'));
	run_sql($parent, "SELECT topk_refresh('s')");
	$parent->safe_psql('restored', "SELECT topk_refresh('s')");
	like(run_sql($coordinator, $ranking), qr/\|new\|900\|/, 'the coordinator has the new events');
	is($parent->safe_psql('restored', $ranking), run_sql($coordinator, $ranking),
		'the restored copy has the same ranking');
	is(run_sql($parent, $ranking), run_sql($coordinator, $ranking),
		'the parent coordinator has the same ranking');
	$parent->stop;
};

subtest 'topk_forget() on the coordinator' => sub {
	my $stored = "SELECT count(*) FROM topk_internal.bucket WHERE position('secret' IN summary) > 0";
	my $secrets = "SELECT i % 2, ${\format_time('03 00:32')}, 'secret', 5, 'v' || i % 3
		FROM generate_series(1, 900) i";

	send_events($secrets);
	refresh_all(format_time('03 00:33'));
	cmp_ok(run_sql($coordinator, $stored), '>', 0, 'the buckets contain the item');
	run_sql($coordinator, "SELECT topk_forget('s', 'secret'), topk_forget('s', 'value', 'v2')");
	is(run_sql($coordinator, $stored), 0, 'the item is erased, also from the replicas');
	send_events($secrets);
	refresh_all(format_time('03 00:34'));
	is(run_sql($coordinator, $stored), 0, 'new events do not restore the item');
	is(run_sql($coordinator, "SELECT count(*) FROM topk_rankings_by_slice WHERE value = 'v2'"), 0,
		'new events do not restore the slice');
	is(run_sql($coordinator, "SELECT total FROM topk('s', 'all', 1)"),
		run_sql($coordinator, 'SELECT sum(weight) FROM oracle.truth'), 'the total keeps its weight');

	run_sql($coordinator, "SELECT topk_drop('s')");
	is(run_sql($coordinator, "SELECT (SELECT count(*) FROM topk_internal.bucket) +
		(SELECT count(*) FROM topk_internal.progress) + (SELECT count(*) FROM topk_internal.node) +
		(SELECT count(*) FROM pg_class WHERE relname ~ '^node_[0-9]')"), 0, 'a drop leaves nothing');
};

done_testing();
