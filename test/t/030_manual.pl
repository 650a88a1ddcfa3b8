# Runs the SQL examples of every page of the manual, in order and in one session per page.
#
# An example must raise no error or warning. If the page shows its output, the output must be equal.
# Otherwise each of its queries must return rows, and if it has no query, a test-assert directive
# must follow it. test/perl/TopkManual.pm describes the directives.
#
# An application's README may also quote results, which must be in its regression test's output.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkManual qw(parse_page);
use TopkTest   qw(start_node);

my $node = start_node('manual');
my %step_counts = map { $_ => 0 } qw(compared executed assert external);

# Returns the psql output of each step, up to the first one that fails.
sub run_steps
{
	my ($page, @steps) = @_;
	my $script = join '', map { "$_->{sql};\n\\echo =end=\n" } @steps;

	# An unmarked example must not connect to the host that it names.
	die "$page: an example with a connection needs a test-external directive"
	  if $script =~ /\bCONNECTION\s+'|\bCREATE\s+SERVER\b|\bcitus_add_node\b/i;
	$node->safe_psql('postgres', qq{CREATE DATABASE "$page"});
	my (undef, $output, $errors) = $node->psql($page,
		"CREATE EXTENSION topk_window; SET client_min_messages = warning;\n"
		  . "\\set QUIET on\n\\pset format aligned\n\\t off\n$script");

	is($errors, '', "$page raises no error or warning");
	return ($output =~ s/ +$//mgr) =~ /(.*?)^=end=$/msg;
}

# Checks a result that the README of an application in examples/ quotes.
sub check_quoted_result
{
	my ($page, $step) = @_;
	my ($application) = $page =~ m{^examples/(\w+)/}
	  or return fail("$page:$step->{line}: a result table must directly follow its example, in a text block");
	my %is_expected = map { s/ +$//r => 1 } split /\n/, slurp_file("expected/example_$application.out");

	return is_deeply([ grep { /\|/ && !$is_expected{$_} } split /\n/, $step->{other} ],
		[], "$page:$step->{line}: the quoted rows are in the expected output");
}

for my $page ('README.md', glob 'docs/*.md examples/*/README.md')
{
	my @steps = parse_page($page);

	check_quoted_result($page, $_) for grep { $_->{kind} eq 'output' } @steps;
	for my $step (grep { $_->{kind} eq 'external' } @steps)
	{
		like(
			slurp_file($step->{file}),
			qr/get_example\(\s*'\Q$page\E',\s*'$step->{name}'/,
			"$page:$step->{line}: $step->{file} runs the example");
		$step_counts{external}++;
	}

	@steps = grep { $_->{kind} =~ /^(?:example|setup|assert)$/ } @steps or next;
	my @outputs = run_steps($page, @steps);
	is(scalar @outputs, scalar @steps, "$page runs to its end");

	for my $i (grep { $steps[$_]{kind} ne 'setup' } 0 .. $#outputs)
	{
		my $step       = $steps[$i];
		my $location   = "$page:$step->{line}";
		my @tables     = $outputs[$i] =~ /\n*(.*?)^\(\d+ rows?\)$/msg;
		my @row_counts = $outputs[$i] =~ /^\((\d+) rows?\)$/mg;

		if ($step->{kind} eq 'assert')
		{
			like($outputs[$i], qr/^-+\n t\n\(1 row\)$/m, "$location: the assertion is true");
			$step_counts{assert}++;
		}
		elsif (defined $step->{output})
		{
			is($tables[-1], $step->{output}, "$location: the output equals the page's");
			$step_counts{compared}++;
		}
		elsif (@row_counts)
		{
			is(scalar(grep { $_ == 0 } @row_counts), 0, "$location: each query returns rows")
			  or diag $outputs[$i];
			$step_counts{executed}++;
		}
		else
		{
			ok($i < $#steps && $steps[ $i + 1 ]{kind} eq 'assert', "$location: an assertion follows");
			$step_counts{executed}++;
		}
	}
}
cmp_ok($step_counts{$_}, '>', 0, "$step_counts{$_} steps of kind $_") for sort keys %step_counts;

done_testing();
