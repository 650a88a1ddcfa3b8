# The extension works from a schema that needs quoting and that is on nobody's search_path.
use strict;
use warnings;

use PostgreSQL::Test::Utils ();
use Test::More;
use TopkTest qw(start_node wait_until run_or_die);

my $node = start_node('schemas');
my $schema = q{"Top.K's ""%s"" $x"};

$node->safe_psql('postgres', 'CREATE ROLE stream_owner LOGIN; CREATE DATABASE odd; CREATE DATABASE copy');
$node->safe_psql(
	'odd', qq{
	CREATE SCHEMA $schema;
	CREATE EXTENSION topk_window SCHEMA $schema;
	GRANT USAGE ON SCHEMA $schema TO PUBLIC;
	CREATE SCHEMA "My Data" AUTHORIZATION stream_owner;
	ALTER ROLE stream_owner SET search_path = ''});

sub run_as_owner
{
	my ($sql, $database) = @_;
	return $node->safe_psql($database // 'odd', $sql, extra_params => [ '-U', 'stream_owner' ]);
}

is( $node->safe_psql(
		'odd', q{
		SELECT DISTINCT schema FROM pg_depend, pg_identify_object(classid, objid, 0)
		WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'topk_window')
		  AND deptype = 'e' AND schema IS NOT NULL ORDER BY 1}),
	"$schema\ntopk_internal",
	'its objects are in that schema and the private one');

# Item n occurs n times, all at one time, so every ranking is the same.
my $hits = '"My Data"."Page Hits"';
my $rows = q{SELECT now() - interval '3 days', n::text, 'US'
	FROM generate_series(1, 4) n, generate_series(1, n)};
my $list = q{string_agg(item || ':' || count, ' ' ORDER BY count DESC)};
my $range = q{now() - interval '5 days', now()};
my $expected = '4:4 3:3 2:2 1:1';

run_as_owner(
	qq{
	CREATE TABLE $hits ("When" timestamptz, "The URL" text, "Country" text);
	INSERT INTO $hits $rows;
	SELECT $schema.topk_create('pages', '$hits', '"The URL"', '"When"', dimensions => ARRAY['"Country"'],
		windows => '{7d,all}', exact => true, refresh_every => '100ms')});
wait_until($node, "SELECT $list FROM $schema.topk('pages', 'all')",
	$expected, 'the worker backfills and serves a stream', 'odd');
run_as_owner("SELECT $schema.topk_reconcile('pages', now() - interval '5 days', now() - interval '1 day')");

for my $from (
	"$schema.topk('pages', '7d', dimension => 'Country', value => 'US')",
	"$schema.topk_between('pages', $range)",
	"$schema.topk_series('pages', $range, '1 day') WHERE count > 0",
	"$schema.topk_trending('pages', '7d', '7 days')",
	"jsonb_to_recordset($schema.topk_json('pages', 'all')->'items') r (item text, count bigint)",
	"$schema.topk_items($schema.topk_summary_of('pages', $range))",
	"$schema.topk_heavy_hitters((SELECT $schema.topk_from(\"The URL\") FROM $hits), 0.05)",
	"$schema.topk_items($schema.topk_new() OPERATOR($schema.+) (SELECT $schema.topk_from(\"The URL\") FROM $hits))",
	"(SELECT DISTINCT \"The URL\" AS item FROM $hits) i,"
	. " $schema.cms_estimate((SELECT $schema.cms_agg(\"The URL\") FROM $hits), item) count",
	"$schema.topk_rankings WHERE window_name = 'all'",
	"$schema.topk_rankings_by_slice WHERE window_name = 'all'",
	"$schema.topk_history WHERE period = 'day'",
	"$schema.topk_exact_counts_by_slice WHERE period = 'day'",
	"$schema.topk_ledger")
{
	is(run_as_owner("SELECT $list FROM $from"), $expected, $from =~ s/\Q$schema.//gr);
}

is( run_as_owner(
		qq{
		CREATE TABLE "My Data".sink (item text) USING topk_sink;
		SELECT $schema.topk_create('fed', '"My Data".sink', 'item', NULL, refresh_every => NULL);
		SELECT $schema.topk_ingest('fed', ARRAY['a', 'a', 'b', 'c']);
		SELECT $schema.topk_alter('fed', k => 5), $schema.topk_grant('fed', 'pg_monitor');
		SELECT $schema.topk_refresh('fed'), $schema.topk_forget('fed', 'c');
		SELECT $list FROM $schema.topk('fed', 'all')}) =~ s/.*\n//sr,
	'a:2 b:1',
	'a sink, and the functions that manage a stream');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/odd.dump';
run_or_die('pg_dump', '-Fc', '-f', $dump, $node->connstr('odd'));
run_or_die('pg_restore', '--exit-on-error', '-d', $node->connstr('copy'), $dump);
run_as_owner("INSERT INTO $hits $rows", 'copy');
wait_until($node, "SELECT $list FROM $schema.topk('pages', 'all')",
	'4:8 3:6 2:4 1:2', 'a restored stream counts new rows', 'copy');

$node->safe_psql('odd', "ALTER SCHEMA $schema RENAME TO renamed");
run_as_owner("INSERT INTO $hits $rows");
wait_until($node, "SELECT $list FROM renamed.topk('pages', 'all')",
	'4:8 3:6 2:4 1:2', 'a stream counts new rows after the extension\'s schema is renamed', 'odd');

run_as_owner(q{SELECT renamed.topk_drop('pages'), renamed.topk_drop('fed'); DROP TABLE "My Data".sink});
$node->safe_psql('odd', 'DROP EXTENSION topk_window; DROP SCHEMA renamed');
is($node->safe_psql('odd', q{SELECT to_regnamespace('topk_internal')}),
	'', 'dropping the extension leaves nothing behind');

done_testing();
