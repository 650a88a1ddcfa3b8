# Loads each file of real events by COPY, replays it, and compares every read with GROUP BY.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node get_data_directory assert_oracle_passes);

my $data = get_data_directory();
my $node = start_node('real_data');

$node->safe_psql('postgres', slurp_file('test/oracle.sql'));
$node->safe_psql(
	'postgres', q{
	CREATE TABLE events (ts timestamptz, item text, weight bigint, dimension text);
	CREATE INDEX ON events (ts)});

my @files = (
	{ name => 'nasa_http',       zone => 'America/New_York', slices => '{NULL,200,404}' },
	{ name => 'wikipedia_edits', zone => 'UTC',              slices => '{NULL,#en.wikipedia}' },
	{ name => 'online_retail',   zone => 'Europe/London',    slices => '{NULL,France}' });

for my $file (@files)
{
	my $name = $file->{name};

	# Stream "weighted" captures the rows as they arrive. Stream "counted" backfills them.
	my $options = "dimensions => '{dimension}', time_zone => '$file->{zone}', "
	  . "refresh_every => NULL, reconcile_after => NULL";
	$node->safe_psql(
		'postgres', qq{
		TRUNCATE events;
		SELECT topk_create('weighted', 'events', 'item', 'ts', 'weight', $options);
		SET TimeZone = '$file->{zone}';
		COPY events FROM PROGRAM 'gzip -dc "$data/$name.csv.gz"' (FORMAT csv, HEADER);
		SELECT topk_create('counted', 'events', 'item', 'ts', $options);
		ANALYZE events});

	for my $stream ('weighted', 'counted')
	{
		my $weight = $stream eq 'weighted' ? 'weight' : '1::bigint';

		$node->safe_psql(
			'postgres', qq{
			CREATE OR REPLACE VIEW oracle.truth AS
			SELECT ts, item, $weight AS weight, dimension AS value FROM events});

		# Refresh as of 40% of the file's time range, and then as of its last event.
		for my $fraction (0.4, 1)
		{
			my $set_times = qq{
				SELECT min(ts) AS first, min(ts) + $fraction * (max(ts) - min(ts)) AS clock FROM events \\gset\n};

			$node->safe_psql('postgres', "$set_times SELECT topk_refresh('$stream', :'clock')");
			assert_oracle_passes(
				$node, qq{$set_times
				SELECT oracle.check_windows('$stream');
				SELECT oracle.summarize_results(r) FROM (
				SELECT oracle.compare_range('$stream', :'first'::timestamptz + (:'clock'::timestamptz - :'first') * f,
					:'first'::timestamptz + (:'clock'::timestamptz - :'first') * (f + 0.23), slice)
				FROM unnest('{0.1,0.7,0.999}'::float8[]) f, unnest('$file->{slices}'::text[]) slice) _ (r);
				SELECT oracle.summarize_results(r) FROM (
				SELECT oracle.compare_history('$stream', period, :'clock'::timestamptz - lookback::interval, slice)
				FROM (VALUES ('minute', '20 min'), ('hour', '12h'), ('day', '45d')) p (period, lookback),
					unnest('$file->{slices}'::text[]) slice) _ (r)},
				"$name, $stream: windows, ranges and history match at $fraction of the time range");
		}
		is( $node->safe_psql(
				'postgres', qq{
				SELECT (SELECT total FROM topk('$stream', 'all', 1)) = sum(weight),
					(SELECT events FROM topk_streams WHERE stream = '$stream') = count(*),
					(SELECT count(DISTINCT value) FROM topk_rankings_by_slice WHERE stream = '$stream' AND window_name = 'all') =
						(SELECT count(DISTINCT value) FROM (
							SELECT value FROM oracle.truth GROUP BY value, item HAVING sum(weight) <> 0) nonzero)
				FROM oracle.truth}),
			't|t|t',
			"$name, $stream: all events and slices are materialized");
		$node->safe_psql('postgres', "SELECT topk_drop('$stream')");
	}
}

done_testing();
