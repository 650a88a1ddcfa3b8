# Restored history counts each row once, whichever session loads the rows or writes meanwhile. A stream
# that cannot know says so, and repairs itself.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node run_or_die wait_until);

my $directory      = PostgreSQL::Test::Utils::tempdir;
my $node           = start_node('sessions', conf => 'log_statement = none');
my $database_count = 0;

$node->safe_psql('postgres', 'CREATE DATABASE migrated');
$node->safe_psql(
	'migrated', q{
	CREATE EXTENSION topk_window;
	CREATE TABLE hits (url text, ts timestamptz);
	SELECT topk_create('timed', 'hits', 'url', 'ts', refresh_every => NULL),
		topk_create('untimed', 'hits', 'url', NULL, refresh_every => NULL);
	CREATE PROCEDURE write_rows(url text, row_count int) LANGUAGE sql AS
		$$ INSERT INTO public.hits SELECT url, now() - '2 days'::interval FROM generate_series(1, row_count) $$});
$node->safe_psql('postgres', 'CREATE DATABASE original TEMPLATE migrated');
$node->safe_psql('original',
	q{CALL write_rows('a', 30); CALL write_rows('b', 20); SELECT topk_refresh(stream) FROM topk_streams});

sub dump_data
{
	return run_or_die('pg_dump', '--data-only', @_, $node->connstr('original')) =~ s/^\\(un)?restrict .*//mgr;
}

my $history = dump_data('--exclude-table-data=hits', '--inserts');
my $rows    = dump_data('--table=hits');
my $inserts = dump_data('--table=hits', '--inserts');

sub create_database
{
	my $name = 'db' . ++$database_count;

	$node->safe_psql('postgres', "CREATE DATABASE $name TEMPLATE migrated");
	return $name;
}

# Returns each stream's counts once all sessions have ended, or "inexact".
sub get_counts
{
	my ($database) = @_;

	wait_until($node,
		"SELECT count(*) FROM pg_stat_activity WHERE datname = '$database' AND backend_type = 'client backend'",
		0, 'the sessions end');
	$node->safe_psql($database, 'SELECT topk_refresh(stream) FROM topk_streams') for 1, 2;
	return $node->safe_psql(
		$database, q{
		SELECT CASE WHEN bool_and(is_exact) THEN string_agg(item || count, ' ' ORDER BY item) ELSE 'inexact' END
		FROM unnest('{timed,untimed}'::text[]) stream, topk(stream, 'all') GROUP BY stream ORDER BY stream})
	  =~ s/\n/, /r;
}

my $database = create_database();
my $session  = $node->background_psql($database);

$session->query_safe($history);
$node->safe_psql($database, q{CALL write_rows('c', 5); CALL write_rows('d', 60)});
$node->safe_psql($database, $rows);
$session->quit;
is(get_counts($database), 'a30 b20 c5 d60, a30 b20 c5 d60', 'an application writes during a restore');

my $partial_rows = $inserts =~ s/^INSERT .*'b'.*//mgr;

for my $case (
	[ 'COPY by a later command',                 [$rows],          'a30 b20, a30 b20' ],
	[ 'INSERTs by a later command',              [$inserts],       'a30 b20, a30 b20' ],
	[ 'a second load is new',                    [ $rows, $rows ], 'a60 b40, a60 b40' ],
	[ 'the rows of another dump are new', [ $rows =~ s/^a\t/x\t/mgr ], 'a30 b40 x30, a30 b40 x30' ],
	[ 'rows after a reset are new', [ 'SELECT topk_reset(stream) FROM topk_streams', $rows ], 'a30 b20, a30 b20' ],
	[ 'later rows that differ are repaired',     [ $rows =~ s/^b\t/x\t/mgr ], 'a30 x20, inexact' ],
	[ 'a load that ends early',                  [$partial_rows],             'inexact, inexact' ],
	[ "the dump's rows without its settings",    [ $rows =~ s/^(SET|SELECT) .*//mgr ], 'inexact, inexact' ],
	[   'a second load after disabled triggers',
		[ dump_data('--table=hits', '--disable-triggers'), $rows ], 'a60 b40, a60 b40' ])
{
	my ($name, $scripts, $expected) = @$case;

	$database = create_database();
	$node->psql($database, $_, on_error_die => 1, stderr => \my $warnings) for $history, @$scripts;
	is(get_counts($database), $expected, $name);
}

done_testing();
