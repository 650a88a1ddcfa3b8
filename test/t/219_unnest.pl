# A stream with an unnested item works after a schema-only restore, and through a coordinator.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkCluster qw(run_sql add_server);
use TopkTest    qw(start_node);

my $coordinator = start_node('coordinator');
my $node = start_node('n0');
my $insert = "INSERT INTO posts VALUES (now() - interval '1min', '{1,2,1}'), (now() - interval '1min', '{1}');
	SELECT topk_refresh('tags')";
my $read = "SELECT string_agg(item || '=' || count, ' ' ORDER BY rank) FROM topk('tags', 'all')";
my $dump = $node->basedir . '/schema.sql';

run_sql(
	$node, "CREATE TABLE posts (ts timestamptz, tags integer[]);
	SELECT topk_create('tags', 'posts', 'unnest(tags)', 'ts', refresh_every => NULL); $insert");
add_server($coordinator, $node);
run_sql($coordinator, "SELECT topk_federate('tags', '{n0}'); SELECT topk_refresh('tags')");
is(run_sql($coordinator, $read), '1=3 2=1', 'a coordinator ranks the elements');

$node->command_ok([ 'pg_dump', '--schema-only', '-f', $dump, 'postgres' ], 'dump');
run_sql($node, 'CREATE DATABASE restored');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'restored' ], 'restore');
$node->safe_psql('restored', $insert);
is($node->safe_psql('restored', $read), '1=3 2=1', 'the restored stream counts elements');
is($node->safe_psql('restored', 'SELECT item FROM topk_streams'), 'unnest(tags)', 'and has its item');

done_testing();
