# examples/news_feed with the worker running: concurrent users, a crash, and a million followers.
use strict;
use warnings;

use IPC::Run ();
use PostgreSQL::Test::Utils;
use Test::More;
use TopkTest qw(start_node wait_until write_file);

my $node = start_node('feed',
	conf => "search_path = 'news_feed, public'\njit = off\nlog_statement = none");
my $directory = PostgreSQL::Test::Utils::tempdir;

sub run_sql { return $node->safe_psql('postgres', shift) }

for my $example (qw(ad_clicks error_signatures news_feed))
{
	run_sql("CREATE DATABASE $example TEMPLATE template0");
	$node->safe_psql($example, slurp_file("examples/$example/schema.sql"));
	wait_until($node, "SELECT string_agg(DISTINCT state, ',') FROM topk_streams",
		'live', "$example installs on a bare database", $example);
	run_sql("DROP DATABASE $example WITH (FORCE)");
}

run_sql(join '', map { slurp_file("examples/news_feed/$_.sql") } qw(schema workload));
run_sql(slurp_file('test/news_feed_oracle.sql'));
run_sql(q{
	SELECT topk_alter(stream, refresh_every => '100ms') FROM topk_streams;
	UPDATE settings SET hot_authors = 8;
	CALL sample_graph(40);
	CALL sample_posts(1, 200);
	CALL drain();
});

# User 1 only reads.  The others post, comment, follow, mute, undo both, and drain the queue.
my $script = write_file("$directory/users.sql", <<'END');
\set user random(2, 40)
\set other 2 + (:user + random(-1, 36)) % 39
\set action random(1, 12)
\if :action <= 2
	BEGIN;
	SELECT publish(:user, 'meanwhile');
	SELECT pg_sleep(0.002);
	COMMIT;
\elif :action <= 4
	BEGIN;
	CALL follow(:user, :other);
	SELECT pg_sleep(0.01);
	COMMIT;
\elif :action <= 5
	CALL unfollow(:user, :other);
\elif :action <= 7
	SELECT fan_out(25);
\elif :action <= 8
	CALL mute(:user, :other);
\elif :action <= 9
	CALL unmute(:user, :other);
\else
	SELECT post_id AS post FROM posts WHERE audience = 'public' ORDER BY random() LIMIT 1 \gset
	CALL react(:user, :post, 'comment', 'hm');
\endif
END

# Pages through user 1's feed, letting posts arrive and scores move between any two pages.
my @expected = split /\n/, run_sql('SELECT true_feed(1)');
my (@actual, @new_posts, %rankings_seen);
my $cursor = 'NULL';
my ($bench, $errors);
while ($cursor)
{
	my ($ids, $next, $new) = split /\|/, run_sql(qq{
		SELECT jsonb_path_query_array(posts, '\$[*].post_id'), next_cursor, new_posts
		FROM page(1, $cursor, 10)});
	push @actual, $ids =~ /\d+/g;
	push @new_posts, $new;
	$cursor = $next && "'$next'";

	$bench //= IPC::Run::start(
		[ qw(pgbench -n -c 6 -R 400 -T 600 --random-seed=1 -f), $script, $node->connstr('postgres') ],
		'>&', \$errors);
	my ($total, $newest) = split /\|/, run_sql(q{
		SELECT (SELECT coalesce(max(total), 0) FROM topk('feed_engagement', '1h')), max(post_id)
		FROM timeline(1)});
	$node->poll_query_until('postgres', qq{
		SELECT (SELECT max(total) FROM topk('feed_engagement', '1h')) > $total AND
			max(post_id) > $newest FROM timeline(1)}) or die "timeout: neither ranking nor feed changed: $errors";
	$rankings_seen{ run_sql("SELECT array_agg(item) FROM topk('feed_engagement', '1h', 20)") } = 1;
}
cmp_ok(scalar @new_posts, '>=', 5, 'the feed has several pages');
cmp_ok(scalar keys %rankings_seen, '>=', 3, 'the ranking moved while they were read');
is_deeply([ sort { $b <=> $a } @actual ], \@expected, 'paging repeats and skips nothing');
cmp_ok($new_posts[-1], '>=', $#new_posts, 'posts that arrived meanwhile are counted');

# The crash finds posts part of the way through their fan-out.
unlike(slurp_file($node->logfile), qr/ERROR:/, 'the log has no error');
run_sql("SELECT publish(20, 'cut short') FROM generate_series(1, 50); SELECT fan_out(1)");
$node->stop('immediate');
$bench->finish;
$node->start;
run_sql('CALL drain()');
cmp_ok(run_sql('SELECT count(*) FROM posts WHERE is_pulled'), '>', 0, 'some authors became hot');
is(run_sql('SELECT longest > 0, wrong FROM timeline_check'), 't|0',
	'every feed is complete after races and a crash');
is(run_sql('SELECT count(*) FROM users WHERE followers <> (SELECT count(*) FROM follows WHERE author = user_id)'),
	0, 'the follower counts are correct');

# Foreign keys are skipped, to load quickly.
my $post = run_sql(q{
	SET session_replication_role = replica;
	INSERT INTO users VALUES (100, 1000000);
	INSERT INTO users SELECT generate_series(1000001, 2000000);
	INSERT INTO follows SELECT generate_series(1000001, 2000000), 100;
	RESET session_replication_role;
	SELECT publish(100, 'to a million');
	CALL drain();
});
is(run_sql("SELECT owner FROM inboxes WHERE post_id = $post"),
	100, "a post to a million followers is in no inbox but its author's");
is(run_sql("SELECT posts -> 0 ->> 'body' FROM page(1765432)"), 'to a million',
	'a follower sees the post');

done_testing();
