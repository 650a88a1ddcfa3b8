-- Three sites, and five weeks of page views that end at 2025-03-12 15:00 UTC.

INSERT INTO sites VALUES (1, 'shop.example', 'America/New_York'), (2, 'news.example', 'Asia/Kolkata'),
	(3, 'blog.example', 'Europe/Paris');
INSERT INTO blocked_paths SELECT site_id, '/wp-login.php' FROM sites;

INSERT INTO page_views
SELECT timestamptz '2025-03-12 15:00Z' - (n / 20000.0) ^ 2 * interval '840 hours', 1 + n % 3,
	('{/,/wp-login.php,/pricing,/docs,/blog,/about,/signup,/login,/contact,/jobs,/terms,/press}'::text[])
		[floor(13 ^ ((hashint4(n) & 1023) / 1024.0))],
	('{US,US,DE,IN,FR}'::text[])[1 + n % 5], inet '198.51.100.0' + n % 251
FROM generate_series(1, 20000) n;

-- A launch in the last half hour, and 150 addresses that scan one site in the last minute.
INSERT INTO page_views
SELECT timestamptz '2025-03-12 15:00Z' - n * interval '9s', 1, '/launch', 'US', inet '192.0.2.0' + n
FROM generate_series(1, 200) n
UNION ALL
SELECT timestamptz '2025-03-12 15:00Z' - request * interval '0.9s', 3, '/wp-login.php', NULL,
	inet '203.0.113.0' + client
FROM generate_series(1, 150) client, generate_series(1, 50 + client % 10) request;
