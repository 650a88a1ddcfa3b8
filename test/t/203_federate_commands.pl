# Federated streams with schemas, with a node that is reset, and with a reassigned owner.
use strict;
use warnings;

use Test::More;
use TopkCluster qw(run_sql assert_sql_fails add_server);
use TopkTest qw(start_node);

my $coordinator = start_node('coordinator');
my $node        = start_node('n0');

sub read_counts
{
	my ($stream, $prefix) = @_;

	run_sql($node, "SELECT topk_refresh(stream_schema || '.' || stream) FROM topk_streams");
	return run_sql(
		$coordinator, ($prefix // '') . "DO \$\$ BEGIN PERFORM topk_refresh('$stream'); END \$\$;
		SELECT string_agg(item || '=' || count, ' ' ORDER BY item) FROM topk('$stream', 'all')");
}

for my $schema (qw(public acme apex))
{
	run_sql($_, "CREATE SCHEMA IF NOT EXISTS $schema") for $node, $coordinator;
	run_sql(
		$node, "CREATE TABLE $schema.hits AS SELECT '$schema' AS url, now() - i * interval '9 hours' AS ts
			FROM generate_series(1, 20) i;
		SELECT topk_create('pages', '$schema.hits', 'url', 'ts', refresh_every => NULL);
		SELECT topk_refresh('$schema.pages')");
}
add_server($coordinator, $node);

run_sql($coordinator, "SELECT topk_federate('$_.pages', '{n0}')") for qw(acme apex);
is(read_counts("$_.pages"), "$_=20", "$_.pages sums that schema's stream") for qw(acme apex);
is(run_sql($coordinator, 'SELECT stream_schema, stream, node FROM topk_nodes ORDER BY 1'),
	"acme|pages|n0\napex|pages|n0", 'topk_nodes shows the schemas');

run_sql($coordinator, "SELECT topk_alter('apex.pages', k => 7)");
my $definition = run_sql($coordinator, "SELECT topk_get_definition('apex.pages')");
run_sql($coordinator, "SELECT topk_drop('apex.pages'); $definition");
is(run_sql($coordinator, "SELECT k, refresh_every FROM topk_streams WHERE stream_schema = 'apex'"),
	'7|', 'its definition recreates it');

assert_sql_fails($coordinator, "SELECT topk_reset('acme.pages')", qr/Reset the stream on each node/,
	'a coordinator is not reset');
assert_sql_fails($coordinator, "CREATE TABLE t (); SELECT topk_alter('acme.pages', source => 't')",
	qr/cannot change source/, 'a coordinator takes no source');
run_sql(
	$node, "DELETE FROM acme.hits WHERE ts < now() - interval '30 hours';
	UPDATE acme.hits SET url = 'changed'; SELECT topk_reset('acme.pages')");
run_sql($coordinator, "SELECT topk_refresh('acme.pages')");
is(read_counts('acme.pages'), 'changed=3', 'the coordinator follows a reset of its node');
run_sql($coordinator, "SELECT topk_drop('$_.pages')") for qw(acme apex);

run_sql(
	$coordinator, "CREATE ROLE alice; CREATE ROLE bob;
	GRANT USAGE ON FOREIGN SERVER n0 TO alice, bob");
run_sql($coordinator,
	"CREATE USER MAPPING FOR $_ SERVER n0 OPTIONS (user '" . run_sql($node, 'SELECT current_user')
	  . "', password_required 'false')") for qw(alice bob);
assert_sql_fails($coordinator, "SET ROLE alice; SELECT topk_federate('acme.pages', '{n0}')",
	qr/permission denied for schema acme/, 'a name in a schema needs CREATE on it');
run_sql($coordinator, "SET ROLE alice; SELECT topk_federate('pages', '{n0}')");
is(read_counts('pages', 'SET ROLE alice;'), 'public=20', "a bare name follows the node's search_path");

run_sql($coordinator, 'REASSIGN OWNED BY alice TO bob');
assert_sql_fails($coordinator, "SET ROLE alice; SELECT topk_refresh('pages')", qr/must be owner/,
	'the old owner cannot manage the stream');
assert_sql_fails($coordinator, "SET ROLE alice; SELECT * FROM topk('pages', 'all')",
	qr/permission denied/, 'the old owner cannot read the stream');
run_sql($coordinator, 'DROP OWNED BY alice; DROP ROLE alice');
run_sql($node, "INSERT INTO hits VALUES ('public', now())");
is(read_counts('pages', 'SET ROLE bob;'), 'public=21', 'the new owner synchronizes and reads it');

# A stream from 1.0.0 has no marker.
my $marker = "FROM pg_class WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'c'";
run_sql($coordinator, run_sql($coordinator, "SELECT 'DROP TYPE ' || oid::regclass $marker"));
read_counts('pages');
is(run_sql($coordinator, "SELECT relowner::regrole $marker"), 'bob', 'a refresh creates a missing marker');
run_sql($coordinator, "SET ROLE bob; SELECT topk_drop('pages')");
is(run_sql($coordinator, "SELECT count(*) $marker"), 0, 'topk_drop drops the marker');

done_testing();
