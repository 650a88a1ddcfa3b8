# Maintenance tools lose no event, and DDL that a private table cannot support is refused.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkLoad qw(start_node_with_oracle create_load start_load assert_load_counts_match);
use TopkTest qw(run_and_capture);

my $node = start_node_with_oracle('private_tables');

sub run_sql
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', "SET client_min_messages = warning; $sql");
}

sub assert_refused
{
	my ($sql, $name) = @_;
	my (undef, undef, $errors) = $node->psql('postgres', "\\set VERBOSITY verbose\n$sql");

	return like($errors, qr/ERROR:  0A000: table "topk_internal\.\w+" cannot have /, $name);
}

sub run_without_event_triggers
{
	my ($sql) = @_;
	my @names = qw(topk_window_before_ddl topk_window_after_ddl);

	return run_sql(
		join ';',
		(map { "ALTER EVENT TRIGGER $_ DISABLE" } @names),
		$sql, (map { "ALTER EVENT TRIGGER $_ ENABLE ALWAYS" } @names));
}

subtest 'unsupported DDL' => sub {
	my $table = 'topk_internal.queue';

	# Each command, and the command that reverts it.
	my @changes = (
		[   "CREATE TRIGGER added AFTER INSERT ON $table FOR EACH ROW EXECUTE FUNCTION do_nothing()",
			"DROP TRIGGER added ON $table"
		],
		[ "CREATE RULE added AS ON INSERT TO $table DO NOTHING", "DROP RULE added ON $table" ],
		[ "CREATE INDEX added ON $table (length(chunk))",        'DROP INDEX topk_internal.added' ],
		[   "CREATE INDEX CONCURRENTLY added ON $table (id) WHERE events > 1",
			'DROP INDEX topk_internal.added'
		],
		(   map { [ "ALTER TABLE $table ADD CONSTRAINT added $_", "ALTER TABLE $table DROP CONSTRAINT added" ] }
			  'CHECK (events >= 0)', 'UNIQUE (stream, id) DEFERRABLE',
			'EXCLUDE (stream WITH =, id WITH =)',
			'FOREIGN KEY (stream) REFERENCES topk_internal.stream (id) NOT VALID'),
		[   "CREATE TABLE added (s int8, x int8, i int8, FOREIGN KEY (s, x, i) REFERENCES $table (stream, xid, id))",
			'DROP TABLE added'
		],
		[ "ALTER TABLE $table ALTER events TYPE numeric", "ALTER TABLE $table ALTER events TYPE bigint" ],
		[ "ALTER TABLE $table SET UNLOGGED",              "ALTER TABLE $table SET LOGGED" ],
		[ "ALTER TABLE $table ADD added text",            "ALTER TABLE $table DROP added" ]);
	my $insert = q{INSERT INTO hits VALUES ('a')};

	run_sql(
		q{
		CREATE FUNCTION do_nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TABLE hits (url text);
		SELECT topk_create('hits', 'hits', 'url', NULL, refresh_every => NULL)});
	for my $change (@changes)
	{
		my ($command, $revert) = @$change;

		assert_refused($command, $command);
		run_sql($insert);
		run_without_event_triggers($command);
		assert_refused($insert, 'without event triggers, the insert fails instead');
		run_sql("$revert; $insert");
	}

	# A backend that has already checked the table checks it again after DDL.
	assert_refused(
		"$insert; BEGIN; ALTER EVENT TRIGGER topk_window_after_ddl DISABLE; $changes[0][0]; $insert; COMMIT",
		'a trigger added after the first insert of a session');
	run_sql("CREATE INDEX added ON $table USING hash (events); $insert; SELECT topk_refresh('hits')");
	is( run_sql(q{SELECT count, (SELECT count(*) FROM hits) FROM topk('hits', 'all')}),
		join('|', (2 * @changes + 2) x 2),
		'every committed row is counted, also with a plain index added');
	run_sql(q{DROP INDEX topk_internal.added; SELECT topk_drop('hits')});
};

# Runs a function beside writers and readers, which must not fail, and then compares all counts.
sub assert_no_loss_during
{
	my ($function) = @_;

	run_sql('TRUNCATE stop_request');

	# pgbench has no other clean exit than an error, so each client ends with a known one.
	my $wait_for_load = start_load(
		$node, [qw(-c 2 -T 300 -R 100)],
		"CALL web.write_events(10);\nSELECT * FROM topk('plain', 'all');\nSELECT 1 / (1 - count(*)) FROM stop_request;"
		  => 1);
	my $initial_count = run_sql('SELECT count(*) FROM web.hits');

	$node->poll_query_until('postgres', "SELECT count(*) > $initial_count FROM web.hits")
	  or die 'the writers have not started';
	$function->();
	run_sql('INSERT INTO stop_request DEFAULT VALUES');

	my (undef, $output) = $wait_for_load->();

	is_deeply([ $output =~ /ERROR:  (.*)/g ], [ ('division by zero') x 2 ], 'no client fails');
	return assert_load_counts_match($node, 'no event is lost');
}

create_load($node);
run_sql('CREATE TABLE stop_request ()');

subtest 'VACUUM FULL, CLUSTER and REINDEX' => sub {
	assert_no_loss_during(
		sub {
			run_sql(
				join '',
				map {
					"VACUUM FULL topk_internal.$_; CLUSTER topk_internal.$_ USING ${_}_pkey;
					REINDEX TABLE CONCURRENTLY topk_internal.$_;"
				} qw(stream progress queue bucket ranking));
		});
};

subtest 'pg_repack' => sub {
	plan skip_all => 'pg_repack is not installed for this server'
	  unless run_sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_repack'});

	my $file_query = q{SELECT pg_relation_filenode('web.hits_0')};

	run_sql(
		q{
		CREATE EXTENSION pg_repack;
		ALTER TABLE web.hits ADD row_id bigserial, ADD PRIMARY KEY (row_id, part)});

	my $initial_file = run_sql($file_query);

	assert_no_loss_during(
		sub {
			for my $options ([], [qw(--only-indexes -t topk_internal.queue -t topk_internal.bucket)])
			{
				my ($status, $output) =
				  run_and_capture('pg_repack', '-h', $node->host, '-p', $node->port, '-d', 'postgres', @$options);

				is($status, 0, "pg_repack @$options succeeds");
				unlike($output, qr/WARNING|ERROR/, 'without a warning');
			}
		});
	isnt(run_sql($file_query), $initial_file, 'the source is repacked');
};

unlike(slurp_file($node->logfile), qr/terminated by signal/, 'no process has crashed');

done_testing();
