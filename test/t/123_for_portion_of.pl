# The leftover rows of FOR PORTION OF count as on_update says.
use strict;
use warnings;

use Test::More;
use TopkCluster qw(run_sql assert_sql_fails);
use TopkTest    qw(start_node run_or_die);

plan skip_all => 'FOR PORTION OF needs PostgreSQL 19' if (run_or_die('pg_config', '--version') =~ /(\d+)/)[0] < 19;

my $node   = start_node('portions');
my $update = "UPDATE rates FOR PORTION OF span FROM %d TO %d SET plan = 'b'";

sub refresh_and_get_counts
{
	run_sql($node, 'SELECT topk_refresh(stream) FROM topk_streams');
	return run_sql($node, q{
		SELECT string_agg(format('%s:%s=%s', stream, item, count), ' ' ORDER BY stream, item)
		FROM topk_rankings WHERE window_name = 'all'});
}

run_sql($node, q{
	CREATE TABLE rates (ts timestamptz DEFAULT now(), plan text, span int4range);
	SELECT topk_create('applying', 'rates', 'plan', 'ts', refresh_every => NULL),
		topk_create('arrival', 'rates', 'plan', NULL, refresh_every => NULL),
		topk_create('ignoring', 'rates', 'plan', 'ts', refresh_every => NULL, on_update => 'ignore');
	INSERT INTO rates (plan, span) VALUES ('a', '[0,100)')});

run_sql($node, sprintf($update, 10, 20));
is(refresh_and_get_counts(), 'applying:a=2 applying:b=1 arrival:a=1 ignoring:a=1', 'the first statement of a session');

run_sql($node, 'SELECT count(*) FROM topk_streams; DO $$ BEGIN ' . sprintf($update, 30, 40) . '; END $$');
is(refresh_and_get_counts(), 'applying:a=3 applying:b=2 arrival:a=1 ignoring:a=1', 'a nested statement');

assert_sql_fails($node,
	'WITH changed AS (' . sprintf($update, 50, 60) . ' RETURNING *) INSERT INTO rates SELECT * FROM changed',
	qr/cannot tell the new rows/, 'a statement that also inserts is refused');

done_testing();
