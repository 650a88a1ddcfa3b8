# Several databases, with and without shared_preload_libraries, and with too few worker slots.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkLoad qw(start_node_with_oracle install_count_oracle assert_counts_match);
use TopkTest qw(wait_until);

my $node      = start_node_with_oracle('databases', conf => 'max_logical_replication_workers = 0');
my @databases = qw(one two three);
my $insert    = q{INSERT INTO hits SELECT 'u' || i % 7 FROM generate_series(1, 5000) i};
my $worker_databases = q{SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_stat_activity
	WHERE backend_type = 'topk_window worker'};

for my $database (@databases)
{
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql(
		$database, qq{
		CREATE EXTENSION topk_window;
		CREATE TABLE hits (url text) WITH (fillfactor = 10);
		SELECT topk_create('hits', 'hits', 'url', NULL, refresh_every => '100ms');
		$insert});
	install_count_oracle($node, $database);
}
assert_counts_match($node, 'hits', 'url FROM hits', "the stream of database $_ is refreshed",
	$_) for @databases;
wait_until($node, $worker_databases, 'one three two',
	'each database with a stream has one worker, and the others have none');

# Database settings that would break an ordinary session
$node->safe_psql(
	'postgres', q{
	ALTER DATABASE two SET default_transaction_isolation = serializable;
	ALTER DATABASE two SET default_transaction_read_only = on;
	ALTER DATABASE two SET search_path = ''});
$node->stop;
$node->start;
$node->safe_psql('one', $insert);
wait_until($node, $worker_databases, 'one three two', 'after a restart, a write starts the workers');
$node->restart;
$node->safe_psql('three', q{SELECT topk('hits', 'all')});
wait_until($node, $worker_databases, 'one three two', 'after a restart, a read starts the workers');

$node->append_conf('postgresql.conf', 'shared_preload_libraries = topk_window');
$node->stop;
$node->start;
wait_until($node, $worker_databases, 'one three two', 'with preloading, workers start with the server');
$node->safe_psql('two', "BEGIN READ WRITE; SET search_path = public; $insert; COMMIT");
assert_counts_match($node, 'hits', 'url FROM public.hits',
	"the worker ignores the settings of its database", 'two');

# The launcher has the only slot.
$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
$node->stop;
$node->start;
for my $database (qw(one three))
{
	$node->safe_psql($database, $insert);
	assert_counts_match($node, 'hits', 'url FROM hits', "one slot serves database $database", $database);
}
$node->safe_psql('three', q{SELECT topk_create('again', 'hits', 'url', NULL)});
assert_counts_match($node, 'again', 'url FROM hits', 'a backfill needs no second slot', 'three');

$node->append_conf('postgresql.conf', "max_worker_processes = 0\nshared_preload_libraries = ''");
$node->stop;
$node->start;
my $log_start = -s $node->logfile;
$node->safe_psql('one', "$insert; SELECT count(*) FROM topk('hits', 'all');" x 20);
wait_until($node, q{SELECT state, backlog, advice ~ 'max_worker_processes' FROM topk_streams},
	'lagging|100000|t', 'without a slot, writes succeed and advice names the cause', 'one');
is(slurp_file($node->logfile, $log_start), '', 'a missing slot logs nothing');

done_testing();
