# Privileges on the functions that gain arguments survive an update, and dumps before and after it.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node run_or_die);

my $node = start_node('privileges');
my $privileges = q{
	SELECT proname, proacl FROM pg_proc
	WHERE proname IN ('topk_create', 'topk_alter', 'topk_drop', 'topk_grant') ORDER BY 1};

$node->safe_psql(
	'postgres', q{CREATE ROLE admin; CREATE ROLE deployer;
	CREATE DATABASE updated; CREATE DATABASE restored; CREATE DATABASE restored_release});
$node->safe_psql(
	'updated', q{CREATE EXTENSION topk_window VERSION '1.0.0';
	REVOKE ALL ON FUNCTION topk_create, topk_drop, topk_grant FROM PUBLIC;
	GRANT EXECUTE ON FUNCTION topk_create TO admin WITH GRANT OPTION;
	SET ROLE admin; GRANT EXECUTE ON FUNCTION topk_create TO deployer});

my $expected = $node->safe_psql('updated', $privileges);

like($expected, qr{deployer=X/admin}, 'the release has a grant by another grantor');

sub assert_dump_restores
{
	my ($database, $name) = @_;
	my $path = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

	run_or_die('pg_dump', '-f', $path, $node->connstr('updated'));
	run_or_die('psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $path, $node->connstr($database));
	return is($node->safe_psql($database, $privileges), $expected, $name);
}

assert_dump_restores('restored_release', 'a dump of the release restores them');
$node->safe_psql('updated', 'ALTER EXTENSION topk_window UPDATE');
is($node->safe_psql('updated', $privileges), $expected, 'the update keeps them');
assert_dump_restores('restored', 'a dump after the update restores them');

$node->safe_psql('postgres', "DROP DATABASE $_") for qw(restored restored_release);
like(($node->psql('updated', 'DROP ROLE deployer'))[2], qr/privileges for function topk_create/,
	'the grantee depends on the new function');

done_testing();
