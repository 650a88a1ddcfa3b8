-- What the feeds of examples/news_feed should hold, with no inbox, queue or stream.
CREATE FUNCTION true_feed(viewer bigint) RETURNS SETOF bigint LANGUAGE sql AS $$
	SELECT post_id FROM (
		SELECT posts.* FROM follows JOIN posts USING (author)
		WHERE follower = viewer AND audience IN ('public', 'followers') AND
			(follower, author) NOT IN (TABLE mutes)
		UNION ALL
		SELECT * FROM posts WHERE author = viewer) written
	WHERE deleted_at IS NULL AND posted_at > now() - interval '72 hours'
	ORDER BY post_id DESC LIMIT 500
$$;

CREATE VIEW timeline_check AS
SELECT max(cardinality(served)) AS longest, count(*) FILTER (WHERE served <> expected) AS wrong
FROM users, LATERAL (
	SELECT ARRAY(SELECT post_id FROM timeline(user_id)), ARRAY(SELECT true_feed(user_id)) OFFSET 0
) feeds (served, expected);
