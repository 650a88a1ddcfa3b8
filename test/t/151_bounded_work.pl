# The worker's transactions stay small with very many slices, and a held snapshot slows no refresh.
use strict;
use warnings;

use Test::More;
use TopkTest qw(start_node wait_until);

my $node = start_node('bounded', conf => "autovacuum = off\nmax_prepared_transactions = 1");
sub run_sql { return $node->safe_psql('postgres', shift) }

subtest 'many new slices' => sub {
	run_sql(q{
		CREATE TABLE wide (ts timestamptz DEFAULT now(), item text, weight bigint, value integer);
		SELECT topk_create('wide', 'wide', 'item', 'ts', weight => 'weight', dimensions => '{value}');
		SELECT topk_refresh('wide');
		INSERT INTO wide (item, weight, value) SELECT 'u' || i % 10, 1, i FROM generate_series(1, 40000) i});
	wait_until($node, q{SELECT total FROM topk('wide', 'all', 1)}, 40000, 'they are counted');
	is( run_sql(
			q{SELECT count(*) >= 3, max(count) < 20000, sum(count) FROM (
				SELECT count(*) FROM topk_internal.slice WHERE id <> 0 GROUP BY xmin::text) transactions}),
		't|t|40000', 'in several transactions');
	is( run_sql(
			q{SELECT count(*), (SELECT count(*) FROM topk_internal.slice WHERE id <> 0 AND due < 2 ^ 62)
				FROM topk_internal.bucket WHERE slice <> 0}),
		'40000|0', 'each has one part, and is never due');
	is(run_sql(q{SELECT item, count FROM topk('wide', '1h', dimension => 'value', value => '39997')}),
		'u7|1', 'a slice is read');

	# This marks every slice as due, as a reconciliation or a new window does.
	run_sql(q{BEGIN; SELECT topk_refresh('wide');
		UPDATE topk_internal.slice SET due = -9223372036854775808 WHERE stream > 0; COMMIT});
	wait_until($node, 'SELECT count(*) FROM topk_internal.slice WHERE due < 0', 0, 'due slices are processed');
	is( run_sql(
			q{SELECT max(count) < 20000 FROM (
				SELECT count(*) FROM topk_internal.slice GROUP BY xmin::text) transactions}),
		't', 'also in several transactions');

	run_sql(q{SELECT topk_alter('wide', dimensions => '{}')});
	wait_until(
		$node, q{SELECT slice_count, (SELECT count(*) FROM topk_internal.slice WHERE id <> 0),
			(SELECT count(*) FROM topk_internal.bucket WHERE slice <> 0) FROM topk_internal.progress},
		'0|0|0', 'the worker deletes the slices of a dropped dimension');
	run_sql(q{SELECT topk_drop('wide')});
};

subtest 'slices that repeat' => sub {
	run_sql(q{
		CREATE TABLE spread (ts timestamptz, item text, value integer);
		SELECT topk_create('spread', 'spread', 'item', 'ts', dimensions => '{value}', refresh_every => NULL);
		SELECT topk_refresh('spread', '2024-01-01Z'), setseed(0);
		INSERT INTO spread SELECT '2024-01-01Z', 'x', floor(random() * 30000) FROM generate_series(1, 150000);
		SELECT topk_refresh('spread', '2024-01-01Z')});
	is( run_sql(
			q{SELECT count(*) = (SELECT count(DISTINCT value) FROM spread)
				FROM topk_internal.bucket WHERE slice <> 0}),
		't', 'one step writes one part for each');
	is( run_sql(
			q{SELECT count = (SELECT count(*) FROM spread WHERE value = 7)
				FROM topk('spread', '1h', dimension => 'value', value => '7')}),
		't', 'with all of its events');
	run_sql(q{SELECT topk_drop('spread')});
};

# Buffer accesses measure the cost whatever the machine's load.
subtest 'a held snapshot' => sub {
	run_sql(q{
		CREATE TABLE held (ts timestamptz, item text, value integer);
		SELECT topk_create('held', 'held', 'item', 'ts', dimensions => '{value}', windows => '{10s}',
			refresh_every => NULL);
		CREATE TABLE costs (number integer, buffers bigint);
		CREATE PROCEDURE refresh_repeatedly() LANGUAGE plpgsql AS $$
		DECLARE
			at timestamptz;
			plan json;
		BEGIN
			FOR i IN 0 .. 599 LOOP
				at := timestamptz '2024-01-01Z' + i * interval '1s';
				INSERT INTO held SELECT at, 'u' || i % 3, v FROM generate_series(1, 10) v;
				EXECUTE format('EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT topk_refresh(''held'', %L)', at)
					INTO plan;
				INSERT INTO costs VALUES (i, (plan -> 0 -> 'Plan' ->> 'Shared Hit Blocks')::bigint);
				COMMIT;
			END LOOP;
		END $$;
		BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'held';
		CALL refresh_repeatedly()});

	my ($early, $late) = split /\|/, run_sql(
		q{SELECT round(avg(buffers) FILTER (WHERE number BETWEEN 120 AND 179)),
			round(avg(buffers) FILTER (WHERE number >= 540)) FROM costs});
	cmp_ok($late, '<', 1.5 * $early, "a refresh costs $early buffers, and later $late");
};

done_testing();
