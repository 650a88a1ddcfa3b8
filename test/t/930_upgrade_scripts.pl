# ALTER EXTENSION UPDATE from each released version gives the catalog of a new installation.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkRelease qw(get_released_versions);
use TopkTest qw(start_node run_and_capture run_or_die write_file);

my $node             = start_node('catalogs');
my $output_directory = PostgreSQL::Test::Utils::tempdir();

# Writes the extension's catalog to a file, and returns its path. A dump for pg_upgrade defines each
# member of an extension. OIDs, transaction ids and the order of extconfig are not significant.
sub dump_catalog
{
	my ($database) = @_;
	my $dump = run_or_die('pg_dump', '--binary-upgrade', '--schema-only', $node->connstr($database));

	$dump =~ s/^.*(binary_upgrade_set_next|binary_upgrade_create_empty_extension).*\n//gm;
	$dump =~ s/^.*(relfrozenxid|^\\(un)?restrict ).*\n//gm;
	$dump =~ s/oid = '\d+'/oid/g;
	$dump .= $node->safe_psql(
		$database, q{
		SELECT extversion, relation::regclass::text, condition
		FROM pg_extension, unnest(extconfig, extcondition) config (relation, condition)
		WHERE extname = 'topk_window' ORDER BY 2});
	return write_file("$output_directory/$database.dump", "$dump\n");
}

my $expected_catalog = dump_catalog('postgres');

sub diff_catalog
{
	my ($database) = @_;
	return scalar run_and_capture('diff', '-u', $expected_catalog, dump_catalog($database));
}

for my $version (get_released_versions())
{
	my $database = "from_$version";

	$node->safe_psql('postgres', qq{CREATE DATABASE "$database"});
	$node->safe_psql($database,  "CREATE EXTENSION topk_window VERSION '$version'");
	like(diff_catalog($database), qr/^\+(CREATE|COMMENT) /m,
		"the comparison detects that $version is not updated");

	# One session locks the tables in a writer's order while the update waits.
	my $writer = $node->background_psql($database);
	my $update = $node->background_psql($database);

	$writer->query_safe('BEGIN; LOCK topk_internal.queue IN ROW EXCLUSIVE MODE');
	$update->query_until(qr/started/, "\\echo started\nALTER EXTENSION topk_window UPDATE;\n");
	$node->poll_query_until($database, 'SELECT bool_or(NOT granted) FROM pg_locks')
	  or die 'ALTER EXTENSION UPDATE does not wait for topk_internal.queue';
	is( $writer->query(
			q{SELECT count(*) FROM pg_locks JOIN pg_class ON oid = relation
			WHERE relnamespace = 'topk_internal'::regnamespace AND granted
				AND pid <> pg_backend_pid(); COMMIT}),
		0,
		"the update from $version holds no lock on a private table while it waits for one");
	$update->query_safe('SELECT 1');
	$_->quit for $writer, $update;

	is(diff_catalog($database), '', "the catalog after the update from $version");
}

done_testing();
