-- The delivery half of a social feed.  Streams decide who is hot and what ranks.
-- The application authenticates its users, and calls these functions at READ COMMITTED.
CREATE EXTENSION IF NOT EXISTS topk_window;
CREATE EXTENSION IF NOT EXISTS pgcrypto;
CREATE SCHEMA news_feed;
SET search_path = news_feed, public;


-- Tables and streams

CREATE TABLE settings (
	hot_authors integer NOT NULL DEFAULT 100 CHECK (hot_authors BETWEEN 0 AND 1000),
	max_push integer NOT NULL DEFAULT 10000,	-- a post to more followers is always pulled
	inbox_size integer NOT NULL DEFAULT 500,
	inbox_age interval NOT NULL DEFAULT '72 hours',
	snapshot_life interval NOT NULL DEFAULT '300 seconds',
	stale_after interval NOT NULL DEFAULT '30 seconds',
	secret bytea NOT NULL DEFAULT gen_random_bytes(32)
);
CREATE UNIQUE INDEX ON settings ((true));
INSERT INTO settings DEFAULT VALUES;

CREATE TABLE users (user_id bigint PRIMARY KEY, followers integer NOT NULL DEFAULT 0);

CREATE TABLE follows (
	follower bigint REFERENCES users,
	author bigint REFERENCES users CHECK (author <> follower),
	PRIMARY KEY (follower, author)
);
CREATE INDEX ON follows (author, follower);

CREATE TABLE blocks (
	blocker bigint REFERENCES users,
	blocked bigint REFERENCES users CHECK (blocked <> blocker),
	PRIMARY KEY (blocker, blocked)
);

CREATE TABLE mutes (
	muter bigint REFERENCES users,
	muted bigint REFERENCES users CHECK (muted <> muter),
	PRIMARY KEY (muter, muted)
);

CREATE TYPE audience AS ENUM ('public', 'followers', 'only_me');

-- Whether a post is pulled is decided once, as it is published.  So it has exactly one way to each
-- reader, however often its author enters and leaves the hot set.
CREATE TABLE posts (
	post_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	author bigint NOT NULL REFERENCES users,
	audience audience NOT NULL,
	reach integer NOT NULL,		-- how many followers it was for
	is_pulled boolean NOT NULL,
	posted_at timestamptz NOT NULL DEFAULT now(),
	edited_at timestamptz,
	deleted_at timestamptz,
	body text CONSTRAINT body_length CHECK (length(body) BETWEEN 1 AND 5000),
	media text CONSTRAINT media_is_url CHECK (media ~ '^https?://\S+$'),
	link text CONSTRAINT link_is_url CHECK (link ~ '^https?://\S+$'),
	CONSTRAINT has_body CHECK ((body IS NULL) = (deleted_at IS NOT NULL))
);
CREATE INDEX ON posts (author, post_id);
CREATE INDEX ON posts (author, posted_at) WHERE is_pulled;
CREATE INDEX ON posts USING brin (posted_at);

-- Pointers only, so an edit or a deletion writes one row.
CREATE TABLE inboxes (owner bigint, post_id bigint, posted_at timestamptz NOT NULL,
	PRIMARY KEY (owner, post_id));

CREATE TABLE fanout_queue (post_id bigint PRIMARY KEY, last_follower bigint);

CREATE TYPE reaction AS ENUM ('like', 'comment', 'reshare');

