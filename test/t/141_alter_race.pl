# A writer finds its stream even if topk_alter() commits in the middle of the lookup.
use strict;
use warnings;

use IPC::Run ();
use Test::More;
use TopkTest qw(start_node);

my $node = start_node('alter_race');

sub start_process
{
	my @command = @_;
	my $process = { input => '', output => '' };

	$process->{harness} = IPC::Run::start(\@command, '<', \$process->{input}, '>&',
		\$process->{output}, IPC::Run::timeout(120));
	return $process;
}

sub wait_for_output
{
	my ($process, $pattern) = @_;

	$process->{harness}->pump while $process->{output} !~ $pattern && $process->{harness}->pumpable;
	return $process->{output} =~ $pattern;
}

# Inserts 1000 rows. gdb stops the writer once its lookup has read the index entry of the stream's
# definition but not the row, and runs topk_alter().
sub insert_during_alter
{
	my ($table, $isolation, $k) = @_;
	my @psql = ('psql', '-XAtq', '-h', $node->host, '-p', $node->port, '-d', 'postgres');
	my $writer = start_process(@psql);

	$writer->{input} = "BEGIN ISOLATION LEVEL $isolation; SELECT pg_backend_pid();\n";

	my ($pid) = wait_for_output($writer, qr/^(\d+)\n/);
	my $debugger = start_process(
		qw(gdb -nx -batch -iex), 'set debuginfod enabled off', '-p', $pid,
		map { ('-ex', $_) } 'handle SIGUSR1 SIGURG nostop noprint pass',
		'tbreak systable_getnext_ordered', 'shell echo attached', 'continue', 'tbreak btgettuple',
		'continue', 'finish',
		qq{shell @psql -c "SELECT 'altered', topk_alter('$table', k => $k)"}, 'detach');

	wait_for_output($debugger, qr/^attached$/m);
	plan skip_all => 'this system does not permit ptrace'
	  if $debugger->{output} =~ /ptrace: Operation not permitted/;
	$writer->{input} = "INSERT INTO $table SELECT 'a' FROM generate_series(1, 1000); COMMIT;\n\\q\n";
	$writer->{harness}->finish;
	$debugger->{harness}->finish;
	like(
		$debugger->{output},
		qr/Temporary breakpoint 2, .*btgettuple.*^altered/ms,
		'topk_alter() commits during the lookup');
	return is($writer->{output}, "$pid\n", 'the insert succeeds');
}

# An index on k makes each topk_alter() a non-HOT update, as a full page would.
$node->safe_psql(
	'postgres', q{
	CREATE INDEX ON topk_internal.stream (k);
	CREATE TABLE stored (url text);
	CREATE TABLE sunk (url text) USING topk_sink;
	SELECT topk_create(name, name::regclass, 'url', NULL, refresh_every => NULL)
	FROM unnest('{stored,sunk}'::text[]) name});

for my $case ([ 'stored', 'READ COMMITTED', 10, 1000 ], [ 'stored', 'SERIALIZABLE', 20, 2000 ],
	[ 'sunk', 'READ COMMITTED', 10, 1000 ])
{
	my ($table, $isolation, $k, $expected) = @$case;

	subtest "$table, $isolation" => sub {
		insert_during_alter($table, $isolation, $k);
		$node->safe_psql('postgres', "SELECT topk_refresh('$table')");
		is($node->safe_psql('postgres', "SELECT count FROM topk('$table', 'all')"),
			$expected, 'every row is counted');
	};
}

is( $node->safe_psql(
		'postgres', q{
		BEGIN ISOLATION LEVEL SERIALIZABLE;
		INSERT INTO stored VALUES ('b');
		INSERT INTO sunk VALUES ('b');
		SELECT sum(backlog) FROM topk_streams;
		SELECT count(*) > 0 FROM stored;
		SELECT DISTINCT relation::regclass FROM pg_locks WHERE mode = 'SIReadLock';
		COMMIT}),
	"0\nt\nstored",
	'a serializable transaction takes no predicate lock on a private table');

done_testing();
