# What a released library wrote gives the same reads under the current version, and its streams keep
# working: after ALTER EXTENSION UPDATE, and after a restore of its dump.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TopkCluster qw(run_sql add_server);
use TopkRelease qw(get_released_versions get_install_path);
use TopkTest qw(wait_until run_or_die);

my $work_directory = PostgreSQL::Test::Utils::tempdir();
my $final_time     = q{'2024-03-10 12:04Z'};

# Starts a server with a released version. Its installation is a symbolic link, see replace_library.
sub start_released_node
{
	my ($name, $version) = @_;
	my $link = "$work_directory/$name-$version";

	symlink get_install_path($version), $link or die "$link: $!";

	my $node = PostgreSQL::Test::Cluster->new("$name-$version", install_path => $link);

	$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
	$node->append_conf('postgresql.conf',
		"timezone = 'UTC'\njit = off\nlog_statement = none\nmax_worker_processes = 24");
	$node->start;
	run_sql($node, slurp_file('test/upgrade/schema.sql'));
	return $node;
}

# Does what a package upgrade does: installs the current files, and restarts the server.
sub replace_library
{
	my ($node) = @_;
	my $link = $node->install_path;

	$node->stop;
	unlink $link or die "$link: $!";
	symlink get_install_path(), $link or die "$link: $!";
	return $node->start;
}

sub run_check
{
	my ($node, $database, $sql) = @_;
	return $node->safe_psql($database, slurp_file('test/upgrade/checks.sql') . $sql);
}