CREATE TABLE reactions (
	post_id bigint NOT NULL,
	user_id bigint NOT NULL REFERENCES users,
	kind reaction NOT NULL,
	comment text CONSTRAINT has_comment CHECK ((comment IS NOT NULL) = (kind = 'comment')),
	reacted_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ON reactions (post_id, user_id, kind) WHERE kind <> 'comment';
CREATE INDEX ON reactions USING brin (reacted_at);

CREATE TABLE seen (viewer bigint, post_id bigint, seen_at timestamptz NOT NULL DEFAULT now(),
	PRIMARY KEY (viewer, post_id));

-- A crash empties it, which to a reader is a cursor that has expired.
CREATE UNLOGGED TABLE snapshots (
	snapshot_id uuid PRIMARY KEY DEFAULT pg_catalog.gen_random_uuid(),
	post_ids bigint[] NOT NULL,
	cut_off bigint NOT NULL,	-- posts before this one were too many to fit, and so are not new
	used_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE reads (post_id bigint) USING topk_sink;

-- By the inbox rows that each author's posts would cost, were they all pushed.
SELECT topk_create('feed_fanout', 'posts', item => 'author', event_time => 'posted_at',
	weight => 'reach', filter => 'reach > 0', k => 1000, windows => '{1d}');

SELECT topk_create('feed_engagement', 'reactions', item => 'post_id', event_time => 'reacted_at',
	weight => $$CASE kind WHEN 'like' THEN 1 WHEN 'comment' THEN 3 ELSE 5 END$$,
	k => 2000, windows => '{1h}');

SELECT topk_create('feed_reads', 'reads', item => 'post_id', event_time => NULL,
	k => 1000, windows => '{1h}');

-- A materialized ranking of ids.  It is empty if the stream is stale or absent, so the feed outlives it.
CREATE FUNCTION fresh_ranking(stream text, window_name text, k integer DEFAULT NULL)
RETURNS TABLE (id bigint, count bigint) STABLE
LANGUAGE plpgsql SET search_path FROM CURRENT SET client_min_messages = warning AS $$
BEGIN
	RETURN QUERY SELECT item::bigint, t.count FROM topk(stream, window_name, k) t
	WHERE as_of >= now() - (SELECT stale_after FROM settings);
EXCEPTION WHEN undefined_object THEN
	RETURN;
END
$$;

-- A cache that held the n most read posts would have served this share of the last hour's reads.
CREATE VIEW cache_hit_rate AS
SELECT rank AS n, sum(share) OVER (ORDER BY rank) AS hit_rate FROM topk('feed_reads', '1h');


-- Visibility

CREATE FUNCTION oldest_kept() RETURNS timestamptz STABLE
RETURN now() - (SELECT inbox_age FROM settings);

-- Evaluated on every read, so an unfollow, block, mute or deletion applies at once, even in a snapshot.
CREATE FUNCTION feed_posts(viewer bigint) RETURNS SETOF posts STABLE
BEGIN ATOMIC
	SELECT * FROM posts
	WHERE deleted_at IS NULL AND (author = viewer OR audience <> 'only_me' AND author IN (
		SELECT author FROM follows WHERE follower = viewer
		EXCEPT SELECT muted FROM mutes WHERE muter = viewer));
END;

CREATE FUNCTION is_blocked(a bigint, b bigint) RETURNS boolean STABLE
RETURN EXISTS (SELECT FROM blocks WHERE (blocker, blocked) IN ((a, b), (b, a)));

-- The viewer's newest posts, pushed and pulled.
CREATE FUNCTION timeline(viewer bigint)
RETURNS TABLE (post_id bigint, author bigint, posted_at timestamptz) STABLE
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	since timestamptz := oldest_kept();
	size integer := inbox_size FROM settings;
	delivered bigint[] := ARRAY(
		SELECT i.post_id FROM inboxes i WHERE owner = viewer AND i.posted_at >= since
		UNION
		SELECT p.post_id FROM follows f, LATERAL (
			SELECT p.post_id FROM posts p
			WHERE p.author = f.author AND is_pulled AND p.posted_at >= since AND deleted_at IS NULL
			ORDER BY p.posted_at DESC LIMIT size) p
		WHERE follower = viewer
		ORDER BY 1 DESC);
BEGIN
	-- Ordered, so that the scan stops as early as possible.
	RETURN QUERY SELECT p.post_id, p.author, p.posted_at FROM feed_posts(viewer) p
	WHERE p.post_id = ANY (delivered) ORDER BY p.post_id DESC LIMIT size;
END
$$;


-- Publishing

CREATE FUNCTION is_hot(author users) RETURNS boolean STABLE
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	s settings := settings FROM settings;
BEGIN
	RETURN author.followers > s.max_push OR s.hot_authors > 0 AND
		author.user_id IN (SELECT id FROM fresh_ranking('feed_fanout', '1d', s.hot_authors));
END
$$;

CREATE FUNCTION publish(author bigint, body text, audience audience DEFAULT 'public',
	media text DEFAULT NULL, link text DEFAULT NULL)
RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	poster users;
	post posts;
BEGIN
	-- A follow locks this row too.  Either it comes first and the fan-out finds it, or it comes
	-- second and finds the post.
	SELECT * INTO poster FROM users WHERE user_id = author FOR SHARE;
	IF NOT FOUND THEN
		RAISE no_data_found USING MESSAGE = format('there is no user %s', author);
	END IF;

	INSERT INTO posts (author, audience, reach, is_pulled, body, media, link)
	VALUES (author, audience, CASE WHEN audience = 'only_me' THEN 0 ELSE poster.followers END,
		audience <> 'only_me' AND is_hot(poster), body, media, link)
	RETURNING * INTO post;
	INSERT INTO inboxes VALUES (author, post.post_id, post.posted_at);
	IF post.reach > 0 AND NOT post.is_pulled THEN
		INSERT INTO fanout_queue VALUES (post.post_id);
	END IF;
	RETURN post.post_id;
END
$$;

CREATE PROCEDURE lock_own_post(actor bigint, post bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	PERFORM FROM posts WHERE post_id = post AND author = actor AND deleted_at IS NULL FOR UPDATE;
	IF NOT FOUND THEN
		RAISE no_data_found USING MESSAGE = format('user %s has no post %s', actor, post);
	END IF;
END
$$;

CREATE PROCEDURE edit_post(actor bigint, post bigint, new_body text)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_own_post(actor, post);
	UPDATE posts SET body = new_body, edited_at = now() WHERE post_id = post;
END
$$;

-- The row stays as a tombstone for the pointers to it.
CREATE PROCEDURE delete_post(actor bigint, post bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_own_post(actor, post);
	UPDATE posts SET body = NULL, media = NULL, link = NULL, deleted_at = now() WHERE post_id = post;
END
$$;

-- Nothing here writes or locks the post, so reactions to a viral one do not queue up.
CREATE PROCEDURE react(actor bigint, post bigint, kind reaction, comment text DEFAULT NULL)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	PERFORM FROM posts p
	WHERE post_id = post AND deleted_at IS NULL AND NOT is_blocked(actor, author) AND
		(audience = 'public' OR kind <> 'reshare' AND (author = actor OR audience = 'followers' AND
			EXISTS (SELECT FROM follows f WHERE follower = actor AND f.author = p.author)));
	IF NOT FOUND THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('post %s takes no %s from user %s', post, kind, actor);
	END IF;
	INSERT INTO reactions VALUES (post, actor, kind, comment) ON CONFLICT DO NOTHING;
END
$$;


-- Inboxes

-- Pushes queued posts to at most batch_size followers. Returns the number of posts that finished or
-- advanced, which is 0 when there is no work. The pointers and the fan-out cursor commit together,
-- a repeated batch changes nothing, and any number of callers may run concurrently.
CREATE FUNCTION fan_out(batch_size integer DEFAULT 1000) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	room integer := batch_size;
	jobs integer := 0;
	job fanout_queue;
	post posts;
	batch bigint[];
BEGIN
	IF (batch_size >= 1) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING MESSAGE = 'batch_size must be at least 1';
	END IF;
	WHILE room > 0 LOOP
		SELECT * INTO job FROM fanout_queue ORDER BY post_id LIMIT 1 FOR UPDATE SKIP LOCKED;
		EXIT WHEN NOT FOUND;
		SELECT * INTO post FROM posts WHERE post_id = job.post_id;
		batch := ARRAY(
			SELECT follower FROM follows
			WHERE author = post.author AND post.deleted_at IS NULL AND
				follower >= coalesce(job.last_follower + 1, -9223372036854775808)
			ORDER BY follower LIMIT room);
		INSERT INTO inboxes SELECT follower, post.post_id, post.posted_at FROM unnest(batch) follower
		WHERE NOT EXISTS (SELECT FROM mutes WHERE muter = follower AND muted = post.author)
		ON CONFLICT DO NOTHING;

		IF cardinality(batch) < room THEN
			DELETE FROM fanout_queue WHERE post_id = job.post_id;
		ELSE
			UPDATE fanout_queue SET last_follower = batch[room] WHERE post_id = job.post_id;
		END IF;
		room := room - greatest(1, cardinality(batch));
		jobs := jobs + 1;
	END LOOP;
	RETURN jobs;
END
$$;

CREATE PROCEDURE drain(batch_size integer DEFAULT 1000) LANGUAGE plpgsql AS $$
BEGIN
	WHILE news_feed.fan_out(batch_size) > 0 LOOP
		COMMIT;
	END LOOP;
END
$$;

CREATE PROCEDURE trim_inbox(viewer bigint) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	-- During a rebuild, posts beyond the inbox limit may be the ones that remain.
	PERFORM FROM users WHERE user_id = viewer FOR SHARE SKIP LOCKED;
	IF NOT FOUND THEN
		RETURN;
	END IF;
	DELETE FROM inboxes WHERE owner = viewer AND (posted_at < (SELECT oldest_kept()) OR post_id <= (
		SELECT post_id FROM inboxes WHERE owner = viewer
		ORDER BY post_id DESC OFFSET (SELECT inbox_size FROM settings) LIMIT 1));
END
$$;

-- Adds what these authors have pushed lately, in the fan-out's order so as not to deadlock with it.
-- Viewers' own posts are always pushed to them.
CREATE PROCEDURE fill_inbox(viewer bigint, authors bigint[], except_posts bigint[] DEFAULT '{}')
BEGIN ATOMIC
	INSERT INTO inboxes SELECT * FROM (
		SELECT viewer, post_id, posted_at FROM feed_posts(viewer)
		WHERE author = ANY (authors) AND posted_at >= (SELECT oldest_kept()) AND
			(author = viewer OR NOT is_pulled AND post_id <> ALL (except_posts))
		ORDER BY post_id DESC LIMIT (SELECT inbox_size FROM settings)) newest
	ORDER BY post_id ON CONFLICT DO NOTHING;
END;

-- Keeps these users from publishing, and their inboxes from being trimmed or rebuilt by another.
CREATE PROCEDURE lock_users(VARIADIC ids bigint[])
BEGIN ATOMIC
	SELECT FROM users WHERE user_id = ANY (ids) ORDER BY user_id FOR NO KEY UPDATE;
END;

-- Removes the posts that the viewer no longer receives, and restores those that they displaced.
-- Posts still in the fan-out queue are left to it, so this never waits for the fan-out.
CREATE PROCEDURE rebuild_inbox(viewer bigint) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	authors bigint[];
	on_their_way bigint[];
BEGIN
	CALL lock_users(viewer);
	DELETE FROM inboxes i WHERE owner = viewer AND
		NOT EXISTS (SELECT FROM feed_posts(viewer) p WHERE p.post_id = i.post_id);
	authors := viewer || ARRAY(SELECT author FROM follows WHERE follower = viewer);
	on_their_way := ARRAY(SELECT post_id FROM fanout_queue WHERE (last_follower >= viewer) IS NOT TRUE);
	CALL fill_inbox(viewer, authors, on_their_way);
END
$$;

-- A reader's inbox is trimmed as they read.  Call this periodically for inactive readers.
CREATE PROCEDURE sweep() LANGUAGE plpgsql AS $$
DECLARE
	s news_feed.settings := settings FROM news_feed.settings;
	viewer bigint;
BEGIN
	DELETE FROM news_feed.snapshots WHERE used_at < now() - s.snapshot_life;
	DELETE FROM news_feed.seen WHERE seen_at < now() - s.inbox_age;
	FOR viewer IN
		SELECT owner FROM news_feed.inboxes GROUP BY owner
		HAVING count(*) > s.inbox_size OR min(posted_at) < now() - s.inbox_age
	LOOP
		COMMIT;
		CALL news_feed.trim_inbox(viewer);
	END LOOP;
END
$$;


-- The graph

CREATE PROCEDURE follow(viewer bigint, target bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_users(viewer, target);
	IF is_blocked(viewer, target) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('user %s cannot follow user %s', viewer, target);
	END IF;
	INSERT INTO follows VALUES (viewer, target) ON CONFLICT DO NOTHING;
	IF FOUND THEN
		UPDATE users SET followers = followers + 1 WHERE user_id = target;
		CALL fill_inbox(viewer, ARRAY[target]);
	END IF;
END
$$;

CREATE PROCEDURE unfollow(viewer bigint, target bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_users(viewer, target);
	DELETE FROM follows WHERE follower = viewer AND author = target;
	IF FOUND THEN
		UPDATE users SET followers = followers - 1 WHERE user_id = target;
		CALL rebuild_inbox(viewer);
	END IF;
END
$$;

CREATE PROCEDURE block(viewer bigint, target bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_users(viewer, target);
	INSERT INTO blocks VALUES (viewer, target) ON CONFLICT DO NOTHING;
	CALL unfollow(viewer, target);
	CALL unfollow(target, viewer);
END
$$;

CREATE PROCEDURE unblock(viewer bigint, target bigint)
BEGIN ATOMIC
	DELETE FROM blocks WHERE blocker = viewer AND blocked = target;
END;

CREATE PROCEDURE mute(viewer bigint, target bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_users(viewer, target);
	INSERT INTO mutes VALUES (viewer, target) ON CONFLICT DO NOTHING;
	CALL rebuild_inbox(viewer);
END
$$;

CREATE PROCEDURE unmute(viewer bigint, target bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	CALL lock_users(viewer, target);
	DELETE FROM mutes WHERE muter = viewer AND muted = target;
	CALL fill_inbox(viewer, ARRAY[target]);
END
$$;


-- Ranking and paging

-- Unseen before seen, with the viewer's own new posts on top, and then by engagement that fades
-- with age.  Without engagement that is newest first.
CREATE FUNCTION take_snapshot(reader bigint) RETURNS snapshots
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
	snapshot snapshots;
BEGIN
	CALL trim_inbox(reader);
	INSERT INTO snapshots (post_ids, cut_off)
	SELECT coalesce(array_agg(t.post_id ORDER BY s.post_id IS NOT NULL,
			s.post_id IS NULL AND author = reader DESC,
			(1 + coalesce(e.count, 0)) / (2 + date_part('epoch', clock.now - posted_at) / 3600) ^ 1.5 DESC,
			t.post_id DESC), '{}'),
		CASE WHEN count(*) < (SELECT inbox_size FROM settings) THEN 0 ELSE min(t.post_id) END
	FROM now() clock (now), timeline(reader) t
		LEFT JOIN fresh_ranking('feed_engagement', '1h') e ON e.id = t.post_id
		LEFT JOIN seen s ON s.viewer = reader AND s.post_id = t.post_id
	RETURNING * INTO snapshot;
	RETURN snapshot;
END
$$;

-- In hex: a snapshot, how far into it the viewer is, and a signature of both and the viewer.
CREATE FUNCTION make_cursor(viewer bigint, snapshot_id uuid, place integer) RETURNS text STABLE
RETURN encode(uuid_send(snapshot_id) || int4send(place) || substr(hmac(
	uuid_send(snapshot_id) || int4send(place) || int8send(viewer),
	(SELECT secret FROM settings), 'sha256'), 1, 16), 'hex');

CREATE FUNCTION open_cursor(viewer bigint, cursor text, OUT snapshot_id uuid, OUT place integer)
STABLE LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
	IF cursor ~ '^[0-9a-f]{72}$' THEN
		snapshot_id := left(cursor, 32);
		place := ('x' || substr(cursor, 33, 8))::bit(32)::integer;
		-- Compare hashes, so that timing does not reveal the length of a matching prefix.
		IF sha256(cursor::bytea) = sha256(make_cursor(viewer, snapshot_id, place)::bytea) THEN
			RETURN;
		END IF;
	END IF;
	RAISE invalid_parameter_value USING MESSAGE = 'the cursor is not valid for this viewer',
		HINT = 'Pass next_cursor as it came, or NULL to start from the top.';
END
$$;

-- next_cursor is NULL on the last page.  new_posts have arrived since the first, and restarted says
-- that the cursor had expired, so that this is a first page again.
CREATE FUNCTION page(viewer bigint, cursor text DEFAULT NULL, size integer DEFAULT 20,
	OUT posts jsonb, OUT next_cursor text, OUT new_posts integer, OUT restarted boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
	bookmark record;
	snapshot snapshots;
	place integer;
	ahead bigint[];
BEGIN
	IF (size >= 1) IS NOT TRUE THEN
		RAISE invalid_parameter_value USING MESSAGE = 'size must be at least 1';
	END IF;
	size := least(size, 50);

	IF cursor IS NOT NULL THEN
		bookmark := open_cursor(viewer, cursor);
		place := bookmark.place;
		UPDATE snapshots SET used_at = now()
		WHERE snapshot_id = bookmark.snapshot_id AND
			used_at >= now() - (SELECT snapshot_life FROM settings)
		RETURNING * INTO snapshot;
	END IF;
	restarted := cursor IS NOT NULL AND snapshot.snapshot_id IS NULL;
	IF snapshot.snapshot_id IS NULL THEN
		snapshot := take_snapshot(viewer);
		place := 0;
		new_posts := 0;
	ELSE
		new_posts := count(*) FROM (
			SELECT post_id FROM timeline(viewer) WHERE post_id > snapshot.cut_off
			EXCEPT SELECT unnest(snapshot.post_ids)) arrived;
	END IF;

	-- One post past the page tells whether there is another.
	SELECT array_agg(post_id ORDER BY n),
		coalesce(jsonb_agg(jsonb_build_object('post_id', post_id, 'author', author, 'body', body,
			'media', media, 'link', link, 'posted_at', posted_at, 'edited_at', edited_at)
			ORDER BY n), '[]') - size
	INTO ahead, posts
	FROM (
		SELECT p.*, n FROM unnest(snapshot.post_ids[place + 1:]) WITH ORDINALITY frozen (post_id, n)
			JOIN feed_posts(viewer) p USING (post_id)
		ORDER BY n LIMIT size + 1) next_posts;
	IF cardinality(ahead) > size THEN
		next_cursor := make_cursor(viewer, snapshot.snapshot_id,
			array_position(snapshot.post_ids, ahead[size]));
	END IF;

	INSERT INTO seen SELECT viewer, unnest(ahead[:size]) ORDER BY 2 ON CONFLICT DO NOTHING;
	INSERT INTO reads SELECT unnest(ahead[:size]);
END
$$;

RESET search_path;
