# A live stream goes through pg_upgrade, from major to major where the runner provides several.
use strict;
use warnings;

use File::Basename 'dirname';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(wait_until run_or_die);

sub get_major_version
{
	my ($bindir) = @_;
	return (run_or_die("$bindir/pg_config", '--version') =~ /(\d+)/)[0];
}

my @bindirs = sort { get_major_version($a) <=> get_major_version($b) }
  run_or_die('pg_config', '--bindir') =~ s/\n//r, split ' ', $ENV{TOPK_OTHER_BINDIRS} // '';
push @bindirs, @bindirs if @bindirs == 1;

my @nodes =
  map { PostgreSQL::Test::Cluster->new("step$_", install_path => dirname($bindirs[$_])) }
  0 .. $#bindirs;
$_->init(extra => [ '--encoding=UTF8', '--no-locale', '--data-checksums' ]) for @nodes;

my $insert_events = q{
	INSERT INTO hits
	SELECT now() - i * interval '10ms', '/' || floor(sqrt(i)), 'c' || i % 3
	FROM generate_series(1, 2000) i};

my $counts_match = q{
	SELECT (SELECT array_agg((item, count) ORDER BY item) FROM topk('pages', '1h')) =
	       (SELECT array_agg((url, count) ORDER BY url)
	        FROM (SELECT url, count(*) FROM hits GROUP BY url) truth)
	   AND (SELECT min(total) FROM topk('pages', 'all', dimension => 'country', value => 'c1')) =
	       (SELECT count(*) FROM hits WHERE country = 'c1')};

$nodes[0]->start;
$nodes[0]->safe_psql(
	'postgres', qq{
	CREATE EXTENSION topk_window;
	CREATE TABLE hits (ts timestamptz, url text, country text);
	SELECT topk_create('pages', 'hits', 'url', 'ts', dimensions => '{country}');
	$insert_events});
wait_until($nodes[0], $counts_match, 't', 'the stream is live');

for my $step (1 .. $#nodes)
{
	my ($old, $new) = @nodes[ $step - 1, $step ];
	my $name = join ' to ', map { get_major_version($_) } @bindirs[ $step - 1, $step ];

	# These rows are most likely still in the queue when the server stops.
	$old->safe_psql('postgres', $insert_events);
	$old->stop;
	run_or_die(
		'env', '-C', $new->basedir, "$bindirs[$step]/pg_upgrade",
		'-b', $bindirs[ $step - 1 ], '-d', $old->data_dir, '-p', $old->port,
		'-B', $bindirs[$step], '-D', $new->data_dir, '-P', $new->port,
		'-s', $new->host);

	$new->start;
	wait_until($new, $counts_match, 't', "$name: history and queue survive");
	$new->safe_psql('postgres', $insert_events);
	wait_until($new, $counts_match, 't', "$name: the worker counts new rows");
}

done_testing();
