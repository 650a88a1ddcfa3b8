# topk_stat_streams, and the files of monitoring/ in the real exporter and the real Prometheus.
use strict;
use warnings;

use HTTP::Tiny;
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(usleep);
use TopkTest qw(start_node wait_until run_and_capture write_file);

my $node = start_node('monitoring', conf => "listen_addresses = '127.0.0.1'");
my @processes;

END { local $? = $?; $_->kill_kill(grace => 2) for @processes }

sub run_sql { return $node->safe_psql('postgres', shift) }

run_sql(q{
	CREATE ROLE monitor LOGIN IN ROLE pg_monitor;
	CREATE ROLE outsider;
	CREATE TABLE hits (url text, site text, ts timestamptz DEFAULT now());
	CREATE TABLE notes (body text) WITH (fillfactor = 10);
	SELECT topk_create('pages', 'hits', 'url', 'ts', dimensions => '{site}', refresh_every => '100ms');
	INSERT INTO hits SELECT 'secret' || i % 5, 'secret' || i % 3 FROM generate_series(1, 100) i;
	INSERT INTO hits VALUES ('secret', 'secret', now() + '1 day');
	INSERT INTO notes SELECT 'secret' FROM generate_series(1, 5000)});

wait_until($node, 'SELECT events, total_refresh_time > 0 FROM topk_stat_streams', '100|t', 'the rows are counted');
is( run_sql(q{SET ROLE monitor;
	SELECT stream, state, lag < 10, backlog, events, events_future, slice_count, refresh_count > 0,
		total_refresh_time > 0, last_error_code FROM topk_stat_streams}),
	'pages|live|t|0|100|1|3|t|t|', 'pg_monitor sees a stream that it may not read');
is(run_sql('SET ROLE monitor; SELECT count(*) FROM topk_streams'), 0, 'topk_streams hides it');
is(run_sql('SET ROLE outsider; SELECT count(*) FROM topk_stat_streams'), 0, 'another role sees nothing');
is( run_sql(q{SELECT topk_grant('pages', 'outsider', 'site', 'secret1');
		SET ROLE outsider; SELECT count(*) FROM topk_stat_streams}),
	"\n0", 'even with a grant on a slice');

# The shipped files, with the addresses of this test and without the delays
my $directory = PostgreSQL::Test::Utils::tempdir;
my ($exporter, $prometheus) = map { '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port } 1 .. 2;
my $port = $node->port;

is((run_and_capture(qw(promtool check rules monitoring/alert_rules.yml)))[0], 0, 'the rules are valid');
my $queries = slurp_file('monitoring/sql_exporter.yml');
$queries =~ s/localhost:5432/127.0.0.1:$port/ or die 'the connection of sql_exporter.yml has changed';
write_file("$directory/queries.yml", $queries =~ s/interval: 15s/interval: 200ms/r);
write_file("$directory/rules.yml", slurp_file('monitoring/alert_rules.yml') =~ s/for: 1m/for: 0s/gr);
write_file(
	"$directory/prometheus.yml", qq{
global: {scrape_interval: 200ms, evaluation_interval: 200ms}
rule_files: [rules.yml]
scrape_configs: [{job_name: sql, static_configs: [{targets: ['$exporter']}]}]
});

for my $command (
	[ 'prometheus-sql-exporter', "-config.file=$directory/queries.yml", "-web.listen-address=$exporter" ],
	[   'prometheus', "--config.file=$directory/prometheus.yml",
		"--web.listen-address=$prometheus", "--storage.tsdb.path=$directory/data"
	])
{
	local %ENV = (PATH => $ENV{PATH}, LOGLEVEL => 'WARN');
	push @processes, IPC::Run::start($command, '<', \undef, '>&', "$directory/$command->[0].log");
}

# wait_for_series(EXPRESSION, LABELS, EXPECTED, NAME): polls until the series of a PromQL expression,
# each as the values of LABELS, are EXPECTED.
sub wait_for_series
{
	my ($expression, $labels, $expected, $name) = @_;
	my $client   = HTTP::Tiny->new(map { $_ => undef } qw(proxy http_proxy https_proxy));
	my $deadline = time + ($ENV{PG_TEST_TIMEOUT_DEFAULT} // 60);
	my $actual   = 'no answer';
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	while ($actual ne $expected && time < $deadline)
	{
		my $response = $client->post_form("http://$prometheus/api/v1/query", { query => $expression });

		$actual = join ', ', sort map { join ' ', grep { defined } @{ $_->{metric} }{@$labels} }
		  @{ decode_json($response->{content})->{data}{result} } if $response->{success};
		usleep(100_000);
	}
	return is($actual, $expected, $name) || diag map { slurp_file($_) } glob "$directory/*.log";
}

sub wait_for_alerts
{
	return wait_for_series('ALERTS{alertstate="firing"}', [qw(alertname stream)], @_);
}

wait_for_series('sql_topk_stream_total{col="events"} == 100', [qw(database stream)],
	'postgres pages', 'Prometheus has the counters');
wait_for_alerts('', 'a healthy stream raises no alert');

run_sql(q{SELECT topk_create('broken', 'notes', 'body::int', NULL, refresh_every => '100ms')});
wait_for_alerts('TopkStreamFailing broken', 'a failed backfill raises an alert');
is( run_sql(q{SET ROLE monitor; SELECT last_error_code, s::text ~ 'secret' FROM topk_stat_streams s
		WHERE stream = 'broken'}),
	'22P02|f', 'pg_monitor sees its SQLSTATE, and not the value in its message');

run_sql(q{SELECT topk_drop('broken'); ALTER TABLE hits DISABLE TRIGGER ALL});
wait_for_alerts('TopkCaptureMissing pages', 'a disabled trigger raises another, and the first resolves');

# The lock keeps the worker from an event that was due nine minutes ago.
my $lock_session = $node->background_psql('postgres');
run_sql(q{
	SELECT topk_drop('pages');
	INSERT INTO hits VALUES ('a', 'a', now() - interval '9 minutes');
	SELECT topk_create('late', 'hits', 'url', 'ts', refresh_every => NULL);
	SELECT topk_refresh('late', now() - interval '10 minutes')});
$lock_session->query_safe('BEGIN; LOCK topk_internal.bucket IN SHARE MODE');
run_sql(q{UPDATE topk_internal.stream SET refresh_every = '1s'});
wait_for_alerts('TopkStreamLagging late', 'a stream that cannot be refreshed raises an alert');
$lock_session->quit;
wait_for_alerts('', 'which resolves when it can');

run_sql(q{INSERT INTO hits VALUES ('a', 'a', 'infinity')});
wait_for_alerts('TopkEventsSkipped late', 'an invalid event raises an alert');

done_testing();
