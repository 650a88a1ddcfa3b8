# Access to the released versions, for the upgrade tests.
package TopkRelease;

use strict;
use warnings;

use Exporter 'import';
use File::Basename 'dirname';
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use TopkTest qw(run_or_die);

our @EXPORT_OK = qw(get_current_version get_released_versions get_install_path);

# Returns default_version of the control file.
sub get_current_version
{
	return (slurp_file('topk_window.control') =~ /^default_version = '(.*)'/m)[0];
}

# Returns the versions in test/released/releases.txt that precede the current one. Dies if there is
# none, or if the list differs from the dated sections of CHANGELOG.md.
sub get_released_versions
{
	my $current = get_current_version();
	my @listed = sort grep { $_ ne $current } slurp_file('test/released/releases.txt') =~ /^(\d\S*)/mg;
	my @dated = sort grep { $_ ne $current } slurp_file('CHANGELOG.md') =~ /^## (\S+) \(\d/mg;

	die "test/released/releases.txt lists no version before $current" unless @listed;
	die "test/released/releases.txt lists (@listed), but CHANGELOG.md has (@dated)"
	  if "@listed" ne "@dated";
	return @listed;
}

# get_install_path([VERSION]): returns the install_path of a PostgreSQL installation with that
# release, or by default with the current version. Skips the file or subtest if scripts/test could
# not build the release.
sub get_install_path
{
	my ($version) = @_;

	return dirname(run_or_die('pg_config', '--bindir') =~ s/\n//r) unless $version;

	my $root = "$ENV{TOPK_RELEASE_ROOT}/$version";

	plan skip_all => slurp_file("$root.skipped") =~ s/\n//r if -e "$root.skipped";
	die "version $version is not installed in $root" unless -d $root;
	return $root . dirname(run_or_die($ENV{PG_CONFIG}, '--bindir') =~ s/\n//r);
}

1;
