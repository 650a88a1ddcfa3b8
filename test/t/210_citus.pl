# Aggregates and streams on Citus: a coordinator, two workers and one that joins and leaves.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Cluster;
use Test::More;
use TopkCluster qw(run_sql assert_sql_fails install_oracle assert_windows_match);
use TopkManual qw(get_example);
use TopkTest qw(start_node wait_until run_or_die);

chomp(my $share_directory = run_or_die('pg_config', '--sharedir'));
plan skip_all => 'this PostgreSQL does not have Citus' unless -e "$share_directory/extension/citus.control";

my ($coordinator, @workers) = map {
	start_node($_, conf => q{
		shared_preload_libraries = 'citus'
		citus.enable_statistics_collection = off
		citus.shard_count = 6
		wal_level = logical
		max_wal_senders = 10
		max_connections = 50
		max_prepared_transactions = 50
	})
} qw(coordinator w0 w1 w2);
my $columns = '(ts timestamptz, item text, weight bigint, value text)';
my $options = "weight => 'weight', dimensions => '{value}', k => 10, refresh_every => '200ms'";
my $sequential = 'SET LOCAL citus.multi_shard_modify_mode = sequential';
my $last_seed = 0;
my @stopped_pids;

END { kill 'CONT', @stopped_pids }

sub format_address { return "'${\$_[0]->host}', ${\$_[0]->port}" }
sub get_node_name { return $_[0]->host . ':' . $_[0]->port }
sub build_status_query { return "SELECT $_[0] FROM topk_streams WHERE stream = 's'" }

sub refresh_and_get_total
{
	my ($stream) = @_;

	return 0 + run_sql($coordinator,
		"SELECT topk_refresh('$stream'); SELECT total FROM topk('$stream', 'all', 1)");
}

sub query_all_nodes
{
	my ($query) = @_;

	return join ',', map { run_sql($_, $query) } $coordinator, @workers[ 0, 1 ];
}

# Returns a query for COUNT skewed events, which depend only on SEED. Each call has its own default
# seed. A hash replaces random(), which Citus may evaluate on a worker that setseed() does not reach.
sub build_events_query
{
	my ($count, $seed) = @_;

	$seed //= ++$last_seed;
	return "SELECT now(), 'i' || floor(power(2000, (hashint4extended(i, $seed) & 1048575) / 1048576.0::float8)),
			1 + i % 3, 'v' || i % 2
		FROM generate_series(1, $count) i";
}

sub wait_for_sync
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	run_sql($coordinator, 'TRUNCATE oracle.truth; INSERT INTO oracle.truth SELECT * FROM hits');
	wait_until($coordinator,
		build_status_query("state, as_of > '${\run_sql($coordinator, 'SELECT now()')}'"), 'live|t',
		$name);
	assert_windows_match($coordinator, 's', 'every event is counted once', 'false');
	return;
}

