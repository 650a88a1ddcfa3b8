# Compares the code paths that only the worker uses with GROUP BY: the cache of top items, and
# refreshes of several steps.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node wait_until assert_oracle_passes);

my $node = start_node('worker_rankings');

$node->safe_psql('postgres', slurp_file('test/oracle.sql'));
$node->safe_psql(
	'postgres', q{
	CREATE TABLE events (ts timestamptz, item text, weight bigint, value text);
	CREATE VIEW oracle.truth AS TABLE events;
	SELECT topk_create('live', 'events', 'item', 'ts', 'weight', dimensions => '{value}', k => 10,
		windows => '{10s,1h,all}', refresh_every => '100ms')});

my $set_timeout = "SET statement_timeout = '" . ($ENV{PG_TEST_TIMEOUT_DEFAULT} // 60) . "s';";
my $is_up_to_date = 'SELECT events = (SELECT count(*) FROM events) FROM topk_streams';

# Runs each statement, and waits until the worker has counted its events. Dies on timeout.
sub run_and_wait
{
	my @statements = @_;
	my $wait = qq{DO \$\$ BEGIN WHILE NOT ($is_up_to_date) LOOP PERFORM pg_sleep(0.02); END LOOP; END \$\$;};

	$node->safe_psql('postgres', $set_timeout . join('', map { "$_; $wait" } @statements));
	return;
}

sub assert_rankings_match
{
	my ($name) = @_;

	assert_oracle_passes(
		$node, q{
			SELECT oracle.check_windows('live');
			SELECT format('rank %s of %s is %s, not %s', rank, window_name, count, n)
			FROM topk_rankings, LATERAL (
				SELECT sum(weight) AS n FROM events WHERE ts >= coalesce(window_start, '-infinity')
				GROUP BY item ORDER BY 1 DESC OFFSET rank - 1 LIMIT 1) truth
			WHERE rank IN (1, 10) AND window_name <> '10s' AND count <> n},
		$name);
	return;
}

sub build_skewed_insert
{
	my ($round) = @_;

	return qq{
		INSERT INTO events
		SELECT now() - (i % 7) ^ 4 * interval '1s',
			floor(1e6 ^ ((hashint4(i + $round * 100000) & 1048575) / 1048576.0::float8)), 1, i % 2
		FROM generate_series(1, 8000) i};
}

run_and_wait(map { build_skewed_insert($_) } 1 .. 6);
assert_rankings_match('steady traffic');

# An item far below the cached top items must enter the ranking with all its events.
run_and_wait(map { "INSERT INTO events SELECT now(), '2500', 150, '$_'" } (0, 1, 0, 1));
assert_rankings_match('an item that rises');

run_and_wait(q{
	INSERT INTO events SELECT now(), item, -count, '0' FROM topk('live', 'all') WHERE rank <= 8});
assert_rankings_match('top items with negative weights');

# A backlog that takes several steps is published atomically.
$node->safe_psql(
	'postgres', q{
	INSERT INTO events SELECT now() - i * interval '1s', i || repeat('x', 12000), 1
	FROM generate_series(1, 10000) i});
is( $node->safe_psql(
		'postgres', $set_timeout . q{
		CREATE TEMP TABLE samples (ranking_total bigint, bucket_total bigint);
		DO $$
		BEGIN
			WHILE (SELECT max(ranking_total) FROM samples) IS DISTINCT FROM (SELECT sum(weight) FROM events) LOOP
				INSERT INTO samples SELECT (SELECT total FROM topk('live', 'all', 1)),
					(SELECT total FROM topk_between('live', '-infinity', 'infinity', 1));
			END LOOP;
		END
		$$;
		SELECT count(*) FROM samples
		WHERE ranking_total <> bucket_total OR
			(SELECT sum(weight) FROM events) - ranking_total NOT IN (0, 10000)}),
	0,
	'no reader sees a partial refresh');
wait_until($node, $is_up_to_date, 't', 'the backlog is counted');

# A late event does not make the worker rescan a large window immediately. topk_refresh() does.
$node->safe_psql(
	'postgres', q{
	SELECT topk_drop('live');
	TRUNCATE events;
	CREATE INDEX ON events (ts);
	SELECT topk_create('finalized', 'events', 'item', 'ts', exact => true, refresh_every => '100ms');
	INSERT INTO events SELECT '2024-05-01', 'large' FROM generate_series(1, 600000)});
wait_until($node, 'SELECT sum(adjustment) FROM topk_ledger', 600000, 'the worker finalizes a day');
$node->safe_psql('postgres',
	q{INSERT INTO events VALUES ('2024-05-01', 'large'), ('2024-05-02', 'small')});
wait_until($node, 'SELECT sum(adjustment) FROM topk_ledger', 600001,
	'the worker finalizes only the new day');
wait_until(
	$node, q{SELECT sum(adjustment) FROM topk_refresh('finalized'), topk_ledger},
	600002, 'topk_refresh finalizes the day of the late event');

done_testing();
