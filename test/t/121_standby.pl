# A standby serves reads without a worker, and resumes refreshes after promotion.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use PostgreSQL::Test::Cluster;
use TopkLoad qw(start_node_with_oracle create_load assert_load_counts_match);
use TopkTest qw(wait_until);

my $primary = start_node_with_oracle(
	'primary',
	init => { allows_streaming => 1 },
	conf => q{
	shared_buffers = 16MB
	max_worker_processes = 3
	max_logical_replication_workers = 0
	hot_standby_feedback = on});

create_load($primary);
$primary->safe_psql('postgres',
	'CALL web.write_events(1000); ALTER TABLE web.hits_0 SET (parallel_workers = 3)');
$primary->backup('base');

my %standbys;
for my $preload ('', 'topk_window')
{
	my $standby = $standbys{$preload} = PostgreSQL::Test::Cluster->new("standby$preload");

	$standby->init_from_backup($primary, 'base', has_streaming => 1);
	$standby->append_conf('postgresql.conf', "shared_preload_libraries = '$preload'");
	$standby->start;
}
$primary->safe_psql('postgres', 'CALL web.write_events(1000)');
$primary->wait_for_catchup($_) for values %standbys;
assert_load_counts_match($_, $_->name . ' serves reads') for values %standbys;

my $standby = $standbys{''};
like(
	$standby->safe_psql(
		'postgres', q{
		SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
		SET max_parallel_workers_per_gather = 3;
		EXPLAIN (ANALYZE) SELECT count(*) FROM web.hits_0}),
	qr/Workers Launched: 3/,
	'reads on a standby use no worker slot');
like(
	($standby->psql('postgres', q{SELECT topk_refresh('plain')}))[2],
	qr/read-only transaction/,
	'topk_refresh() fails on a standby');

# An open transaction blocks the worker, so that the standbys inherit a backlog.
my $lock_session = $primary->background_psql('postgres');
$lock_session->query_safe('BEGIN; SELECT topk_refresh(stream) FROM topk_streams');
$primary->safe_psql('postgres', 'CALL web.write_events(500)');
$primary->wait_for_catchup($_) for values %standbys;
is($standby->safe_psql('postgres', 'SELECT sum(backlog) FROM topk_streams'),
	1500, 'a backlog replicates');
$primary->stop('immediate');
eval { $lock_session->quit };

$_->promote for values %standbys;
wait_until($standbys{topk_window}, 'SELECT count(*) FROM topk_internal.queue WHERE stream > 0',
	0, 'with preloading, a promotion starts the worker');
for my $promoted (values %standbys)
{
	assert_load_counts_match($promoted, $promoted->name . ' processes the backlog');
	$promoted->safe_psql('postgres', 'CALL web.write_events(100); CALL web.reconcile_range()');
	assert_load_counts_match($promoted, $promoted->name . ' counts new rows');
}

done_testing();
