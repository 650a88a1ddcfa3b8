# The scripts behind "make psql" and "make test": isolation, cleanup, and the count of results.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(run_and_capture run_or_die write_file);

my $tmp = $ENV{TMPDIR} = PostgreSQL::Test::Utils::tempdir_short();

# The nested runner would otherwise delete the log directory of the runner of this test.
delete $ENV{TOPK_TEST_LOGS};

sub assert_cleaned_up
{
	my ($pid, $name) = @_;

	like($pid, qr/^\d+$/, "$name: the server had started");
	is_deeply([ glob "$tmp/*" ], [], "$name: no files are left");
	unlike(scalar run_and_capture('cat', "/proc/$pid/cmdline"), qr/postgres/, "$name: no server is left");
	return;
}

{
	local @ENV{qw(PGHOST PGDATABASE PGSERVICE)} = ("$tmp/none", 'none', 'none');
	my ($status, $output) = run_and_capture(
		'scripts/cluster', '-c', "cluster_name=it's \\", 'sh', '-c', q{
		psql -XAt -c 'SHOW cluster_name' -c 'SHOW listen_addresses' \
			-c "SELECT count(*) FROM pg_extension WHERE extname = 'topk_window'"
		stat -c %a "$PGHOST"; head -n 1 "$PGDATA/postmaster.pid"; exit 7});
	my ($name, $addresses, $extensions, $mode, $pid) = split /\n/, $output;

	is($status >> 8, 7, "the command's status is passed on");
	is($name, "it's \\", "a setting arrives as given, whatever the caller's PG* variables");
	is($addresses, '', 'there is no TCP port');
	is($extensions, 1, 'the extension is created');
	is($mode, 700, 'the socket is private');
	assert_cleaned_up($pid, 'after a failed command');
}

for my $signal (qw(INT TERM HUP))
{
	my $output = '';
	my $run = IPC::Run::start(
		[
			'setsid', 'scripts/cluster', 'sh', '-c',
			'echo $PPID $(head -n 1 "$PGDATA/postmaster.pid"); exec sleep 60'
		],
		'>', \$output, IPC::Run::timeout(120));
	$run->pump until $output =~ /\n/;
	my ($group, $pid) = split ' ', $output;
	kill $signal, -$group;
	$run->finish;
	assert_cleaned_up($pid, "after SIG$signal");
}

# The runner, on a tree of tests whose results are known.
{
	my $tree = PostgreSQL::Test::Utils::tempdir();
	run_or_die('mkdir', '-p', map { "$tree/$_" } qw(sql expected test/t));
	run_or_die('cp', '-R', 'scripts', $tree);
	run_or_die('cp', '-R', 'test/released', "$tree/test");
	write_file("$tree/sql/$_.sql", "\\echo 1\n") for qw(good bad);
	write_file("$tree/expected/good.out", "\\echo 1\n1\n");
	write_file("$tree/expected/bad.out", "\\echo 1\n2\n");
	write_file("$tree/test/t/mixed.pl", 'use Test::More; pass; pass; fail; done_testing');
	write_file("$tree/test/t/dies.pl", 'use Test::More; pass; print "no newline"; exit 3');
	write_file("$tree/test/t/skips.pl", 'use Test::More skip_all => "no data"');

	my ($status, $output) = run_and_capture("$tree/scripts/test");
	isnt($status, 0, 'a failed test fails the run');
	like($output, qr/^4 passed, 3 failed\n\z/m, 'a test that dies counts as failed');
	like($output, qr/skipped: no data/, 'a skipped file says why');
}

# Set-up, with stubs for sudo, which records its command and runs nothing, and for a compiler
# that lacks a header.
{
	my $bin = PostgreSQL::Test::Utils::tempdir();
	write_file("$bin/gcc", "#!/bin/sh\n! grep -q xxhash && echo 16\n");
	write_file("$bin/sudo", "#!/bin/sh\necho \"sudo \$*\" >&2\n");
	write_file("$bin/apt-get", "#!/bin/sh\nexit 1\n");
	chmod 0755, glob "$bin/*";
	local $ENV{PATH} = "$bin:$ENV{PATH}";

	my ($status, $output) = run_and_capture('scripts/setup');
	like(
		$output,
		qr/\AInstalling .*: libxxhash-dev\n.*\nsudo .*apt-get install .*--no-upgrade libxxhash-dev$/m,
		'set-up says what it lacks, and then installs that alone');
	isnt($status, 0, 'and fails if it is still lacking');

	# GCC is too old, and the distribution has no gcc-16.
	write_file("$bin/$_", "#!/bin/sh\ncat >/dev/null; echo 12\n") for qw(gcc gcc-16);
	write_file("$bin/apt-cache", "#!/bin/sh\nexit 100\n");
	chmod 0755, glob "$bin/*";
	($status, $output) = run_and_capture('scripts/setup');
	isnt($status, 0, 'set-up fails without GCC 16');
	like($output, qr/needs GCC 16 or later.*conda-forge/s, 'and says where to get it');
}

done_testing();
