# The demo: its live feed, and users' files as spreadsheets and Windows save them.
use strict;
use warnings;

use IO::Compress::Gzip 'gzip';
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node run_and_capture write_file);

my $node = start_node('demo');
my $directory = PostgreSQL::Test::Utils::tempdir();
my $run_count = 0;
my $python = run_and_capture('bash', '-c', '. scripts/lib.sh && find_demo_python') =~ s/\n//r;

sub run_demo
{
	my (%options) = @_;
	my $database = 'demo' . $run_count++;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	local %ENV = (%ENV, PYTHONUTF8 => 1, %options);
	return run_and_capture($python, '-B', 'scripts/demo/main.py', $node->connstr($database));
}

sub rank_file
{
	my ($bytes, %options) = @_;

	return run_demo(FILE => write_file("$directory/e.csv", $bytes), ITEM => 'url', TIME => 'ts', %options);
}

my $clean = <<'CSV';
ts,url,n
2024-03-01 12:00:00,/old,7
2024-03-02 11:30:00,/a,1
2024-03-02 11:58:00,/a,2
2024-03-02 11:59:00,"/b ""é""",5
2024-03-02 12:00:00,/a,-1
CSV

my $ranking = rank_file($clean);
is($ranking =~ s/(?:█)+ *//gr, <<'TEXT', 'a clean file is ranked as of its newest event');
5 events, as of 2024-03-02 12:00:00+00

Last 5 minutes (2024-03-02 11:55:00+00 to 2024-03-02 12:00:01+00): 3 in total
  1  2  exact  /a
  2  1  exact  /b "é"

Last hour (2024-03-02 11:00:00+00 to 2024-03-02 12:00:01+00): 4 in total
  1  3  exact  /a
  2  1  exact  /b "é"

Last day (2024-03-01 12:00:00+00 to 2024-03-02 12:00:01+00): 5 in total
  1  3  exact  /a
  2  1  exact  /b "é"
  3  1  exact  /old

All time: 5 in total
  1  3  exact  /a
  2  1  exact  /b "é"
  3  1  exact  /old

The true count is always within the bounds. ? marks an uncertain rank.
TEXT

gzip(\$clean => "$directory/it's a \$file.csv.gz");
my %equivalent_files = (
	'a byte-order mark, CRLF and capitals' =>
	  [ "\xEF\xBB\xBF" . $clean =~ s/\n/\r\n/gr =~ s/ts,url/TS,Url /r, ENCODING => 'UTF8' ],
	'semicolons and blank rows' =>
	  [ "\n;;\n" . $clean =~ s/,/;/gr =~ s/7\n/7\n\n;;\n \n"";"";""\n/r . "\n" ],
	'tabs, and no last line end' => [ $clean =~ s/,/\t/gr =~ s/\n\z//r ],
	'spaces and a last empty column' =>
	  [ $clean =~ s/,/, /gr =~ s/\n/,\n/gr =~ s{/a}{\t/a\xC2\xA0}r ],
	'Windows-1252' => [ $clean =~ s/é/\xE9/r, ENCODING => 'cp1252' ],
	'days first' => [ $clean =~ s/2024-03-(..)/$1.03.2024/gr, DATE_ORDER => 'dmy' ],
	'Unix time' => [ $clean =~ s/2024-03-02 12:00:00/1709380800/r ],
	'a title and a sep= line' => [ "sep=;\nVisits by url, March\n\n" . $clean =~ s/,/;/gr ],
	'a time format' => [ $clean =~ s/ (..):(..):00/ um $1h$2/gr, TIME_FORMAT => '%Y-%m-%d um %Hh%M' ],
	'a space after a quote' => [ $clean =~ s/",5/" ,5/r ],
	'gzip' => [ '', FILE => "$directory/it's a \$file.csv.gz" ]);
is(scalar rank_file(@{ $equivalent_files{$_} }), $ranking,
	"the same with $_") for sort keys %equivalent_files;

my $weighted = rank_file($clean, WEIGHT => 'n', TIME_ZONE => 'UTC+05:30');
like($weighted, qr/^All time: 14 in total\n  1 .* 7  exact  \/old$/m, 'weights are summed');
like(
	scalar rank_file("url,user\n/bot,a\n/bot,a\n/bot,a\n/news,a\n/news,b\n", TIME => '', DISTINCT => 'user'),
	qr{^All time: 2 in total\n  1 .* 2  exact  /news\n  2 .* 1  exact  /bot$}m,
	'DISTINCT counts each value once');
like($weighted, qr/as of 2024-03-02 12:00:00\+05:30$/m, 'an offset counts east');
like(
	scalar rank_file($clean . "2024-03-02 12:00:00,,1\n2999-01-01,/a,1\n"),
	qr/as of 2024-03-02 .*\n.*an empty item: 1\n.*in the future: 1$/m,
	'rows that are left out are reported');
like(
	scalar rank_file(qq{url\n\\.\n"a\n\n\e[2Jb"\n'); --\n}, TIME => ''),
	qr/\A3 events\n\nAll time.*\n.*  '\); --\n.*  \\\.\n.*  a\\n\\n\\x1b\[2Jb$/m,
	'items stay text, and a file needs no times');

like(scalar rank_file(qq{url\tn\n5" disk\t1\n5" disk\t2\n}, TIME => ''), qr/ 2  exact  5" disk$/m,
	'a quote inside a value is text');
like(scalar rank_file(qq{url\tn\n"A" side\t1\n}, TIME => '', QUOTES => 'no'), qr/ 1  exact  "A" side$/m,
	'QUOTES=no keeps a leading quote');
like(scalar rank_file("ts,url\n01/02/2024,a\n13/01/2024,a\n"), qr/as of 2024-02-01 /,
	'the order of a date is inferred if only one is valid');

my ($parser_status, $parser_output) = run_and_capture('env', 'PYTHONPATH=scripts/demo', $python, '-B', 'test/demo/test_time_parser.py');
is($parser_status, 0, 'each form of time gives its instant, or an error that names the cause') or diag $parser_output;

for my $case (
	[ qr/ITEM=page matches none.*\n.*'ts', 'url', 'n'/, $clean, ITEM => 'page' ],
	[ qr/Line 3: The row has 4 values/, $clean =~ s{/a}{/a,b}r ],
	[ qr/Line 8: "Total" is not a time/, "$clean\nTotal,,14\n" ],
	[ qr/"01\/03\/24 12:00:00".*DATE_ORDER/, $clean =~ s{2024-03-01}{01/03/24}r ],
	[ qr/Line 2: The weight "1\.000"/, $clean =~ s/,7/,1.000/r, WEIGHT => 'n' ],
	[ qr/Line 3: A value starts with a quote.*QUOTES=no/, $clean =~ s{/a}{"Weird}gr ],
	[ qr/Line 2: .* at most 16,384 bytes/, $clean =~ s{/old}{'x' x 16_385}er ],
	[ qr/not UTF-8.*ENCODING=/, $clean =~ s/é/\xE9/r ],
	[ qr/no rows below its header/, "ts,url\n" ],
	[ qr/file is empty/, '' ],
	[ qr/none\.csv\.\nNo such file/, '', FILE => "$directory/none.csv" ])
{
	my ($message, @file) = @$case;
	my ($status, $output) = rank_file(@file);

	like($status ? $output : 'it succeeded', $message, 'a bad file is refused with its cause');
}

my ($status, $output) = run_demo(DURATION => 3, RATE => 20_000);
my @frames = split /^(?=topk_window:)/m, $output;
is($status, 0, 'the live demo ends by itself') or diag $output;
is(scalar @frames, 3, 'piped, it prints three frames');
unlike($frames[0], qr/otter|\e/, 'the first has no viral page and no escape codes');
like($frames[-1], qr/[1-9][\d,]* events\/s.*otter/s, 'the last has the rate and the viral page');

done_testing();
