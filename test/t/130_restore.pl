# Dumps and pg_upgrade keep streams, history, backlog and grants with no extra step.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use PostgreSQL::Test::Cluster;
use TopkLoad qw(start_node_with_oracle create_load assert_load_counts_match assert_counts_match);
use TopkTest qw(run_or_die write_file);

my $directory = PostgreSQL::Test::Utils::tempdir;
my $node = start_node_with_oracle('original', conf => 'max_worker_processes = 16');

create_load($node);
$node->safe_psql(
	'postgres', q{
	CREATE ROLE tenant;
	CREATE ROLE dropped_role;
	SELECT topk_grant('plain', 'tenant', 'country', 'c1'), topk_grant('plain', 'dropped_role');
	DROP ROLE dropped_role;
	CREATE TABLE orphan AS SELECT 'kept' AS url;
	SELECT topk_create('orphan', 'orphan', 'url', NULL);
	DROP TABLE orphan;
	CALL web.write_events(20000)});
assert_load_counts_match($node, 'the original has history');

# While this is open, the worker leaves a backlog, and a stream that has yet to be backfilled.
my $lock_session = $node->background_psql('postgres');
$node->safe_psql('postgres',
	q{SELECT topk_create('unfilled', 'web.hits', 'url', 'ts', refresh_every => NULL)});
$lock_session->query_safe('BEGIN; SELECT topk_refresh(stream) FROM topk_streams');
$node->safe_psql(
	'postgres', q{
	UPDATE topk_internal.stream SET refresh_every = '1s' WHERE name = 'unfilled';
	UPDATE pg_trigger SET tgnargs = tgnargs - 1 WHERE tgname = 'topk_unfilled_capture';
	CALL web.write_events(500)});
is( $node->safe_psql(
		'postgres', q{
	SELECT sum(backlog), count(*) FILTER (WHERE state = 'backfilling') FROM topk_streams}),
	'2000|1',
	'the original has a backlog and a pending backfill');
run_or_die('pg_dump', '-Fd', '-j2', '--no-sync', '-f', "$directory/dump", $node->connstr('postgres'));
run_or_die('pg_dumpall', '--no-sync', '-f', "$directory/all.sql", '-d', $node->connstr('postgres'));

sub assert_restored
{
	my ($name, $server, $database) = @_;

	return subtest $name => sub {
		assert_load_counts_match($server, 'history and backlog', $database);
		assert_counts_match($server, 'unfilled', 'url FROM web.hits', 'a backfill',
			               $database);
		assert_counts_match($server, 'orphan',   q{'kept'},           'a stream without a source',
			$database);
		$server->safe_psql($database, 'CALL web.write_events(500); CALL web.reconcile_range()');
		assert_load_counts_match($server, 'new rows, and ids that are repeated', $database);
		is( $server->safe_psql(
				$database, q{
			SELECT count(*) FROM topk_streams WHERE advice ~ 'subscription';
			SET ROLE tenant;
			SELECT DISTINCT value FROM topk_rankings_by_slice}),
			"0\nc1",
			'triggers and grants');
	};
}

sub run_pg_restore
{
	my ($database, @options) = @_;

	return run_or_die('pg_restore', '-e', '-d', $node->connstr($database), @options, "$directory/dump");
}

sub init_node
{
	my $new = PostgreSQL::Test::Cluster->new(shift);

	$new->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
	return $new;
}

$node->safe_psql('postgres', "CREATE DATABASE $_") for qw(parallel triggers_first incremental);
run_pg_restore('parallel', '-j8');
assert_restored('pg_restore -j', $node, 'parallel');
run_pg_restore('parallel', '--clean', '--if-exists', '--single-transaction');
assert_restored('pg_restore --clean, under a running worker', $node, 'parallel');

# The orders that a parallel restore may take by chance
run_pg_restore('triggers_first', $_) for qw(--schema-only --data-only);
assert_restored('triggers before rows', $node, 'triggers_first');
run_pg_restore('triggers_first', '--data-only', '--table=hits_0');
assert_counts_match($node, 'plain', 'url FROM web.hits', 'rows from a later restore are new',
	'triggers_first');

my @data = grep { /TABLE DATA|SEQUENCE SET/ } split /^/,
  run_or_die('pg_restore', '-l', "$directory/dump");
run_pg_restore('incremental', '--section=pre-data');
for my $entry_pattern (qr/topk_internal/, qr/hits_0/, qr/./)
{
	run_pg_restore('incremental', '-L', write_file("$directory/list", join '', grep { /$entry_pattern/ } @data));
	@data = grep { !/$entry_pattern/ } @data;

	# A read starts the worker.  Wait until it has run against the partial restore.
	my $later = $node->safe_psql('incremental', q{SELECT now() + '0.5s' FROM topk_streams LIMIT 1});
	$node->poll_query_until(
		'incremental', qq{
		SELECT state_change > '$later' FROM pg_stat_activity
		WHERE datname = 'incremental' AND backend_type = 'topk_window worker'}) or die 'no worker runs';
}
run_pg_restore('incremental', '--section=post-data');
assert_restored('an incremental restore with a running worker', $node, 'incremental');

my $copy = init_node('copy');
$copy->start;
unlike(
	run_or_die('psql', '-Xq', '-f', "$directory/all.sql", $copy->connstr('postgres')),
	qr/ERROR: (?! *role "\w+" already exists)/,
	'the script of pg_dumpall runs');
assert_restored('pg_dumpall', $copy, 'postgres');
$copy->stop;

$node->safe_psql('postgres', "DROP DATABASE $_") for qw(parallel triggers_first incremental);
$node->stop;
eval { $lock_session->quit };
my $upgraded = init_node('upgraded');
my $bin      = $node->config_data('--bindir');
$_->append_conf('postgresql.conf', 'shared_preload_libraries = topk_window') for $node, $upgraded;
chdir $directory or die "$directory: $!";
run_or_die('pg_upgrade', '--no-sync', '-b', $bin, '-B', $bin, '-d', $node->data_dir, '-D',
	$upgraded->data_dir, '-s', $node->host, '-p', $node->port, '-P', $upgraded->port);
$upgraded->start;
assert_restored('pg_upgrade', $upgraded, 'postgres');
chdir '/' or die "/: $!";

done_testing();