# Citus would reach its own server over TCP, and these listen only on sockets.
run_sql($_, "ALTER SYSTEM SET citus.local_hostname = '${\$_->host}'; SELECT pg_reload_conf();
	CREATE EXTENSION citus") for $coordinator, @workers;
note 'Citus ' . run_sql($coordinator, "SELECT extversion FROM pg_extension WHERE extname = 'citus'");
install_oracle($coordinator);
run_sql($coordinator, 'SELECT citus_set_coordinator_host(' . format_address($coordinator) . ')');
run_sql($coordinator, 'SELECT citus_add_node(' . format_address($_) . ')') for @workers[ 0, 1 ];
run_sql($coordinator, "CREATE ROLE ann LOGIN; CREATE ROLE bob; GRANT CREATE ON SCHEMA public TO ann;
	CREATE TABLE hits $columns; ALTER TABLE hits REPLICA IDENTITY FULL, OWNER TO ann;
	SELECT create_distributed_table('hits', 'item'); INSERT INTO hits ${\build_events_query(5000)}");

subtest 'every aggregate runs on the shards' => sub {
	my %items = (
		text => 'item', bigint => 'length(item)::bigint', uuid => 'md5(item)::uuid',
		inet => "'10.0.0.0'::inet + length(item)");

	for my $type (sort keys %items)
	{
		my @calls = (
			(map { "topk_from($items{$type}$_)" } '', ', 10', ', 10, weight'),
			(map { "cms_agg($items{$type}$_)" } '', ', weight', ', 0.01, 0.1', ', 0.01, 0.1, weight',
				', 0.01, 0.1, weight, true'));
		my $query = 'SELECT ' . join(', ', @calls) . ' FROM hits';
		my ($task) = run_sql($coordinator, "EXPLAIN (VERBOSE) $query") =~ /Query: (.*)/;

		is(scalar(() = $task =~ /worker_partial_agg/g), scalar @calls, "over $type");
		run_sql($coordinator, $query);
	}
	run_sql($coordinator, "CREATE TABLE stored (item text, s topk_summary, c cms);
		SELECT create_distributed_table('stored', 'item');
		INSERT INTO stored SELECT item, topk_from(value), cms_agg(value) FROM hits GROUP BY item");
	like(run_sql($coordinator, 'EXPLAIN (VERBOSE) SELECT topk_merge(s), cms_merge(c) FROM stored'),
		qr/Query: .*worker_partial_agg.*worker_partial_agg/, 'the merge aggregates run on the shards');
	is(run_sql($coordinator,
		"SELECT (topk_estimate(topk_merge(s), 'v0')).count, cms_estimate(cms_merge(c), 'v0')
		FROM stored"), '2500|2500', 'the merged counts are correct');
	is(run_sql($coordinator,
		"SELECT item, count FROM topk_items((SELECT topk_from(item, 5, weight) FROM hits))"),
		run_sql($coordinator,
			'SELECT item, sum(weight) FROM hits GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5'),
		'a ranking equals GROUP BY');
};

subtest 'a stream on a distributed table' => sub {
	my $create = "SELECT topk_create('s', 'hits', 'item', 'ts', $options)";

	run_sql($coordinator, "BEGIN; $create; ROLLBACK");
	is(query_all_nodes('SELECT count(*) FROM topk_streams'), '0,0,0',
		'a rollback leaves nothing on any node');
	run_sql($coordinator, "SET ROLE ann; $create");
	is(query_all_nodes("SELECT count(*) FROM topk_streams WHERE stream = 's/local'"), '1,1,1',
		'each node has a node-local stream');
	wait_for_sync('existing rows are backfilled');

	run_sql($coordinator,
		"COPY hits FROM STDIN;\n" . run_sql($coordinator,
		"COPY (${\build_events_query(5000)}) TO STDOUT") . "\n\\.\n");
	run_sql($coordinator, "BEGIN; INSERT INTO hits ${\build_events_query(500)}; ROLLBACK");
	run_sql($workers[0], "INSERT INTO hits ${\build_events_query(500)}");
	wait_for_sync('a multi-shard COPY, a rollback, and a write through a worker');
};

subtest 'a node joins, and shards move under writes' => sub {
	my $script = PostgreSQL::Test::Utils::tempdir() . '/insert.sql';
	my $first_shard = "(SELECT min(shardid) FROM pg_dist_shard_placement JOIN pg_dist_shard USING (shardid)
		WHERE logicalrelid = 'hits'::regclass AND nodeport = %d)";

	run_sql($coordinator, "SELECT topk_create('once', 'hits', 'item', 'ts', event_id => '(item, ts)')");
	TopkTest::write_file($script,
		"\\set seed random(1000, 1000000000)\nINSERT INTO hits ${\build_events_query(10, ':seed')}");
	my $before = run_sql($coordinator, 'SELECT count(*) FROM hits');
	my $writer = IPC::Run::start([ 'pgbench', '-n', '-T', 300, '-R', 100, '--random-seed=1', '-f', $script,
		$coordinator->connstr('postgres') ], '>&', \my $output);

	wait_until($coordinator, "SELECT count(*) > $before FROM hits", 't', 'a writer runs');
	run_sql($coordinator, 'SELECT citus_add_node(' . format_address($workers[2]) . ')');
	for ([ $workers[0], 'force_logical' ], [ $workers[1], 'block_writes' ])
	{
		run_sql($coordinator, sprintf("SELECT citus_move_shard_placement($first_shard, %s, %s, '%s')",
			$_->[0]->port, format_address($_->[0]), format_address($workers[2]), $_->[1]));
	}
	run_sql($coordinator, 'SET citus.metadata_sync_mode = nontransactional;
		SELECT citus_activate_node(' . format_address($workers[0]) . ')');
	wait_until($coordinator,
		"SELECT min(events) > 0 FROM topk_nodes WHERE node = '${\get_node_name($workers[2])}'",
		't', 'the new node counts');
	$writer->kill_kill;
	wait_until($coordinator,
		"SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE '%pgbench%'",
		0, 'the writer ends');
	wait_for_sync('the coordinator counts the rows of moved shards');

	run_sql($coordinator, 'INSERT INTO hits SELECT * FROM hits');
	is(refresh_and_get_total('once'),
		run_sql($coordinator, 'SELECT count(*) FROM (SELECT DISTINCT item, ts FROM hits) ids'),
		'ids have moved with their shards');
	run_sql($coordinator, "SELECT topk_drop('once')");
};

subtest 'a node stops' => sub {
	$workers[1]->stop;
	wait_until($coordinator,
		build_status_query("state, strpos(last_error, '${\get_node_name($workers[1])}') > 0"),
		'failing|t', 'topk_streams names the node');
	is(run_sql($coordinator, "SELECT count(*) FROM topk('s', 'all')"), 10, 'reads still succeed');
	assert_sql_fails($coordinator, "SELECT topk_retire('s', '${\get_node_name($workers[1])}')",
		qr/still part of/,
		'a node cannot be retired while it may receive rows');
	$workers[1]->start;
	wait_for_sync('synchronization resumes automatically');
};

subtest 'a node hangs' => sub {
	@stopped_pids = run_sql($workers[0], "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)");
	kill 'STOP', @stopped_pids;
	wait_until($coordinator, "SELECT node, last_error ~ 'failed to connect' FROM topk_nodes WHERE state = 'failing'",
		get_node_name($workers[0]) . '|t', 'only the hung node is reported');
	kill 'CONT', splice @stopped_pids;
	wait_for_sync('synchronization resumes automatically');
};

subtest 'a node leaves, and returns' => sub {
	my $states = "SELECT string_agg(state, ',') FROM topk_nodes WHERE node = '${\get_node_name($workers[2])}'";

	run_sql($coordinator,
		'SELECT citus_drain_node(' . format_address($workers[2]) . ", 'block_writes')");
	run_sql($coordinator, 'SELECT citus_remove_node(' . format_address($workers[2]) . ')');
	wait_until($coordinator, $states, 'retired', 'a removed node is retired automatically');
	$workers[2]->stop;
	$workers[2]->backup_fs_cold('image');
	run_sql($coordinator, "INSERT INTO hits ${\build_events_query(500)}");
	wait_for_sync('the history of the removed node is kept');

	$workers[2]->start;
	run_sql($coordinator, 'SELECT citus_add_node(' . format_address($workers[2]) . ')');
	wait_until($coordinator, $states, 'live', 'a node that is added again is listed once');
	wait_for_sync('the history of the re-added node counts once');
};

subtest 'a clone joins, and dies' => sub {
	my $clone = PostgreSQL::Test::Cluster->new('clone');

	$clone->init_from_backup($workers[2], 'image');
	chmod 0600, $clone->data_dir . '/server.key';
	$clone->start;
	run_sql($coordinator, 'SELECT citus_add_node(' . format_address($clone) . ')');
	wait_until($coordinator, build_status_query("state, last_error ~ 'or a copy of it'"), 'failing|t',
		'the copied history is rejected');
	run_sql($clone, "SELECT topk_drop('s/local')");
	run_sql($coordinator, "SELECT topk_alter('s')");
	wait_for_sync('the clone is accepted with a new node-local stream');

	$clone->stop('immediate');
	run_sql($coordinator,
		'SELECT citus_disable_node(' . format_address($clone) . ', synchronous => true)');
	run_sql($coordinator, 'SELECT citus_remove_node(' . format_address($clone) . ')');
	wait_until($coordinator, build_status_query('state'), 'failing',
		'the stream fails when a dead node is removed');
	run_sql($coordinator, "SELECT topk_retire('s', '${\get_node_name($clone)}')");
	wait_for_sync('synchronization resumes after topk_retire()');
};

subtest 'a shard is split' => sub {
	run_sql($coordinator,
		"SELECT isolate_tenant_to_new_shard('hits', 'i1'::text, 'CASCADE', 'block_writes');
		INSERT INTO hits ${\build_events_query(500)}");
	wait_for_sync('the new shards are counted');
};

subtest 'the coordinator holds a shard' => sub {
	run_sql($coordinator,
		"SELECT citus_set_node_property(${\format_address($coordinator)}, 'shouldhaveshards', true)");
	run_sql($coordinator,
		"SELECT citus_move_shard_placement(shardid, nodename, nodeport, ${\format_address($coordinator)},
		'block_writes') FROM citus_shards WHERE table_name = 'hits'::regclass ORDER BY shardid LIMIT 1");
	run_sql($coordinator, "INSERT INTO hits ${\build_events_query(2000)}");
	wait_for_sync('the shard on the coordinator is counted');
	cmp_ok(run_sql($coordinator, "SELECT events FROM topk_nodes WHERE node = 'coordinator'"), '>', 0,
		'topk_nodes has events for the coordinator');
};

subtest 'changes propagate to the nodes' => sub {
	my $stored = "SELECT count(*) FROM topk_internal.bucket WHERE position('secret' IN summary) > 0";
	my $secrets = "INSERT INTO hits SELECT now(), 'secret', 100, 'v0' FROM generate_series(1, 900)";

	run_sql($coordinator, "SET ROLE ann; SELECT topk_alter('s', k => 20, filter => 'weight > 0')");
	is(query_all_nodes("SELECT k, filter FROM topk_streams WHERE stream = 's/local'"),
		join(',', ('20|(weight > 0)') x 3), 'topk_alter()');
	run_sql($coordinator,
		"ALTER TABLE hits RENAME value TO label; INSERT INTO hits ${\build_events_query(500)}");
	wait_for_sync('a renamed column');
	assert_sql_fails($workers[0], "SELECT topk_alter('s/local', k => 5)", qr/on the coordinator/,
		'a node-local stream cannot be altered directly');

	run_sql($coordinator, "SET citus.enable_unsafe_triggers = on;
		SELECT alter_distributed_table('hits', shard_count => 4, cascade_to_colocated => false)");
	run_sql($coordinator, "INSERT INTO hits ${\build_events_query(500)}");
	wait_for_sync('a new number of shards');

	assert_sql_fails($coordinator, "SET ROLE bob; SELECT topk('s', 'all')", qr/permission denied/,
		'a role without a grant cannot read');
	is(run_sql($coordinator,
		"SELECT topk_grant('s', 'bob'); SET ROLE bob; SELECT count(*) FROM topk('s', 'all')"),
		"\n20", 'topk_grant()');

	run_sql($coordinator, $secrets);
	wait_until($coordinator, "SELECT item FROM topk('s', 'all', 1)", 'secret', 'the item ranks first');
	isnt(query_all_nodes($stored), '0,0,0', 'the buckets contain the item');
	run_sql($coordinator, "SET ROLE ann; SELECT topk_forget('s', 'secret')");
	run_sql($coordinator, $secrets);
	is(refresh_and_get_total('s'), run_sql($coordinator, 'SELECT sum(weight) FROM hits'),
		'topk_refresh() refreshes all nodes');
	is(query_all_nodes($stored), '0,0,0', 'topk_forget()');

	run_sql($coordinator, "BEGIN; SELECT topk_drop('s'); ROLLBACK");
	is(refresh_and_get_total('s'), run_sql($coordinator, 'SELECT sum(weight) FROM hits'),
		'a drop that is rolled back');
	run_sql($coordinator,
		"CALL citus_cleanup_orphaned_resources(); SET ROLE ann; SELECT topk_drop('s')");
	is(query_all_nodes("SELECT (SELECT count(*) FROM topk_internal.progress) +
		(SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'topk%')"), '0,0,0', 'topk_drop()');
};

subtest 'a table with a stream is distributed' => sub {
	run_sql($coordinator,
		"SET ROLE ann; CREATE TABLE late $columns; SELECT topk_create('late', 'late', 'item', 'ts');
		INSERT INTO late ${\build_events_query(1000)}; SELECT topk_grant('late', 'bob'), topk_forget('late', 'i1');
		DELETE FROM late WHERE value = 'v0'");
	run_sql($coordinator,
		"SET citus.enable_unsafe_triggers = on; SELECT create_distributed_table('late', 'item')");
	like(run_sql($coordinator, "SELECT state, advice FROM topk_streams WHERE stream = 'late'"),
		qr/^capture missing\|.*topk_alter/, 'topk_streams gives advice');
	run_sql($coordinator, "SELECT topk_alter('late')");
	is(refresh_and_get_total('late'), 1000, 'its rows are not counted again, and its history stays');
	run_sql($coordinator, "INSERT INTO late ${\build_events_query(300)}");
	is(refresh_and_get_total('late'), 1300, 'new rows count');
	is(run_sql($coordinator,
		"SET ROLE bob; SELECT count(*) > 0, bool_or(item = 'i1') FROM topk('late', 'all')"),
		't|f', 'grants and tombstones stay');

	run_sql($coordinator,
		"CREATE TABLE prompt $columns; SELECT topk_create('prompt', 'prompt', 'item', 'ts');
		INSERT INTO prompt ${\build_events_query(1000)};
		SELECT topk_refresh('prompt')");
	assert_sql_fails($coordinator, "SELECT $_", qr/would lose its source/, $_)
	  for "citus_add_local_table_to_metadata('prompt')",
	  "create_distributed_table_concurrently('prompt', 'item')";

	my $distribute = "BEGIN; $sequential; DROP TRIGGER topk_prompt_capture ON prompt;
		SELECT create_distributed_table('prompt', 'item'); SELECT topk_alter('prompt');
		INSERT INTO prompt ${\build_events_query(300)}; COMMIT";
	run_sql($coordinator, $distribute);
	is(refresh_and_get_total('prompt'), 1300, 'the same in one transaction');

	run_sql($coordinator, "SELECT undistribute_table('prompt')");
	assert_sql_fails($coordinator,
		"SET citus.enable_unsafe_triggers = on; SELECT create_distributed_table('prompt', 'item')",
		qr/trigger "topk_prompt_capture" depends/, 'no row is copied through a trigger that counts');
	run_sql($coordinator, $distribute);
	is(refresh_and_get_total('prompt'), 1600, 'without it, the table is distributed again');

	run_sql($coordinator, "SELECT topk_drop('prompt'); DROP TABLE late");
	is(refresh_and_get_total('late') . run_sql($coordinator,
		"SELECT last_error FROM topk_streams WHERE stream = 'late'"),
		1300, 'the history outlives the table');
	run_sql($coordinator, "SET ROLE ann; SELECT topk_drop('late')");
	is(query_all_nodes('SELECT count(*) FROM topk_streams'), '0,0,0',
		'topk_drop() removes the history on all nodes');
};

subtest 'a stream is created among other work' => sub {
	my $table = "CREATE TABLE fresh $columns; SELECT create_distributed_table('fresh', 'item')";
	my $insert = "INSERT INTO fresh ${\build_events_query(200)}";
	my $create = "SELECT topk_create('fresh', 'fresh', 'item', 'ts')";

	assert_sql_fails($coordinator, "BEGIN; $table; $insert; $create",
		qr/several connections.*sequential/s,
		'rows that topk_create() cannot see raise an error');
	run_sql($coordinator, "BEGIN; $sequential; $table; $insert; $create; COMMIT");
	is(refresh_and_get_total('fresh'), 200, 'in sequential mode, earlier rows are counted');
	run_sql($coordinator, "SELECT topk_drop('fresh'); BEGIN; $create; $insert; COMMIT");
	is(refresh_and_get_total('fresh'), 400, 'later rows of the transaction are counted');

	run_sql($coordinator, "ALTER TABLE fresh OWNER TO ann; ALTER TABLE fresh ENABLE ROW LEVEL SECURITY;
		ALTER TABLE fresh FORCE ROW LEVEL SECURITY; $insert");
	is(refresh_and_get_total('fresh'), 600, 'forced row security does not stop synchronization');
	run_sql($coordinator, "SELECT topk_drop('fresh'); DROP TABLE fresh");
};

subtest 'partitions' => sub {
	run_sql($coordinator, "CREATE TABLE parted $columns PARTITION BY LIST (value);
		CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN ('v0');
		SELECT create_distributed_table('parted', 'item');
		INSERT INTO parted SELECT now(), i, 1, 'v0' FROM generate_series(1, 100) i;
		SELECT topk_create('parted', 'parted', 'item', 'ts');
		CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN ('v1');
		INSERT INTO parted ${\build_events_query(200)}; UPDATE parted SET value = 'v1';
		SELECT topk_create('once', 'parted', 'item', 'ts', event_id => 'item')");
	is(refresh_and_get_total('parted'), 300,
		'old and new partitions are counted, and a moved row once');

	run_sql($coordinator,
		"SELECT citus_move_shard_placement(shardid, nodename, nodeport, ${\format_address($workers[2])},
		'block_writes') FROM citus_shards WHERE table_name = 'parted'::regclass AND
			nodeport <> ${\$workers[2]->port} LIMIT 1;
		SELECT citus_activate_node(${\format_address($workers[1])}); INSERT INTO parted ${\build_events_query(200)}");
	is(refresh_and_get_total('parted'), 500, 'partitions are counted after a shard move');
	is(refresh_and_get_total('once'),
		run_sql($coordinator, 'SELECT count(DISTINCT item) FROM parted'),
		'event ids move with their shard');
	run_sql($coordinator, "SELECT topk_drop('once')");

	run_sql($coordinator,
		"SELECT undistribute_table('parted'); INSERT INTO parted ${\build_events_query(200)}");
	is(refresh_and_get_total('parted'), 700, 'partitions are counted after undistribute_table()');
	run_sql($coordinator, "SELECT topk_drop('parted')");
	is(query_all_nodes('SELECT count(*) FROM topk_streams'), '0,0,0',
		'topk_drop() drops all node-local streams');
};

subtest 'configurations that would count an event twice' => sub {
	my $create = "SELECT topk_create('d', 'clicks', 'item', 'ts', event_id => '%s')";
	my $insert = "INSERT INTO clicks SELECT now(), 'i' || i % 7, i FROM generate_series(1, 100) i";

	run_sql($coordinator, "CREATE TABLE clicks (ts timestamptz, item text, id int);
		SELECT create_distributed_table('clicks', 'item')");
	assert_sql_fails($coordinator, sprintf($create, 'id'),
		qr/distributed by item, so two rows with one event_id/,
		'ids that may go to different nodes are refused');
	run_sql($coordinator, sprintf($create, '(item, id)') . "; $insert; $insert");
	is(refresh_and_get_total('d'), 100, 'ids that stay on one node count once');

	my $alter = "SET citus.enable_unsafe_triggers = on; SELECT alter_distributed_table('clicks', %s)";
	assert_sql_fails($coordinator, sprintf($alter, "distribution_column => 'ts'"),
		qr/distributed by ts, so two rows/,
		'a distribution column that would split ids is rejected');
	run_sql($coordinator,
		sprintf($alter, 'shard_count => 5, cascade_to_colocated => false') . "; $insert");
	is(refresh_and_get_total('d'), 100, 'ids follow their rows to new shards');

	run_sql($coordinator, "SELECT topk_drop('d'); DROP TABLE clicks;
		CREATE TABLE clicks (ts timestamptz, item text, id int);
		${\sprintf($create, '(item, id)')}; $insert; DROP TRIGGER topk_d_capture ON clicks;
		SELECT create_distributed_table('clicks', 'item'); SELECT topk_alter('d'); $insert");
	is(refresh_and_get_total('d'), 100, 'ids survive the distribution of a local table');

	run_sql($coordinator, "CREATE TABLE small $columns; SELECT create_reference_table('small')");
	assert_sql_fails($coordinator, "SELECT topk_create('r', 'small', 'item', 'ts')",
		qr/rows are replicated/,
		'a reference table is refused');
};

subtest 'streams of one name in two schemas' => sub {
	for my $tenant (1, 2)
	{
		run_sql($coordinator, "CREATE SCHEMA t$tenant; CREATE TABLE t$tenant.hits $columns;
			SELECT create_distributed_table('t$tenant.hits', 'item')");
		run_sql($coordinator, "SELECT topk_create('n', 't$tenant.hits', 'item', 'ts', exact => true)");
		run_sql($coordinator, "INSERT INTO t$tenant.hits " . build_events_query(10 * $tenant));
	}
	is(refresh_and_get_total("t$_.n"), 10 * $_, "t$_.n counts its own table") for 1, 2;

	my $definition = run_sql($coordinator, "SELECT topk_get_definition('t1.n')");

	like($definition, qr/exact => true/, "the definition has the nodes' exact mode");
	run_sql($coordinator, $definition =~ s/\);$/, k => 7, or_replace => true);/r);
	is(query_all_nodes("SELECT k FROM topk_streams WHERE stream = 'n/local' AND stream_schema = 't1'"),
		'7,7,7', 'or_replace reaches every node');
	assert_sql_fails($coordinator, "SELECT topk_reset('t1.n')", qr/cannot be reset/, 'a reset is refused');
	run_sql($coordinator, "SELECT topk_drop('t$_.n')") for 1, 2;
};

subtest 'the examples of the manual' => sub {
	my $create_table = 'DROP TABLE hits; CREATE TABLE hits (ts timestamptz, url text, country text)';
	my $insert = "INSERT INTO hits SELECT now(), '/' || i, 'US' FROM generate_series(1, 100) i";

	run_sql($coordinator, "$create_table;" . get_example('docs/scaling.md', 'citus_stream') . $insert);
	is(refresh_and_get_total('pages'), 100, 'a stream on a distributed table counts its rows');
	run_sql($coordinator, "SELECT topk_drop('pages'); $create_table;
		SELECT topk_create('pages', 'hits', 'url', 'ts'); $insert;"
		  . get_example('docs/scaling.md', 'citus_distribute') . $insert);
	is(refresh_and_get_total('pages'), 200, 'distributing a table keeps the history of its stream');
};

done_testing();
