# Installed from a clone, from the PGXN archive or from the Debian package, the README's example runs.
use strict;
use warnings;

use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(run_and_capture run_or_die write_file);

my $dir = PostgreSQL::Test::Utils::tempdir();
my ($version) = slurp_file('topk_window.control') =~ /^default_version = '(.*)'/m;

my $meta = decode_json(slurp_file('META.json'));
is_deeply(
	[
		$meta->{version},
		$meta->{provides}{topk_window}{version},
		slurp_file('debian/changelog') =~ /\((.*?)\)/,
		slurp_file('CHANGELOG.md') =~ /^## (\S+)/m
	],
	[ ($version) x 4 ],
	'every file names the same version');

my ($example) = slurp_file('README.md') =~ /^```sql\n(.*?)^```/ms;
write_file("$dir/example.sql", "DROP EXTENSION topk_window;\n$example");

sub assert_example_runs
{
	my ($destdir, $name) = @_;
	local $ENV{TOPK_DESTDIR} = $destdir;
	my ($status, $output) =
	  run_and_capture('scripts/cluster', 'psql', '-X', '-v', 'ON_ERROR_STOP=1', '-f', "$dir/example.sql");

	ok(!$status && $output =~ /^ rank \|.*\n.*\n +1 \|/m, "the example ranks, $name")
	  or diag $output;
	return;
}

# Packaging is what is tested here, so the builds are the quickest that there are.
$ENV{COPT} = $ENV{DEB_CFLAGS_APPEND} = '-O0 -g0';

sub install_from
{
	my ($source) = @_;

	run_or_die('make', '-C', $source, 'install', "DESTDIR=$source.root");
	return "$source.root";
}

my @git = ('git', '-C', "$dir/origin", '-c', 'user.name=test', '-c', 'user.email=test@invalid');
run_or_die('cp', '-R', '.', "$dir/origin");
run_or_die(@git, @$_) for [ 'init', '-q' ], [ 'add', '.' ], [ 'commit', '-qm', 'Test' ];
run_or_die('git', 'clone', '-q', "file://$dir/origin", "$dir/clone");
assert_example_runs(install_from("$dir/clone"), 'from a clone');
{
	local $ENV{TOPK_DESTDIR} = "$dir/clone.root";
	my ($regress) = map { m{(\w+)\.sql$} } glob 'sql/*.sql';
	my ($isolation) = map { m{([-\w]+)\.spec$} } glob 'test/isolation/specs/*.spec';
	my ($status, $output) = run_and_capture('scripts/cluster', 'make', '-C', "$dir/clone", 'installcheck',
		"REGRESS=$regress", 'ISOLATION=' . ($isolation // ''));

	ok(!$status && $output =~ /tests passed/, 'make installcheck runs its suites') or diag $output;
}
is(run_or_die('git', '-C', "$dir/clone", 'status', '--short'), '', 'a build leaves the clone clean');

run_or_die('make', '-C', "$dir/clone", 'dist');
run_or_die('python3', '-m', 'zipfile', '-e', "$dir/clone/build/topk_window-$version.zip", $dir);
ok(-f "$dir/topk_window-$version/META.json", 'the archive has META.json at its top');
assert_example_runs(install_from("$dir/topk_window-$version"), 'from the archive');

SKIP:
{
	skip 'the Debian package needs "scripts/setup deb" and a Debian server', 2
	  if (run_and_capture('sh', '-c', 'dpkg -s debhelper postgresql-server-dev-all'))[0]
	  || run_or_die($ENV{PG_CONFIG}, '--bindir') !~ m{^/usr/lib/postgresql/};

	local $ENV{PG_SUPPORTED_VERSIONS} = (run_or_die($ENV{PG_CONFIG}, '--version') =~ /(\d+)/)[0];
	run_or_die('make', '-C', "$dir/clone", 'deb');
	run_or_die('dpkg-deb', '-x', glob("$dir/clone/build/deb/*-topk-window_*.deb"), "$dir/deb.root");
	assert_example_runs("$dir/deb.root", 'from the Debian package');
	like(slurp_file((glob "$dir/deb.root/usr/share/doc/*/copyright")[0]), qr/xxHash.*Yann Collet/s,
		'the package has the notice of xxHash');
}

done_testing();
