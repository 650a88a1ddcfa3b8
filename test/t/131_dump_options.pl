# Streams are part of the schema: each kind of dump restores them, and counts every row once.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node run_and_capture run_or_die write_file);

my $directory = PostgreSQL::Test::Utils::tempdir;
my $node = start_node('dumps', conf => 'log_statement = none');
my $migration = slurp_file('test/dump_schema.sql');
my $database_count = 0;

$node->safe_psql('postgres', 'CREATE DATABASE installed');
$node->safe_psql('installed', 'CREATE EXTENSION topk_window');
$node->safe_psql('postgres', 'CREATE DATABASE migrated TEMPLATE installed');
$node->safe_psql($_, $migration) for qw(postgres migrated);

# Events 1 to 100 are history whose rows are deleted, and 191 to 200 are a backlog.
$node->safe_psql(
	'postgres', q{
	CREATE ROLE reader; CREATE ROLE missing;
	SELECT topk_grant('hits', 'reader'), topk_grant('hits', 'missing');
	CALL write_events(1, 100);
	TRUNCATE app.orders, web.hits, web.visits;
	CALL write_events(101, 190);
	SELECT topk_refresh(stream) FROM topk_streams;
	CALL write_events(191, 200)});

sub create_database
{
	my ($template) = @_;
	my $name = 'db' . ++$database_count;

	$node->safe_psql('template1', "CREATE DATABASE $name TEMPLATE $template");
	return $name;
}

# dump_archive(DATABASE, OPTIONS...): returns the path of a custom-format dump.
sub dump_archive
{
	my ($database, @options) = @_;
	my $path = "$directory/" . ++$database_count;

	run_or_die('pg_dump', '-Fc', '--no-sync', '-f', $path, @options, $node->connstr($database));
	return $path;
}

# restore(DATABASE, ARCHIVE, OPTIONS...): returns the warnings, once the restore's sessions have ended.
sub restore
{
	my ($database, $archive, @options) = @_;
	my $output = run_or_die('pg_restore', '-ev', '-d', $node->connstr($database), @options, $archive);

	$node->poll_query_until('template1',
		"SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = '$database' AND backend_type = 'client backend'"
	) or die 'a session of the restore remains';
	return join '', $output =~ /((?:WARNING|DETAIL): .*\n)/g;
}

