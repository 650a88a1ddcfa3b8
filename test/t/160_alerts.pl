# Alerts from the worker reach a listening client, exactly once and in order, through crashes and restores.
use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'usleep';
use TopkTest qw(start_node wait_until run_or_die);

my $node = start_node('alerts');

$node->safe_psql('postgres', qq{
	CREATE TABLE $_ (ts timestamptz DEFAULT now(), ip text);
	SELECT topk_create('$_', '$_', 'ip', 'ts', refresh_every => '100ms');
	SELECT topk_create_alert('$_', '$_', 'all', 3, channel => 'Alerts "x"')}) for qw(logins signups);

sub insert_events
{
	my ($table, $ip, $database) = @_;
	return $node->safe_psql($database // 'postgres', "INSERT INTO $table (ip) SELECT '$ip' FROM generate_series(1, 3)");
}

my ($input, $output) = (qq{LISTEN "Alerts ""x""";\n\\echo listening\n}, '');
my $listener = IPC::Run::start([ 'psql', '-XqAt', '-d', $node->connstr('postgres') ],
	\$input, \$output, IPC::Run::timeout(120));

# psql prints the notifications that it has received after each command.
sub wait_for_output
{
	my ($pattern) = @_;

	until ($output =~ $pattern)
	{
		$input .= ";\n";
		$listener->pump_nb;
		usleep(20_000);
	}
	return ($output =~ $pattern)[0];
}

wait_for_output(qr/listening/);
insert_events('logins', 'first');

my $first_id = wait_for_output(qr/with payload "(\d+)"/);
is($node->safe_psql('postgres', "SELECT alert, item, event FROM topk_alert_events WHERE id = $first_id"),
	'logins|first|triggered', 'the payload is the id of the event');

# A transaction that has recorded an event delays no other stream, and gets the later id.
$input .= "BEGIN; INSERT INTO logins (ip) VALUES ('slow'), ('slow'), ('slow'); SELECT topk_refresh('logins');\n\\echo refreshed\n";
wait_for_output(qr/refreshed/);
insert_events('signups', 'fast');
wait_until($node, "SELECT item FROM topk_alert_events WHERE id > $first_id", 'fast', 'an open refresh blocks no other alert');
$input .= "COMMIT;\n\\q\n";
$listener->finish;
is($node->safe_psql('postgres', "SELECT string_agg(item, ' ' ORDER BY id) FROM topk_alert_events"),
	'first fast slow', 'ids are in commit order');

srand(19);
for my $round (1 .. 4)
{
	insert_events($_, "crash$round") for qw(logins signups);
	usleep(rand 200_000);
	$node->stop('immediate');
	$node->start;
}
wait_until($node, "SELECT count(*), count(DISTINCT (alert, item)) FROM topk_alert_events WHERE item ~ 'crash'",
	'8|8', 'each change is recorded once through crashes');

my $last_id = $node->safe_psql('postgres', 'SELECT max(id) FROM topk_alert_events');

for my $case ([ 'whole', '11', '--no-comments' ], [ 'schema_only', '0', '--schema-only' ])
{
	my ($database, $event_count, $option) = @$case;
	my $file = $node->basedir . "/$database.sql";

	run_or_die('pg_dump', $option, '-f', $file, $node->connstr('postgres'));
	$node->safe_psql('postgres', "CREATE DATABASE $database");
	run_or_die('psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $file, $node->connstr($database));
	insert_events('logins', 'restored', $database);
	wait_until($node, "SELECT count(*) FILTER (WHERE id <= $last_id), string_agg(item, ' ') FILTER (WHERE id > $last_id) FROM topk_alert_events",
		"$event_count|restored", "after a restore ($database), alerts go on with greater ids", $database);
}

done_testing();
