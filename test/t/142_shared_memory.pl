# Neither exhausted shared memory nor a full lock table makes starting the worker fail an insert.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkLoad qw(start_node_with_oracle start_load assert_counts_match);

my $node = start_node_with_oracle('shared_memory',
	conf => "max_connections = 200\nautovacuum = off\nlog_min_messages = debug1");

# Takes session locks, which survive the error, until the lock table is full.
my $fill_lock_table = 'SELECT count(pg_advisory_lock(i)) FROM generate_series(1, 1000000) i';
my $locks_released = q{SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1};

$node->safe_psql(
	'postgres', q{
	CREATE TABLE hits (url text);
	SELECT topk_create('hits', 'hits', 'url', NULL, refresh_every => '100ms');
	INSERT INTO hits VALUES ('first')});

# After a restart no worker runs, and no backend has used the extension.
$node->restart;
like(($node->psql('postgres', $fill_lock_table))[2],
	qr/out of shared memory/, 'the lock table consumes all spare shared memory');
$node->poll_query_until('postgres', $locks_released);
is(($node->psql('postgres', q{INSERT INTO hits VALUES ('exhausted')}))[2], '', 'an insert succeeds');
assert_counts_match($node, 'hits', 'url FROM hits', 'and is counted');

# The writer takes its transaction id lock first, since no insert works without that. The savepoint
# confines the error, and the extension's relation locks use the fast path.
$node->restart;
my (undef, undef, $errors) = $node->psql(
	'postgres', qq{
	BEGIN;
	SELECT pg_current_xact_id();
	SAVEPOINT before_fill;
	$fill_lock_table;
	ROLLBACK TO before_fill;
	RELEASE before_fill;
	INSERT INTO hits VALUES ('full');
	COMMIT}, on_error_stop => 0);
is(scalar(() = $errors =~ /ERROR:  out of shared memory/g), 1, 'the lock table is full');
$node->poll_query_until('postgres', $locks_released);
is($node->safe_psql('postgres', q{SELECT count(*) FROM hits WHERE url = 'full'}),
	1, 'an insert commits meanwhile');
assert_counts_match($node, 'hits', 'url FROM hits', 'and is counted once a worker can start');

# At most one backend a second starts a launcher, which may take seconds on a loaded machine.
$node->restart;
my $log_offset = -s $node->logfile;
my ($status) = start_load($node, [qw(-c 20 -t 5)], q{INSERT INTO hits VALUES ('together')} => 1)->();
is($status, 0, 'concurrent writers succeed');
assert_counts_match($node, 'hits', 'url FROM hits', 'and are counted');
my $start_count = () = slurp_file($node->logfile, $log_offset) =~
  /\bregistering background worker "topk_window launcher/g;
ok($start_count >= 1 && $start_count <= 5, "20 writers start $start_count launchers, not one each");

done_testing();
