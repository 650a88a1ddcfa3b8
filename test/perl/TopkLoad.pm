# Helpers for load tests: one stream of each kind, concurrent writers, and their oracle.
package TopkLoad;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkTest qw(start_node wait_until write_file);

our @EXPORT_OK = qw(start_node_with_oracle install_count_oracle create_load start_load
  assert_load_counts_match assert_counts_match);

sub install_count_oracle
{
	my ($node, $database) = @_;

	$node->safe_psql($database, slurp_file('test/counted.sql'));
	return;
}

# As start_node(), with test/counted.sql loaded, and without logging each statement.
sub start_node_with_oracle
{
	my ($name, %options) = @_;
	my $node =
	  start_node($name, %options, conf => "log_statement = none\n" . ($options{conf} // ''));

	install_count_oracle($node, 'postgres');
	return $node;
}

# assert_counts_match(NODE, STREAM, ROWS, NAME [, DATABASE]): waits until the ranking of STREAM
# equals GROUP BY over ROWS, as counted.compare_counts() takes them. Fails on timeout.
sub assert_counts_match
{
	my ($node, $stream, $rows, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return wait_until($node, "SELECT counted.compare_counts('$stream', \$q\$$rows\$q\$)", 'match', @rest);
}

sub create_load
{
	my ($node) = @_;

	$node->safe_psql('postgres', slurp_file('test/load.sql'));
	return;
}

# start_load(NODE, [pgbench options], SCRIPT => WEIGHT...): starts pgbench in the background.
# Returns a function that waits for it to exit, and returns its exit status and output.
sub start_load
{
	my ($node, $options, %weights) = @_;
	my $directory =  PostgreSQL::Test::Utils::tempdir;
	my @scripts = sort keys %weights;
	my @files =
	  map { ('-f', write_file("$directory/$_", $scripts[$_]) . "\@$weights{$scripts[$_]}") }
	  0 .. $#scripts;
	my $run = IPC::Run::start([ 'pgbench', '-n', @$options, @files, $node->connstr('postgres') ],
		'<', \undef, '>&', \my $output);

	return sub { $run->finish; return ($run->full_result(0), $output) };
}

# Waits until all streams of test/load.sql match their source rows. Fails on timeout.
sub assert_load_counts_match
{
	my ($node, @rest) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return wait_until($node, 'SELECT web.compare_counts()', 'match', @rest);
}

1;
