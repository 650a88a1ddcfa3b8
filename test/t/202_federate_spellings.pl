# A federated stream parses items and dimension values with the types that its nodes report.
use strict;
use warnings;

use Test::More;
use TopkCluster qw(run_sql assert_sql_fails add_server);
use TopkTest qw(start_node);

my $coordinator = start_node('coordinator');
my $node = start_node('n0');
my $tenant = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11';

# The coordinator has none of the user-defined types.
run_sql(
	$node, "CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE DOMAIN tenant_id AS uuid;
	CREATE TYPE offer AS (price numeric, feeling mood);
	CREATE TABLE hits (item offer, tenant tenant_id);
	SELECT topk_create('s', 'hits', 'item', NULL, dimensions => '{tenant}', refresh_every => NULL);
	INSERT INTO hits VALUES ('(1.5,sad)', '$tenant'), ('(1.50,sad)', '$tenant'), ('(2,glad)', NULL);
	SELECT topk_refresh('s')");

# Without stored descriptors, as after an upgrade from 1.0.0, the node reports its trigger's types.
run_sql($node, 'UPDATE topk_internal.stream SET item_descriptor = NULL, dimension_descriptors = NULL');
add_server($coordinator, $node);
run_sql($coordinator, "SELECT topk_federate('s', '{n0}')");

my $estimate = q{SELECT count FROM topk_estimate('s', '[1.500,"sad"]', 'all')};

is(run_sql($coordinator, $estimate), 2, 'an item');
is(run_sql($coordinator,
		"SELECT count FROM topk('s', 'all', NULL, 'tenant', upper('$tenant'))"), 2, 'a slice');
assert_sql_fails($coordinator, "SELECT topk_forget('s', 'tenant', 'a0ee')",
	qr/invalid input syntax for type uuid/,
	'an invalid value');

run_sql($coordinator, 'UPDATE topk_internal.stream SET item_descriptor = NULL, dimension_descriptors = NULL');
is(run_sql($coordinator, $estimate), 0, 'a coordinator without descriptors matches text');
run_sql($node, "SELECT topk_refresh('s')");
run_sql($coordinator, "SELECT topk_refresh('s')");
is(run_sql($coordinator, $estimate), 2, 'a refresh takes the descriptors from a node');

run_sql($coordinator, "SELECT topk_forget('s', '(1.50,sad)'), topk_forget('s', 'tenant', upper('$tenant'))");
is(run_sql($coordinator, "SELECT item FROM topk('s', 'all')"), '[2, "glad"]', 'the item is forgotten');
is(run_sql($coordinator, 'SELECT count(*) FROM topk_rankings_by_slice'), 0, 'the slice is forgotten');

done_testing();
