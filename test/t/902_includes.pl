# scripts/check_includes.py, on source trees whose violations are known.
use strict;
use warnings;

use File::Basename qw(dirname);
use File::Path qw(make_path);
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(run_and_capture write_file);

# assert_violations(NAME, { PATH => 'included paths' }, EXPECTED_LINE...)
sub assert_violations
{
	my ($name, $includes, @expected) = @_;
	my $top = PostgreSQL::Test::Utils::tempdir();
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	write_file("$top/Makefile", "LAYERS = sketch types \\\n\tquery\n");
	for my $path (keys %$includes)
	{
		make_path(dirname("$top/src/$path"));
		write_file("$top/src/$path", join '', map { qq{#include "$_"\n} } split ' ', $includes->{$path});
	}
	my ($status, $output) = run_and_capture('scripts/check_includes.py', $top);

	return is_deeply([ $status >> 8, split /\n/, $output ], [ @expected ? 1 : 0, @expected ], $name);
}

assert_violations(
	'includes of earlier layers and of the server pass',
	{
		'module.c' => 'compat.h query/views/scan.h',
		'compat.h' => 'postgres.h',
		'query/views/scan.c' => 'query/views/scan.h types/item.h compat.h',
		'query/views/scan.h' => 'types/item.h',
		'types/item.h' => 'query/server_header.h',
	});
assert_violations(
	'an include of a later layer fails, however it is spelled',
	{
		'compat.h' => 'query/plan.h',
		'query/plan.h' => '',
		'types/io/text.c' => 'query/plan.h ../../query/plan.h'
	},
	map { "src/$_: includes query/plan.h, which is in a later layer" }
	  qw(compat.h:1 types/io/text.c:1 types/io/text.c:2));
assert_violations(
	'a directory without a layer fails',
	{ 'extra/a.c' => '' },
	"src/extra: directory is not in the Makefile's LAYERS");
assert_violations(
	'a cycle through .c files fails, and is reported once',
	{
		'query/a.c' => 'query/b.h',
		'query/b.c' => 'c.h',
		'query/c.h' => 'query/a.h',
		'query/a.h' => '',
		'query/b.h' => ''
	},
	'src/query/a.c:1: include cycle: query/a -> query/b -> query/c -> query/a');
assert_violations(
	'a cycle within one data type passes',
	{
		'sketch/summary.c' => 'sketch/summary/table.h',
		'sketch/summary.h' => '',
		'sketch/summary/table.h' => 'sketch/summary.h'
	});
assert_violations(
	'a cycle between two data types fails',
	{ 'sketch/cms.h' => 'sketch/summary.h', 'sketch/summary.h' => 'sketch/cms.h' },
	'src/sketch/cms.h:1: include cycle: sketch/cms -> sketch/summary -> sketch/cms');

done_testing();
