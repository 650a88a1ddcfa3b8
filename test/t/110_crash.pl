# Fifty immediate shutdowns under load neither lose nor duplicate an event.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);
use TopkLoad    qw(start_node_with_oracle create_load start_load assert_load_counts_match);

my $node = start_node_with_oracle('crash', conf => "max_prepared_transactions = 4\nmax_wal_size = 32MB");
my $refresh_count = 'SELECT sum(pass) FROM topk_internal.progress';

create_load($node);

# A prepared transaction counts when it commits, however many crashes later.
$node->safe_psql('postgres', "BEGIN; CALL web.write_events(100); PREPARE TRANSACTION '$_'")
  for qw(kept undone);

srand(5);
for my $round (1 .. 50)
{
	my $wait_for_load = start_load(
		$node, [qw(-c 3 -R 150 -T 600)],
		'CALL web.write_events(20)'                                                              => 20,
		'BEGIN; CALL web.write_events(5); SAVEPOINT a; CALL web.write_events(5); ROLLBACK TO a; COMMIT' => 4,
		'CALL web.reconcile_range()'                                                              => 1);

	# Crash at a random time after the worker has completed a refresh.
	$node->safe_psql(
		'postgres', qq{
		SET statement_timeout = '60s';
		DO \$\$ DECLARE before numeric := ($refresh_count); BEGIN
			WHILE ($refresh_count) = before LOOP PERFORM pg_sleep(0.005); END LOOP;
		END \$\$});
	usleep(rand 200_000);
	$node->stop('immediate');
	$wait_for_load->();
	$node->start;
	$node->safe_psql('postgres', "COMMIT PREPARED 'kept'; ROLLBACK PREPARED 'undone'")
	  if $round == 10;
}

cmp_ok($node->safe_psql('postgres', 'SELECT count(*) FROM web.hits'), '>', 500,
	'rows were written');
assert_load_counts_match($node, 'each row is counted once');
cmp_ok($node->safe_psql('postgres', 'SELECT count(*) FROM topk_reconciliations'),
	'>', 0, 'reconciliations ran');
unlike(slurp_file($node->logfile), qr/\b(ERROR|PANIC):|terminated by signal/, 'the log has no error');

done_testing();
