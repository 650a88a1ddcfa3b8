# Helpers for the tests of streams that span several servers.
package TopkCluster;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkTest qw(assert_oracle_passes);

our @EXPORT_OK = qw(run_sql assert_sql_fails add_server install_oracle assert_windows_match);

# run_sql(NODE, SQL): returns the output of SQL in database "postgres". Dies on an error.
sub run_sql
{
	my ($node, $sql) = @_;

	return $node->safe_psql('postgres', "SET client_min_messages = error; $sql");
}

# assert_sql_fails(NODE, SQL, PATTERN, NAME): tests that SQL fails with a message that matches PATTERN.
sub assert_sql_fails
{
	my ($node, $sql, $pattern, $name) = @_;
	my ($status, undef, $error) = $node->psql('postgres', $sql);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like($status ? $error : 'the statement succeeded', $pattern, $name);
}

# add_server(COORDINATOR, NODE [, NAME]): creates a foreign server for NODE, and a user mapping for
# the superuser. NAME defaults to the name of NODE.
sub add_server
{
	my ($coordinator, $node, $name) = @_;
	my ($host, $port) = ($node->host, $node->port);

	$name //= $node->name;
	return run_sql($coordinator, qq{
		CREATE EXTENSION IF NOT EXISTS postgres_fdw;
		CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname 'postgres', batch_size '1000');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name});
}

# Loads test/oracle.sql, and creates oracle.truth as an empty table.
sub install_oracle
{
	my ($node) = @_;

	return run_sql($node,
		slurp_file('test/oracle.sql')
		  . 'CREATE TABLE oracle.truth (ts timestamptz, item text, weight bigint, value text)');
}

# assert_windows_match(NODE, STREAM, NAME [, CHECK_LENGTHS]): tests oracle.check_windows().
sub assert_windows_match
{
	my ($node, $stream, $name, $check_lengths) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$check_lengths //= 'true';
	return assert_oracle_passes($node, "SELECT oracle.check_windows('$stream', $check_lengths)", $name);
}

1;