# Tests that each stream has counted the given number of events, equally for each of the 5 items.
sub assert_event_counts
{
	my ($database, $name, %counts) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$counts{q{order's = "all"}} = $counts{orders} if $counts{orders};
	return is(
		$node->safe_psql(
			$database, q{
		DO $$ BEGIN PERFORM topk_refresh(stream) FROM topk_streams; END $$;
		SELECT stream, string_agg(DISTINCT count::text, ','), count(*), bool_and(is_exact)
		FROM (SELECT stream FROM topk_streams) s, topk(stream, 'all') GROUP BY 1 ORDER BY 1}),
		join("\n", map { "$_|" . $counts{$_} / 5 . '|5|t' } sort keys %counts),
		$name);
}

sub get_uniform_counts
{
	my ($count) = @_;

	return map { $_ => $count } qw(orders hits visits sunk);
}

# Tests the counts of the history, and that later rows add to them.
sub assert_history_restored
{
	my ($database, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$node->safe_psql($database, 'CALL write_events(1001, 1010)');
	return assert_event_counts($database, $name, get_uniform_counts(210));
}

sub get_definitions
{
	return $node->safe_psql(shift, 'SELECT topk_get_definition(stream) FROM topk_streams ORDER BY stream');
}

sub dump_schema
{
	return run_or_die('pg_dump', '--schema-only', '--no-acl', $node->connstr(shift)) =~
	  s/^\\(un)?restrict .*//mgr;
}

my $full = dump_archive('postgres');
my $inserts = dump_archive('postgres', '--inserts');
my @entries = grep { !/^;/ } split /^/, run_or_die('pg_restore', '-l', $full);

subtest 'schema only' => sub {
	my $database = create_database('template0');

	restore($database, dump_archive('postgres', '--schema-only'));
	is(dump_schema('migrated'), dump_schema('postgres'), 'one migration gives one schema');
	is(dump_schema($database), dump_schema('postgres'), 'and so does loading it');
	$node->safe_psql($database, 'CALL write_events(1, 50)');
	assert_event_counts($database, 'the streams start empty, and count', get_uniform_counts(50));
	is(get_definitions($database), get_definitions('postgres'), 'their definitions are the same');
	is( $node->safe_psql(
			$database, q{
		DO $$ BEGIN PERFORM topk_drop(stream) FROM topk_streams; END $$;
		ALTER TABLE web.visits DROP COLUMN url;
		SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'topk%'}),
		0,
		'topk_drop() leaves no trigger');
};

subtest 'part of a database' => sub {
	my $database = create_database('installed');
	my $table = dump_archive('postgres', '--table=app.orders');

	$node->safe_psql($database, 'CREATE SCHEMA app');
	restore($database, $table);
	assert_event_counts($database, '--table', orders => 100);
	restore($database, dump_archive('postgres', '--schema=web'), '-j4');
	assert_event_counts($database, '--schema', orders => 100, hits => 100, visits => 100);
	restore($database, $table, '--clean');
	assert_event_counts($database, '--table --clean', orders => 100, hits => 100, visits => 100);
};

for my $case (
	[ 'template0', $full ],
	[ 'template0', $full, '--single-transaction' ],
	[ 'template0', $inserts, '-j4' ],
	[ 'migrated', dump_archive('postgres', '--data-only') ],
	[ 'migrated', $full, '--data-only', '-j4' ],
	[ 'migrated', $full, '--data-only', '--single-transaction' ],
	[ 'migrated', $full, '--data-only', '--disable-triggers' ],
	[ 'migrated', $full, '--clean', '--if-exists' ],
	[ 'migrated', $inserts, '--data-only' ],
	[ 'migrated', dump_archive('postgres', '--data-only', '--load-via-partition-root') ],
	[ 'template0', dump_archive('postgres', '--exclude-table-data=web.*') ],
	[ 'migrated', dump_archive('postgres', '--data-only', '--exclude-table-data=web.*') ])
{
	my ($template, $archive, @options) = @$case;
	my $database = create_database($template);
	my $name = "archive " . ($archive =~ s{.*/}{}r) . " into $template with (@options)";

	is(restore($database, $archive, @options), '', "$name: no warning");
	assert_history_restored($database, "$name: history");
}

subtest 'the orders that pg_restore -j may take' => sub {
	my @data = grep { /TABLE DATA/ } @entries;
	my @triggers = grep { / TRIGGER web hits / } @entries;
	my ($history) = grep { /topk_internal/ } @data;
	my ($early, $late) = grep { /hits_\d/ } @data;
	my %is_ordered = map { $_ => 1 } @triggers, $history, $early, $late;

	for my $order ([ $early, @triggers, $history, $late ], [ $history, $early, @triggers, $late ],
		[ $early, @triggers, $late, $history ])
	{
		my $database = create_database('template0');
		my @list = ((grep { !$is_ordered{$_} && !/ TRIGGER / } @entries), @$order,
			grep { !$is_ordered{$_} && / TRIGGER / } @entries);

		restore($database, $full, '-L', write_file("$directory/list", join '', @list));
		assert_history_restored($database, join ', ', map { /(TRIGGER|hits_\d|dump)/ } @$order);
	}
};

subtest 'a second dump' => sub {
	my $database = create_database('template0');
	my $source = create_database('migrated');

	restore($database, dump_archive($source));
	$node->safe_psql($source, 'CALL write_events(1, 1000)');
	restore($database, dump_archive($source, '--data-only', '--table=web.visits'));
	assert_event_counts($database, 'its rows are new', visits => 1000);

	# As many rows as the dump has, but other ones
	$database = create_database('migrated');
	$node->safe_psql($database, 'CALL write_events(1001, 1100); UPDATE web.visits SET url = url || url');
	like(
		restore($database, $full, '--data-only'),
		qr/history of stream "visits" is not restored\n.*counted other rows/,
		'history does not replace the counts of other rows');
	is( $node->safe_psql(
			$database, q{
		DO $$ BEGIN PERFORM topk_refresh(stream) FROM topk_streams; END $$;
		SELECT stream, events FROM topk_streams WHERE stream IN ('visits', 'sunk') ORDER BY 1}),
		"sunk|100\nvisits|200",
		'every row counts once');
};

subtest 'a later migration' => sub {
	my $database = create_database('migrated');

	$node->safe_psql($database,
		q{SELECT topk_alter('visits', k => 2), topk_alter('hits', filter => 'part = 0')});
	like(
		restore($database, $full, '--data-only'),
		qr/history of stream "hits" is not restored\n.*filter differs/,
		'history that was counted differently is refused');
	is( $node->safe_psql(
			$database, q{
		DO $$ BEGIN PERFORM topk_refresh(stream) FROM topk_streams; END $$;
		SELECT stream, count(*), min(count) FROM unnest('{hits,visits}'::text[]) stream,
			topk(stream, 'all') GROUP BY 1 ORDER BY 1}),
		"hits|5|10\nvisits|2|40",
		"the database's definitions apply");
};

subtest 'roles' => sub {
	my $database = create_database('template0');
	my $owned = create_database('installed');

	$node->safe_psql('postgres', 'DROP ROLE missing');
	like(
		restore($database, $full, '--no-acl', '--no-owner', '-1'),
		qr/privilege of role missing on a stream is not restored/,
		'a missing grantee is reported');
	assert_history_restored($database, 'and the rest is restored');
	is($node->safe_psql($database, q{SET ROLE reader; SELECT count(*) FROM topk('hits', 'all')}),
		5, 'with the other grants');

	$node->safe_psql('postgres', "CREATE ROLE owner LOGIN; ALTER DATABASE $owned OWNER TO owner");
	is((run_and_capture('pg_dump', '-U', 'owner', $node->connstr($owned)))[0],
		0, "a database's owner dumps it without streams");
	$node->safe_psql($owned, "SET ROLE owner; $migration; CALL write_events(1, 200)");
	$database = create_database('template0');
	restore($database, dump_archive($owned, '-U', 'owner'));
	assert_history_restored($database, 'and with streams');

	$node->safe_psql(
		$owned, q{
		CREATE ROLE auditor LOGIN IN ROLE pg_read_all_data;
		ALTER TABLE web.visits ENABLE ROW LEVEL SECURITY;
		SELECT topk_grant('visits', 'auditor'), topk_refresh('visits')});
	is( $node->safe_psql(
			$owned, q{
		SET ROLE auditor;
		SELECT format('SELECT count(*) FROM %s', oid::regclass) FROM pg_class
		WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r' \gexec}) =~ s/(0\n?){16,}/none/r,
		'none',
		'pg_read_all_data reads no row of a private table');

	my $output = run_or_die('pg_dump', '-U', 'auditor', '-T', 'web.visits', $node->connstr($owned));

	is(join(' ', $output =~ /^\{stream,\d+,(\w+),/mg), 'hits orders sunk', 'its dump has only what it may read');
	$node->safe_psql($owned, 'DROP TABLE app.orders');
	like(
		scalar run_and_capture('pg_dump', '-U', 'auditor', '-T', 'web.visits', $node->connstr($owned)),
		qr/permission denied to dump a stream that has no source/,
		'and omits nothing silently');
};

subtest 'a locked source' => sub {
	my $session = $node->background_psql('postgres');

	$session->query_safe('BEGIN; LOCK web.hits_1');
	like(
		($node->psql('postgres', 'SELECT topk_internal.dump_streams()'))[2],
		qr/could not obtain lock on table "hits_1"/,
		'a dump does not wait for it');
	$session->quit;
};

subtest 'invalid input' => sub {
	my $database = create_database('migrated');
	my $trigger = q{CREATE TRIGGER t AFTER INSERT ON web.visits FOR EACH ROW WHEN (%s)
		EXECUTE FUNCTION topk_internal.never_fires('1', 'stream=new', %s)};
	my $clause = 'topk_internal.capture(1, new.tableoid, clock_timestamp(), new.url)';

	for my $case (
		[ sprintf($trigger, $clause, q{'version=3'}), qr/lacks the argument "version=2"/ ],
		[ sprintf($trigger, $clause, q{'version=2', 'colour=red'}), qr/"colour=red" is unknown/ ],
		[ sprintf($trigger, $clause, q{'version=2', 'k=0'}), qr/k must be between/ ],
		[ sprintf($trigger, 'false', q{'version=2'}), qr/WHEN clause is not/ ],
		map { [ "INSERT INTO topk_internal.dump VALUES ($_)", qr/dump of the streams is invalid/ ] }
		('NULL', map { "'{$_}'" } '', 'begin,3', 'source_rows,t', 'stream,1', 'dump,1'))
	{
		like(($node->psql($database, $case->[0]))[2], $case->[1], $case->[0] =~ s/\s+/ /gr);
	}
};

done_testing();
