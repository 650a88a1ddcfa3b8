# The build: the library's exported symbols, the compiler check, and assertions.
use strict;
use warnings;

use File::Find qw(find);
use File::Path qw(make_path);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(run_and_capture run_or_die start_node write_file);

my $node = start_node('build');

subtest 'exported symbols' => sub {
	my $library = run_or_die('find', $ENV{TOPK_DESTDIR}, '-name', 'topk_window.so') =~ s/\n\z//r;
	my @exported = sort map { /^(\S+)/ } split /\n/, run_or_die('nm', '-DP', '--defined-only', $library);

	# The scripts generate some functions, so only the catalog has all of their symbols. An older
	# version's are needed between replacing the library and ALTER EXTENSION UPDATE.
	my $query = q{SELECT prosrc FROM pg_proc WHERE probin = '$libdir/topk_window'};
	my @functions = split /\n/, $node->safe_psql('postgres', $query);
	for my $script (glob 'test/released/topk_window--*.sql')
	{
		my $sql = slurp_file($script) =~ s/^\\echo.*//mgr;

		$sql =~ s/MODULE_PATHNAME/\$libdir\/topk_window/g;
		$sql =~ s/\@extschema\@/public/g;

		# Outside CREATE EXTENSION this function fails, so one without side effects replaces it.
		$sql =~ s/\bpg_extension_config_dump\b/concat/g;
		$node->safe_psql('postgres', 'CREATE DATABASE released');
		my @released = split /\n/, $node->safe_psql('released', "BEGIN; $sql; $query; ROLLBACK");
		$node->safe_psql('postgres', 'DROP DATABASE released');
		cmp_ok(scalar @released, '>', 50, "$script defines its C functions");
		push @functions, @released;
	}

	# An upgrade script may create a function, call it and drop it.
	push @functions, slurp_file($_) =~ /'MODULE_PATHNAME',\s*'(\w+)'/g for glob 'upgrade/*.sql';

	# The server finds a background worker's entry point by a name that the source has as a string.
	my @entry_points;
	find(sub { push @entry_points, slurp_file($_) =~ /"(topk_\w+_main)"/g if /\.[ch]\z/ }, 'src');

	my @expected = sort(uniq('Pg_magic_func', '_PG_init', @entry_points, map { ($_, "pg_finfo_$_") } @functions));
	is(join("\n", @exported), join("\n", @expected), 'are those of the scripts, the workers and the loader');
};

# A source tree with the project's build files and a single function, in a nested directory.
my $tree = PostgreSQL::Test::Utils::tempdir();
make_path("$tree/src/query/views");
run_or_die('cp', '-R', 'Makefile', 'topk_window.control', 'scripts', $tree);
write_file("$tree/src/module.sql", '');
write_file("$tree/src/query/views/assert.c", <<'C');
#include "postgres.h"
#include "fmgr.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(assert_true);

Datum
assert_true(PG_FUNCTION_ARGS)
{
	Assert(PG_GETARG_BOOL(0));
	PG_RETURN_VOID();
}
C

subtest 'compiler check' => sub {
	write_file("$tree/old-gcc", "#!/bin/sh\nsed s/__GNUC__/15/\n");
	chmod 0755, "$tree/old-gcc";
	for my $compiler ("$tree/old-gcc", "$tree/absent-gcc")
	{
		my ($status, $output) = run_and_capture('make', '-C', $tree, "CC=$compiler");

		isnt($status, 0, 'make fails');
		like($output, qr/needs GCC 16 or later, and CC is "\Q$compiler\E"/, 'and names the compiler');
		is((run_and_capture('make', '-C', $tree, "CC=$compiler", 'clean'))[0], 0, 'make clean works');
	}
};

subtest 'CASSERT=1' => sub {
	local @ENV{qw(CASSERT SANITIZE)} = (1, '');
	my ($destdir) = run_or_die("$tree/scripts/stage") =~ /(.*)\n\z/;
	my $library = run_or_die('find', $destdir, '-name', 'topk_window.so') =~ s/\n\z//r;

	$node->safe_psql('postgres',
		"CREATE FUNCTION assert_true(boolean) RETURNS void AS '" . ($library =~ s/'/''/gr) . "' LANGUAGE c");
	is($node->psql('postgres', 'SELECT assert_true(true)'), 0, 'a true assertion passes');
	isnt($node->psql('postgres', 'SELECT assert_true(false)'), 0, 'a false assertion ends the backend');

	# The line is removed from the log, because scripts/test fails on any that it finds.
	$node->stop('immediate', fail_ok => 1);
	my $log = slurp_file($node->logfile);
	ok($log =~ s/^TRAP: .*PG_GETARG_BOOL\(0\).*assert\.c.*\n//m, 'the log names the assertion');
	write_file($node->logfile, $log);
};

done_testing();
