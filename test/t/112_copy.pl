# COPY in binary and with FREEZE, and of any size in bounded memory.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkLoad qw(start_node_with_oracle assert_counts_match);
use TopkTest qw(wait_until);

my $node = start_node_with_oracle('copy', conf => 'shared_buffers = 4MB');
my $file = $node->basedir . '/rows';

$node->safe_psql(
	'postgres', qq{
	CREATE TABLE hits (url text, ts timestamptz);
	SELECT topk_create('hits', 'hits', 'url', 'ts', refresh_every => '100ms');
	COPY (SELECT 'u' || i % 7, now() FROM generate_series(1, 5000) i) TO '$file' (FORMAT binary);
	BEGIN;
	TRUNCATE hits;
	COPY hits FROM '$file' (FORMAT binary, FREEZE);
	COMMIT;
	COPY hits FROM '$file' (FORMAT binary)});
assert_counts_match($node, 'hits', 'url FROM hits', 'binary COPY counts, frozen or not');

SKIP:
{
	skip 'the memory of a process cannot be measured here', 2
	  if $ENV{SANITIZE} || !-r '/proc/self/status';

	# Every item is new, which is the worst case.
	my $rows = $ENV{TOPK_TEST_COPY_ROWS} // 3_000_000;
	my $peak = q{SELECT substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')};
	my (undef, $small_peak_kb, $large_peak_kb) = split /\n/, $node->safe_psql(
		'postgres', qq{
		CREATE TABLE many (n text) USING topk_sink;
		SELECT count(topk_create('many', 'many', 'n', NULL));
		COPY many FROM PROGRAM 'seq 300000';
		$peak;
		COPY many FROM PROGRAM 'seq $rows';
		$peak});

	note "peak memory: $small_peak_kb kB after 300000 rows, $large_peak_kb kB after $rows";
	cmp_ok($large_peak_kb - $small_peak_kb, '<', 8192, 'a much larger COPY takes no more memory');
	wait_until($node, q{SELECT total FROM topk('many', 'all', 1)}, $rows + 300000,
		'the large COPY is counted');
}

done_testing();
