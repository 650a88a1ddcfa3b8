# Streams on a subscription's targets, with nothing installed on the publisher.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use PostgreSQL::Test::Cluster;
use TopkLoad qw(start_node_with_oracle assert_counts_match);
use TopkTest qw(wait_until);

my $publisher = PostgreSQL::Test::Cluster->new('publisher');
$publisher->init(allows_streaming => 'logical', extra => [ '--encoding=UTF8', '--no-locale' ]);
$publisher->append_conf('postgresql.conf',
	"logical_decoding_work_mem = 64kB\nmax_prepared_transactions = 2");
$publisher->start;

my $subscriber = start_node_with_oracle(
	'subscriber',
	conf => q{
	wal_retrieve_retry_interval = 100ms
	max_worker_processes = 16
	max_prepared_transactions = 2});
my $connection = $publisher->connstr('postgres');
my $columns    = '(id bigint, url text, ts timestamptz)';

sub run_on_publisher { return $publisher->safe_psql('postgres', shift) }

# Each table gets the same rows.  Every tenth id comes twice.
run_on_publisher(
	qq{
	CREATE TABLE stored $columns;
	CREATE TABLE parted $columns;
	CREATE TABLE sunk $columns;
	ALTER TABLE stored REPLICA IDENTITY FULL;
	CREATE SEQUENCE ids;
	CREATE PROCEDURE write(n int) LANGUAGE sql AS \$\$
		WITH ids AS (SELECT nextval('ids') AS id FROM generate_series(1, n)),
		rows AS (SELECT id, 'u' || id % 13, now() FROM ids, generate_series(0, (id % 10 = 0)::int)),
		a AS (INSERT INTO stored TABLE rows),
		b AS (INSERT INTO parted TABLE rows)
		INSERT INTO sunk TABLE rows \$\$;
	CREATE PUBLICATION changes FOR TABLE stored, parted;
	CREATE PUBLICATION inserts FOR TABLE sunk WITH (publish = 'insert');
	CALL write(1000)});

# Compares the streams of the subscriber with the rows on the publisher.
sub assert_all_streams_match
{
	my ($name) = @_;
	my ($all, $unique) = map {
		run_on_publisher(
			qq{
			SELECT format('url FROM (VALUES %s) v (url, n), generate_series(1, n)',
				string_agg(format('(%L, %s)', url, n), ', '))
			FROM (SELECT url, count($_ id) AS n FROM stored GROUP BY url) counts})
	} '', 'DISTINCT';

	return subtest $name => sub {
		assert_counts_match($subscriber, $_,       $all,    $_) for qw(stored parted sunk);
		assert_counts_match($subscriber, 'unique', $unique, 'unique');
	};
}

for my $options ('binary = false', 'binary = true, streaming = on, two_phase = on')
{
	$subscriber->safe_psql(
		'postgres', qq{
		CREATE TABLE stored $columns;
		ALTER TABLE stored REPLICA IDENTITY FULL;
		CREATE TABLE parted $columns PARTITION BY HASH (id);
		CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE sunk $columns USING topk_sink;
		SELECT topk_create(t, t::regclass, 'url', 'ts', refresh_every => '100ms')
		FROM unnest('{stored,parted,sunk}'::text[]) t;
		SELECT topk_create('unique', 'sunk', 'url', 'ts', event_id => 'id', exact => true,
			refresh_every => '100ms');
		CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		CREATE SUBSCRIPTION ranked CONNECTION \$\$$connection\$\$
		PUBLICATION changes, inserts WITH ($options)});
	run_on_publisher('CALL write(10);' x 20);
	assert_all_streams_match("$options: the initial sync, under writes");
	$subscriber->wait_for_subscription_sync($publisher, 'ranked');

	run_on_publisher(
		q{
		CALL write(1);
		UPDATE stored SET ts = ts WHERE id < 5;
		BEGIN; CALL write(1000); SAVEPOINT a; CALL write(1000); ROLLBACK TO a; CALL write(10); COMMIT;
		BEGIN; CALL write(1000); ROLLBACK;
		BEGIN; CALL write(5); PREPARE TRANSACTION 'kept'; COMMIT PREPARED 'kept';
		BEGIN; CALL write(5); PREPARE TRANSACTION 'undone'; ROLLBACK PREPARED 'undone';
		CALL write(1)});
	assert_all_streams_match("$options: applied changes");
	wait_until($publisher,
		q{SELECT stream_txns > 0 FROM pg_stat_replication_slots WHERE slot_name = 'ranked'},
		't', 'some transactions were streamed')
	  if $options =~ /streaming/;

	run_on_publisher('CALL write(100);' x 10);
	$subscriber->stop('immediate');
	$subscriber->start;
	run_on_publisher('CALL write(1)');
	assert_all_streams_match("$options: a crash of the subscriber");

	$subscriber->safe_psql(
		'postgres', q{
		DROP SUBSCRIPTION ranked;
		SELECT topk_drop(stream) FROM topk_streams;
		DROP TABLE stored, parted, sunk});
}

# A server that publishes all its tables, including those of topk_internal
my (undef, undef, $warning) = $publisher->psql(
	'postgres', q{
	CREATE PUBLICATION everything FOR ALL TABLES;
	SELECT pg_create_logical_replication_slot('everything', 'pgoutput');
	CREATE EXTENSION topk_window;
	SELECT topk_create('local', 'stored', 'url', 'ts', event_id => 'id', exact => true);
	CALL write(100)});
like($warning, qr/WARNING: +publication "everything" publishes all tables/,
	'topk_create() warns about a FOR ALL TABLES publication');
wait_until($publisher,
	q{SELECT total = (SELECT count(DISTINCT id) FROM stored) FROM topk('local', 'all', 1)},
	't', 'the stream on the publisher is refreshed');
cmp_ok(
	run_on_publisher(
		q{
		SELECT topk_drop('local') \g /dev/null
		SELECT count(*) FROM pg_logical_slot_get_binary_changes('everything', NULL, NULL,
			'proto_version', '1', 'publication_names', 'everything')}),
	'>',
	300,
	'logical decoding still works');

done_testing();