# Tests that a view of checks.sql has at least MIN_ROW_COUNT rows, and that all are correct.
sub assert_rows_correct
{
	my ($node, $database, $view, $min_row_count, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($row_count, $incorrect_rows) = split /\|/,
	  run_check($node, $database,
		"SELECT count(*), string_agg(v::text, ' ') FILTER (WHERE is_correct IS NOT TRUE) FROM $view v"),
	  2;

	return ok($row_count >= $min_row_count && $incorrect_rows eq '', "$name ($row_count cases)")
	  || diag("expected at least $min_row_count cases; incorrect: $incorrect_rows");
}

# The checks that follow each upgrade path. ADDED_COUNT events were inserted after the reads were
# recorded.
sub assert_upgraded
{
	my ($node, $database, $added_count) = @_;
	my $query = sub { $node->safe_psql($database, @_) };

	is(run_check($node, $database, 'SELECT * FROM changed_reads ORDER BY 2, 3, 1 LIMIT 20'),
		'', 'every read is the same');
	is($query->(q{SELECT backlog FROM topk_streams WHERE stream = 'pages'}),
		200 + $added_count, 'the backlog is complete');

	# The ids from 4051 are duplicates of events that the released version counted.
	$query->(
		qq{
		CALL write_events(6001, 6300, $final_time, '10 minutes');
		CALL write_events(4051, 4075, '2024-03-10 12:00Z', '5 minutes');
		INSERT INTO events SELECT * FROM generate_events(6301, 6400, $final_time, '1 minute');
		SELECT topk_ingest('sink', array_agg(url), array_agg(ts), array_agg(weight))
		FROM generate_events(6301, 6400, $final_time, '1 minute');
		CALL refresh_streams($final_time);
		SELECT topk_refresh('federated')});
	assert_rows_correct($node, $database, 'checked_windows', 80,
		'history, backlog, backfill, future, new and federated events count, and no forgotten ones');
	assert_rows_correct($node, $database, 'checked_days', 100, 'exact counts and the ledger');
	assert_rows_correct($node, $database, 'checked_merges', 50, 'stored values merge with new ones');
	is( $query->(q{SELECT events_duplicate FROM topk_streams WHERE stream = 'billing'}),
		$query->('SELECT count(*) - count(DISTINCT event_id) FROM events WHERE user_id <> 1'),
		'event ids are retained');
	wait_until(
		$node, q{
		SELECT ARRAY(SELECT (item, count) FROM topk('live', 'all') ORDER BY 1) =
			ARRAY(SELECT (url, count(*)) FROM events GROUP BY url ORDER BY 1)},
		't', 'the worker refreshes', $database);

	is( $query->(
			q{
		CREATE TEMP VIEW readable AS
		SELECT string_agg(DISTINCT name, ' ' ORDER BY name) FROM (
			SELECT stream FROM topk_rankings UNION ALL
			SELECT stream || ':' || value FROM topk_rankings_by_slice) names (name);
		GRANT SELECT ON readable TO PUBLIC;
		SET ROLE outsider; TABLE readable; SET ROLE tenant; TABLE readable;
		SET ROLE dashboard; TABLE readable}),
		"\npages:c1\nbilling billing:c0 billing:c1 billing:c2",
		'each role reads only what it was granted');

	$query->(
		qq{
		UPDATE events SET url = '/1', event_id = event_id + 100000 WHERE event_id BETWEEN 6001 AND 6020;
		UPDATE events SET url = '/2' WHERE event_id BETWEEN 6021 AND 6040;
		CALL refresh_streams($final_time)});
	is( $query->(q{SELECT count FROM topk('pages', 'all') WHERE item = '/2'}),
		$query->(q{SELECT count(*) FROM events WHERE url = '/2'}),
		'updates apply');

	# The sink got these rows through its own table.
	$query->(
		qq{
		UPDATE events SET event_id = event_id - 100000 WHERE event_id > 100000;
		UPDATE events SET url = original.url FROM generate_events(6001, 6300, $final_time, '10 minutes') original
		WHERE events.event_id = original.event_id AND original.event_id <= 6040});

	# These commands read the definitions back from the triggers that the released version created.
	$query->(
		qq{
		BEGIN;
		ALTER TABLE events RENAME url TO path;
		SELECT topk_alter('pages', filter => 'weight IS NOT NULL', k => 50);
		ALTER TABLE events RENAME path TO url;
		COMMIT;
		CALL write_events(6401, 6500, $final_time, '1 minute');
		CALL refresh_streams($final_time);
		SELECT count(*) FROM topk_reconcile('billing', '2024-03-08 00:00Z', '2024-03-08 06:00Z')});
	assert_rows_correct($node, $database, 'checked_windows', 80, 'streams can be altered');
	return;
}

sub assert_streams_drop
{
	my ($node, $database) = @_;

	return is(
		$node->safe_psql(
			$database, q{
			SELECT count(topk_drop(stream)) FROM topk_streams \gset
			SELECT count(*) FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
			WHERE pronamespace = 'topk_internal'::regnamespace AND tgname <> 'load_record'}),
		0,
		'dropping the streams leaves no trigger');
}

# Tests that the stream "exported" on COORDINATOR equals GROUP BY on NODE.
sub assert_coordinator_synchronizes
{
	my ($coordinator, $node, $name) = @_;

	run_sql($coordinator, q{SELECT topk_refresh('exported')});
	return is(run_sql($coordinator, q{SELECT item, count FROM topk('exported', 'all') ORDER BY 1}),
		run_sql($node, 'SELECT url, count(*) FROM events GROUP BY 1 ORDER BY 1'), $name);
}

sub test_release
{
	my ($version) = @_;

	# Each server is the coordinator of one stream on the other.
	my $node   = start_released_node('main',   $version);
	my $remote = start_released_node('remote', $version);

	add_server($node,   $remote, 'remote');
	add_server($remote, $node,   'main');
	run_sql(
		$remote, q{
		CALL create_node_stream('federated');
		CALL write_events(1, 1000, '2024-03-10 12:00Z', '2 days');
		SELECT topk_refresh('federated', '2024-03-10 12:00Z')});
	run_sql($node, "CALL create_node_stream('exported');" . slurp_file('test/upgrade/streams.sql'));
	run_sql($remote, q{SELECT topk_federate('exported', '{main}')});
	run_sql($node,   slurp_file('test/upgrade/reads.sql'));

	is( run_sql(
			$node, q{
			SELECT extversion, default_version FROM pg_extension, pg_available_extensions
			WHERE extname = 'topk_window' AND name = extname;
			SELECT backlog, events_future, events_late > 0 FROM topk_streams WHERE stream = 'pages';
			SELECT events FROM topk_streams WHERE stream = 'backfilling';
			SELECT max(version) FROM topk_ledger;
			SELECT max_untracked > 0
			FROM topk_info(topk_summary_of('approximate', '2024-03-01', '2024-03-11'));
			SELECT count(*) FROM pg_views
			WHERE schemaname = 'reads' AND viewname NOT IN (SELECT view_name FROM recorded_reads)}),
		"$version|$version\n200|80|t\n0\n2\nt\n0",
		'the released version has stored each kind of data, and every recorded read has rows');

	my $dump = "$work_directory/$version.dump";

	run_sql($node, q{CREATE ROLE departed; SELECT topk_grant('pages', 'departed')});
	run_or_die('pg_dump', '-Fc', '--no-sync', '-f', $dump, $node->connstr('postgres'));
	run_sql($node, 'DROP ROLE departed');
	run_sql(
		$remote, qq{
		CALL write_events(1001, 1300, $final_time, '10 minutes');
		SELECT topk_refresh('federated', $final_time)});
	replace_library($node);

	subtest 'ALTER EXTENSION UPDATE' => sub {
		my $writer = $node->background_psql('postgres');
		my @writes =
		  map { "CALL write_events($_, $_ + 99, '2024-03-10 12:00Z', '2 hours')" } 5001, 5101, 5201, 5301;

		# One connection writes before and after the update.
		$writer->query_safe($writes[0]);
		$writer->query_safe("BEGIN; $writes[1]; $writes[2]; COMMIT");
		run_sql($node, 'ALTER EXTENSION topk_window UPDATE');
		$writer->query_safe($writes[3]);
		$writer->quit;
		assert_upgraded($node, 'postgres', 400);
		assert_coordinator_synchronizes($remote, $node, "a $version coordinator reads an updated node");
	};

	replace_library($remote);
	run_sql($remote, 'ALTER EXTENSION topk_window UPDATE');
	run_sql($node,
		"CALL write_events(7001, 7100, $final_time, '1 minute'); CALL refresh_streams($final_time)");
	assert_coordinator_synchronizes($remote, $node, 'an updated coordinator reads an updated node');
	assert_streams_drop($node, 'postgres');

	for ([ serial => '--single-transaction' ], [ parallel => '--jobs=4' ])
	{
		my ($database, $option) = @$_;

		subtest "pg_restore $option" => sub {
			run_sql($node, "CREATE DATABASE $database");
			run_or_die('pg_restore', '--exit-on-error', $option, '-d', $node->connstr($database), $dump);
			assert_upgraded($node, $database, 0);
			assert_streams_drop($node, $database);
		};
	}

	run_sql($node, "CREATE DATABASE $_") for qw(script schema_only);
	run_or_die('pg_restore', '-f', "$dump.sql", $dump);

	my $loader = $node->background_psql('script');

	$loader->query("\\i $dump.sql\n");
	$node->safe_psql('script', "CALL write_events(5001, 5100, '2024-03-10 12:00Z', '2 hours')");
	is($node->safe_psql('script', q{SELECT backlog FROM topk_streams WHERE stream = 'pages'}),
		300, 'writes count while the session that restored the dump is connected');
	$loader->quit;
	like(
		run_or_die('pg_restore', '-ev', '--schema-only', '-d', $node->connstr('schema_only'), $dump),
		qr/trigger "topk_pages_capture" belongs to no stream/,
		'a restore of only the schema warns that it has no definitions');
	$_->stop for $node, $remote;
	return;
}

subtest "from $_" => \&test_release, $_ for get_released_versions();

done_testing();
