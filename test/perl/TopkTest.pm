# Helpers for all TAP tests, which run in the top directory of the source tree.
package TopkTest;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run ();
use List::Util qw(sum0);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils ();
use Test::More;

our @EXPORT_OK = qw(start_node wait_until assert_oracle_passes get_data_directory
  run_and_capture run_or_die write_file);

# start_node(NAME, conf => 'settings', init => { options of init() }): a running UTF-8 server, with
# the extension in its database "postgres".
sub start_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => [ '--encoding=UTF8', '--no-locale' ], %{ $options{init} // {} });
	$node->append_conf('postgresql.conf', "timezone = 'UTC'\n" . ($options{conf} // ''));
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION topk_window');
	return $node;
}

# wait_until(NODE, QUERY, EXPECTED, NAME [, DATABASE]): polls until QUERY returns EXPECTED. Fails
# after PG_TEST_TIMEOUT_DEFAULT seconds, 60 by default.
sub wait_until
{
	my ($node, $query, $expected, $name, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	local $PostgreSQL::Test::Utils::timeout_default = $ENV{PG_TEST_TIMEOUT_DEFAULT} // 60;

	return ok($node->poll_query_until($database // 'postgres', $query, $expected), $name);
}

# assert_oracle_passes(NODE, SQL, NAME): tests that SQL, which calls the checks of test/oracle.sql,
# reports at least one case and no violation. It runs under one snapshot.
sub assert_oracle_passes
{
	my ($node, $sql, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $output = $node->safe_psql('postgres', "BEGIN ISOLATION LEVEL REPEATABLE READ; $sql; COMMIT");
	my $case_count = sum0($output =~ /^(\d+) cases checked$/mg);

	return like($output, qr/\A(?:[1-9]\d* cases checked\n?)+\z/, "$name ($case_count cases)");
}

# Returns the directory of real event data. Skips the file or subtest if TOPK_TEST_DATA is unset.
sub get_data_directory
{
	plan skip_all => 'TOPK_TEST_DATA does not name the directory of real data'
	  unless $ENV{TOPK_TEST_DATA};
	return $ENV{TOPK_TEST_DATA};
}

# run_and_capture(COMMAND...): returns the combined stdout and stderr. In list context, the exit
# status comes first.
sub run_and_capture
{
	my @command = @_;

	IPC::Run::run(\@command, '<', \undef, '>&', \my $output);
	return wantarray ? ($?, $output) : $output;
}

# run_or_die(COMMAND...): returns the combined stdout and stderr. Dies on a nonzero exit status.
sub run_or_die
{
	my @command = @_;
	my ($status, $output) = run_and_capture(@command);

	die "@command failed:\n$output" if $status;
	return $output;
}

sub write_file
{
	my ($path, $bytes) = @_;

	open(my $file, '>:raw', $path) or die "$path: $!";
	print $file $bytes;
	close($file) or die "$path: $!";
	return $path;
}

1;
