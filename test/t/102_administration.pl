# No administrative command waits for a worker, even during a backfill that never ends.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkLoad qw(start_node_with_oracle install_count_oracle start_load assert_counts_match);
use TopkTest qw(wait_until);

my $node = start_node_with_oracle('administration');

sub assert_succeeds
{
	my ($database, $command) = @_;
	my ($status, undef, $errors) =
	  $node->psql($database,
		"SET client_min_messages = warning; SET statement_timeout = '60s'; $command");

	return is("$status$errors", 0, $command);
}

sub wait_for_stalled_backfill
{
	my ($database) = @_;

	return $node->poll_query_until(
		'postgres', qq{
		SELECT count(*) = 1 FROM pg_stat_activity
		WHERE datname = '$database' AND backend_type = 'topk_window maintenance' AND wait_event = 'PgSleep'}
	) || die 'no backfill is running';
}

# Each command runs against a new backfill, which stalls at row 5000.
my $create_stalled_stream = q{
	SET ROLE owner;
	CREATE TABLE IF NOT EXISTS big WITH (fillfactor = 10) AS SELECT i FROM generate_series(1, 6000) i;
	SELECT topk_drop(stream) FROM topk_streams WHERE stream = 'big';
	SELECT topk_create('big', 'big', 'stalled(i)', NULL, refresh_every => '100ms')};

$node->safe_psql('postgres', 'CREATE DATABASE shop; CREATE ROLE owner');
$node->safe_psql(
	'shop', qq{
	ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
	CREATE EXTENSION topk_window;
	GRANT ALL ON SCHEMA public TO owner;
	CREATE FUNCTION stalled(i int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS \$\$ BEGIN
		IF i = 5000 THEN
			PERFORM pg_sleep(1000) FROM pg_stat_get_activity(pg_backend_pid())
			WHERE application_name ~ 'maintenance';
		END IF;
		RETURN i % 7;
	END \$\$;
	GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner;
	CREATE TABLE hits (url text);
	SELECT topk_create('hits', 'hits', 'url', NULL, refresh_every => '100ms');
	$create_stalled_stream});
install_count_oracle($node, 'shop');
assert_succeeds('shop', q{SET ROLE owner; INSERT INTO hits VALUES ('default privileges')});
is( $node->safe_psql(
		'shop', q{SELECT has_table_privilege('owner', 'topk_internal.bucket', 'SELECT')}),
	'f',
	'default privileges grant no access to topk_internal');

wait_for_stalled_backfill('shop');
is( $node->safe_psql(
		'shop', q{SELECT state, rows_backfilled FROM topk_streams WHERE stream = 'big'}),
	'backfilling|4096',
	'a backfill shows its progress');
assert_succeeds('shop', q{INSERT INTO big VALUES (1); INSERT INTO hits VALUES ('a')});
assert_succeeds('shop', q{SELECT topk_grant('big', 'public')});
assert_counts_match($node, 'hits', 'url FROM hits', 'other streams are refreshed during a backfill',
	'shop');
assert_succeeds('shop', q{SELECT topk_refresh('big')});
assert_counts_match($node, 'big', 'i % 7 FROM big', 'topk_refresh() takes over the backfill', 'shop');

for my $command (
	'VACUUM FULL big',
	q{SELECT topk_alter('big', k => 9)},
	'DROP TABLE big',
	'DROP OWNED BY owner')
{
	$node->safe_psql('shop', $create_stalled_stream);
	wait_for_stalled_backfill('shop');
	assert_succeeds('shop', $command);
}

$node->safe_psql(
	'shop', q{
	SELECT topk_drop('big');
	GRANT ALL ON SCHEMA public TO owner;
	GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner;} . $create_stalled_stream);
wait_for_stalled_backfill('shop');
assert_succeeds('postgres', 'CREATE DATABASE copy TEMPLATE shop');
wait_for_stalled_backfill('shop');
assert_succeeds('postgres', 'ALTER DATABASE shop RENAME TO store');
for my $database (qw(copy store))
{
	$node->safe_psql($database, q{INSERT INTO hits VALUES (current_database())});
	assert_counts_match($node, 'hits', 'url FROM hits', "the streams of $database are refreshed",
		$database);
	wait_for_stalled_backfill($database);
}
assert_succeeds('postgres', 'DROP DATABASE copy');
assert_succeeds('store',
	q{BEGIN; INSERT INTO hits VALUES ('last'); DROP EXTENSION topk_window CASCADE; COMMIT});
assert_succeeds('store', q{INSERT INTO hits VALUES ('uncounted')});

# DROP EXTENSION must not deadlock with concurrent writers.
$node->safe_psql('postgres',
	q{CREATE TABLE hits (url text); SELECT topk_create('hits', 'hits', 'url', NULL)});
my $wait_for_load = start_load($node, [qw(-c 3 -t 60)],
	"BEGIN; INSERT INTO hits VALUES ('a');\n\\sleep 10 ms\nCOMMIT;" => 1);
$node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM hits') or die 'timeout: no writer started';
assert_succeeds('postgres', 'DROP EXTENSION topk_window CASCADE');
my ($status, $output) = $wait_for_load->();
is($status, 0, 'no writer fails') or diag $output;

wait_until($node, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type ~ 'topk_window'},
	0, 'all workers have exited');

$node->safe_psql(
	'store', qq{
	CREATE EXTENSION topk_window;
	GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner;
	$create_stalled_stream});
wait_for_stalled_backfill('store');
$node->stop('smart');
my $log = slurp_file($node->logfile);
like($log, qr/database system is shut down/, 'a smart shutdown completes');
cmp_ok(scalar(() = $log =~ /FATAL: +database/g),
	'<=', 2, 'no worker keeps connecting to a dropped database');

done_testing();
