# On PostgreSQL 18 and later, the extension and its workers run from outside the server's directories.
use strict;
use warnings;

use File::Basename 'dirname';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(wait_until run_or_die);

sub read_pg_config
{
	my ($pg_config, $option) = @_;
	return run_or_die($pg_config, $option) =~ s/\n//r;
}

# The real installations lack the extension. The runner's copies of them have it.
my @real_configs = ($ENV{PG_CONFIG}, split ' ', $ENV{TOPK_OTHER_PG_CONFIGS} // '');
my @copied_configs = ('pg_config', map { "$_/pg_config" } split ' ', $ENV{TOPK_OTHER_BINDIRS} // '');
my ($index) = grep { (read_pg_config($real_configs[$_], '--version') =~ /(\d+)/)[0] >= 18 } 0 .. $#real_configs;

plan skip_all => 'extension_control_path needs PostgreSQL 18' unless defined $index;

my $node = PostgreSQL::Test::Cluster->new('path', install_path => dirname(read_pg_config($real_configs[$index], '--bindir')));
my ($share_directory, $library_directory) = map { read_pg_config($copied_configs[$index], $_) } '--sharedir', '--pkglibdir';

$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
$node->start;
plan skip_all => 'the server has the extension in its own directories'
  if $node->safe_psql('postgres', "SELECT count(*) FROM pg_available_extensions WHERE name = 'topk_window'");

$node->append_conf('postgresql.conf',
	"extension_control_path = '$share_directory:\$system'\ndynamic_library_path = '$library_directory:\$libdir'");
$node->reload;
wait_until($node, "SELECT count(*) FROM pg_available_extensions WHERE name = 'topk_window'", '1', 'a reload finds the extension');
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION topk_window;
	CREATE TABLE hits (ts timestamptz DEFAULT now(), url text);
	SELECT topk_create('pages', 'hits', 'url', 'ts');
	INSERT INTO hits (url) VALUES ('/a'), ('/a')});
wait_until($node, "SELECT item, count FROM topk('pages', '1h')", '/a|2', 'a worker ranks new rows');

$node->restart;
$node->safe_psql('postgres', "INSERT INTO hits (url) VALUES ('/a')");
wait_until($node, "SELECT item, count FROM topk('pages', '1h')", '/a|3', 'also after a restart');

done_testing();
