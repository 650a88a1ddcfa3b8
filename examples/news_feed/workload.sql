-- A synthetic social network.  Everything derives from hashes, so every run gives the same data.
SET search_path = news_feed, public;

-- A number in [0, 1).
CREATE FUNCTION draw(n bigint, seed integer) RETURNS float8 IMMUTABLE
RETURN (hashint8extended(n, seed) & 4294967295)::float8 / 4294967296;

-- Both degrees follow a power law: user n has about 1/n of the followers of user 1, and a user
-- picks at least 10 authors, 20 on average, and at most 2,000.
CREATE PROCEDURE sample_graph(population integer)
BEGIN ATOMIC
	INSERT INTO users SELECT generate_series(1, population);
	INSERT INTO follows
	SELECT DISTINCT follower, author
	FROM generate_series(1, population) follower,
		generate_series(1, least(2000, 10 / sqrt(1 - draw(follower, 1)))::integer) pick,
		LATERAL (SELECT floor(population ^ draw(follower * 10000::bigint + pick, 2))) drawn (author)
	WHERE author <> follower ORDER BY follower, author;
	UPDATE users SET followers = counted.followers
	FROM (SELECT author, count(*) AS followers FROM follows GROUP BY author) counted
	WHERE user_id = author;
END;

-- Publishes the posts with these numbers.  Popular authors post somewhat more often.
CREATE PROCEDURE sample_posts(first integer, last integer)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	population bigint := max(user_id) FROM users;
BEGIN
	PERFORM publish(1 + floor(population * draw(n, 3) ^ 1.3)::bigint, 'Post ' || n,
		CASE WHEN draw(n, 4) < 0.8 THEN 'public' WHEN draw(n, 4) < 0.98 THEN 'followers'
			ELSE 'only_me' END::audience,
		media => CASE WHEN draw(n, 5) < 0.3 THEN 'https://media.example/' || n END,
		link => CASE WHEN draw(n, 5) > 0.9 THEN 'https://news.example/' || n END)
	FROM generate_series(first, last) n;
END
$$;

-- Adds the reactions with these numbers to public posts, most of them to the newest.
CREATE PROCEDURE sample_reactions(first integer, last integer)
BEGIN ATOMIC
	INSERT INTO reactions
	SELECT post_id, 1 + floor((SELECT max(user_id) FROM users) * draw(n, 6)), kind,
		CASE WHEN kind = 'comment' THEN 'Comment ' || n END
	FROM generate_series(first, last) n,
		(SELECT max(post_id) FROM posts) newest (id),
		LATERAL (SELECT CASE WHEN draw(n, 7) < 0.8 THEN 'like' WHEN draw(n, 7) < 0.95 THEN 'comment'
			ELSE 'reshare' END::reaction) drawn (kind),
		posts
	WHERE post_id = newest.id + 1 - floor(newest.id ^ draw(n, 8))::bigint AND audience = 'public'
	ON CONFLICT DO NOTHING;
END;

RESET search_path;
