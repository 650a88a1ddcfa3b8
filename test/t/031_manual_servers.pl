# The examples of the manual that need several servers: a subscription, and postgres_fdw.
use strict;
use warnings;

use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkCluster qw(run_sql assert_sql_fails);
use TopkManual  qw(get_example);
use TopkTest    qw(start_node wait_until);

my $remote       = start_node('remote', init => { allows_streaming => 'logical' });
my $local        = start_node('local');
my $create_table = 'CREATE TABLE hits (ts timestamptz, url text, country text)';
my $insert       = "INSERT INTO hits SELECT now(), '/' || i % 2, 'US' FROM generate_series(1, 3) i";
my $ranking      = "SELECT string_agg(item || '=' || count, ' ' ORDER BY rank) FROM topk('pages', 'all')";
my $address      = "host '${\$remote->host}', port '${\$remote->port}'";

subtest 'subscription' => sub {
	my ($publish, $subscribe) = split /^(?=-- On the subscriber)/m,
	  get_example('docs/ingestion.md', 'subscription',
		"'host=production dbname=shop'" => '$$' . $remote->connstr('postgres') . '$$');

	run_sql($remote, "$create_table; $insert; $publish");
	run_sql($local,  "DROP EXTENSION topk_window; $subscribe");
	wait_until($local, $ranking, '/1=2 /0=1', 'the initial synchronization is counted');
	run_sql($local, "DROP SUBSCRIPTION hits; SELECT topk_drop('pages'); DROP TABLE hits");
};

subtest 'federation' => sub {
	my @regions = qw(eu us asia);
	my $example = get_example('docs/scaling.md', 'federate', "host 'eu.example.com'" => $address);
	my ($create_extension, $create_server, $federate) =
	  $example =~ /\A(.*?;\n)(.*)^-- and likewise us and asia\n(.*)/ms
	  or die 'example "federate" has an unexpected structure';
	my ($error) = slurp_file('docs/scaling.md') =~ /^(ERROR: .*)$/m;

	run_sql($remote, 'CREATE ROLE ranker LOGIN');
	run_sql($local,  $create_extension);
	for my $region (@regions)
	{
		run_sql($remote, "CREATE DATABASE $region");
		$remote->safe_psql($region,
			    "CREATE EXTENSION topk_window; $create_table;"
			  . get_example('docs/scaling.md', 'node_stream')
			  . "GRANT ALL ON hits TO ranker; $insert; SELECT topk_refresh('pages')");
		run_sql($local, $create_server =~ s/\beu\b/$region/gr =~ s/'web'/'$region'/r);
	}

	$remote->safe_psql('us', "SELECT topk_alter('pages', k => 50)");
	assert_sql_fails($local, $federate, qr/\Q$error/, 'a different k raises the documented error');
	$remote->safe_psql('us', "SELECT topk_alter('pages', k => 100)");
	run_sql($local, $federate);
	wait_until($local, $ranking, '/1=6 /0=3', 'the ranking is the sum of the three regions');

	# The example shows the first of three partitions, on a server named node0.
	my ($create_parent, $create_partition) = split /^(?=CREATE FOREIGN)/m,
	  get_example('docs/scaling.md', 'partitioned');
	run_sql($local, $create_parent);
	run_sql($local, $create_partition =~ s/node0/$regions[$_]/r =~ s/(hits_|REMAINDER )0/$1$_/gr)
	  for 0 .. $#regions;
	run_sql($local, $insert);
	wait_until($local, $ranking, '/1=8 /0=4', 'rows inserted into the partitioned table are counted');

	my $asia_count = $remote->safe_psql('asia', 'SELECT count(*) FROM hits');
	my $total      = "SELECT total FROM topk('pages', 'all', 1)";

	# The two lines of the example are alternatives.
	my ($keep_history, $drop_history) = split /^/m, get_example('docs/scaling.md', 'retire');
	like(run_sql($local, "BEGIN; $keep_history $total; ROLLBACK"),
		qr/^12\z/m, 'topk_retire() keeps the events of the node');
	run_sql($local, $drop_history);
	wait_until($local, $total, 12 - $asia_count, 'keep_history => false removes them');
};

done_testing();
