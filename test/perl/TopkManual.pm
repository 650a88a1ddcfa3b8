# Extracts the SQL examples from the Markdown pages of the manual.
#
# An example is a ```sql block. A ```text block that directly follows it is the expected output of
# its last query. HTML comments, which readers do not see, direct the tests:
#
#   <!-- test-setup: SQL -->            runs at this position, and its output is discarded
#   <!-- test-assert: QUERY -->         runs at this position, and must return one true value
#   <!-- test-external: NAME FILE -->   the next example needs several servers; test FILE runs it
package TopkManual;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(parse_page get_example);

# parse_page(PAGE): returns the steps of PAGE in order, as hashes. "kind" is example, setup, assert,
# external, or output for a result table that follows no example. Dies on a malformed directive.
sub parse_page
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my @steps;

	while (
		$text =~ m{
			^(?:<!--\ test-external:\ (?<name>\w+)\ (?<file>\S+)\ -->\n+)?
			  [ ]*```sql\n(?<sql>.*?)^[ ]*```\n (?:\n```text\n(?<output>.*?)^```\n)?
			| ^<!--\ test-(?<directive>[\w-]+):?\s(?<sql>.*?)-->
			| ^[ ]*```\w*\n(?<other>.*?)^[ ]*```\n}msgx)
	{
		my %step = (%+, line => 1 + (substr($text, 0, $-[0]) =~ tr/\n//));

		if (defined $step{other})
		{
			next unless $step{other} =~ /^-+(?:\+-+)*\n/m;
			$step{kind} = 'output';
		}
		elsif (defined $step{directive})
		{
			$step{directive} =~ /^(?:setup|assert)$/
			  or die "$page:$step{line}: malformed or unknown directive test-$step{directive}";
			$step{kind} = $step{directive};
		}
		else
		{
			$step{kind} = $step{name} ? 'external' : 'example';
		}
		push @steps, \%step;
	}
	return @steps;
}

# get_example(PAGE, NAME [, OLD => NEW]...): returns the SQL of the external example NAME, with each
# OLD replaced by NEW. Dies if an OLD does not occur, so that a test never uses the manual's hosts.
sub get_example
{
	my ($page, $name, %replacements) = @_;
	my ($step) = grep { ($_->{name} // '') eq $name } parse_page($page);
	my $sql = $step ? $step->{sql} : die "$page has no external example $name";

	for my $old (sort keys %replacements)
	{
		$sql =~ s/\Q$old/$replacements{$old}/g or die "example $name of $page does not contain $old";
	}
	return $sql;
}

1;
