"""Defines, feeds and reads streams through each driver. Expected counts are made here in Python."""

import json
import random
import re
import time
import unittest
from collections import Counter
from datetime import datetime, timedelta, timezone

import psycopg

from drivers import Jdbc, Odbc, Psycopg, SqlError

DAY = datetime(2024, 5, 1, tzinfo=timezone.utc)
NEXT_DAY = DAY + timedelta(days=1)
AS_OF = NEXT_DAY + timedelta(minutes=30)
URLS = ["/", "/it's?a=%s", '/"q"\\{x,y}', "/größe/日本/🦦", "/" + "long" * 100]
RANKED = "rank, item, count, min_count, max_count, is_exact, is_rank_certain, share"

rng = random.Random(1)
EVENTS = [(DAY + timedelta(seconds=rng.randrange(86400)), *rng.choices(URLS, [9, 7, 4, 2, 1]),
           rng.choice(["US", "Côte d'Ivoire"])) for _ in range(400)]
COUNTS = Counter(url for _, url, _ in EVENTS)
SLICE = ("country", "Côte d'Ivoire")
SLICE_COUNTS = Counter(url for _, url, country in EVENTS if country == SLICE[1])


def ranking(counts):
    ordered = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0].encode()))
    return [(rank, item, n, n, n, True, True, n / counts.total())
            for rank, (item, n) in enumerate(ordered, 1)]


def as_superuser(sql):
    with psycopg.connect() as connection:
        return connection.execute(sql).fetchall()


def members(kind):
    """The names of the extension's public views or functions."""
    return {name for name, in as_superuser(f"""
        SELECT object_names[2] FROM pg_depend, pg_identify_object_as_address(classid, objid, 0)
        WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'topk_window')
          AND deptype = 'e' AND object_names[1] = 'public' AND type ~ '^({kind})$'""")}


class Session:
    """The tests, which the classes at the end run for each driver and route."""

    maxDiff = None

    @classmethod
    def connect(cls, role):
        connection = cls.driver(role, cls.pooled)
        cls.addClassCleanup(connection.close)
        query = connection.query

        def noting(sql, *values):
            cls.called.update(re.findall(r"(\w+)\(", sql))
            return query(sql, *values)

        connection.query = noting
        return connection

    @classmethod
    def create(cls, stream, using, options):
        cls.owner.query(f"CREATE TABLE {stream} (ts timestamptz, url text, country text) {using}")
        cls.addClassCleanup(cls.owner.query, f"DROP TABLE {stream}")
        cls.owner.query(f"GRANT INSERT ON {stream} TO writer")
        cls.owner.query(f"SELECT topk_create(?, ?, item => ?, event_time => ?, k => ?, {options})",
                        stream, stream, "url", "ts", 10)
        cls.addClassCleanup(cls.owner.query, "SELECT topk_drop(?)", stream)
        cls.owner.query("SELECT topk_grant(?, ?)", stream, "reader")

    @classmethod
    def setUpClass(cls):
        cls.called = set()
        cls.owner, cls.writer, cls.reader, cls.tenant = map(
            cls.connect, ["owner", "writer", "reader", "tenant"])

        # Two transactions at once leave the pool with two connections to take turns.
        for role, connection in ("reader", cls.reader), ("writer", cls.writer):
            connection.begin()
            connection.query("SELECT 1")
            cls.connect(role).query("SELECT 1")
            connection.end(commit=True)

        cls.create("pages", "", "dimensions => '{country}', windows => '{2d,all}', exact => true,"
                   " refresh_every => NULL")
        cls.owner.query("SELECT topk_grant(?, ?, ?, ?)", "pages", "tenant", *SLICE)
        insert = "INSERT INTO pages VALUES (?, ?, ?)"
        for event in EVENTS[:20]:
            cls.writer.query(insert, *event)
        cls.writer.batch(insert, EVENTS[20:100])
        for commit in False, True:
            cls.writer.begin()
            cls.writer.load("pages", EVENTS[100:])
            cls.writer.end(commit)
        cls.owner.query("SELECT topk_refresh(?, ?)", "pages", AS_OF)
        cls.reconciliations = cls.owner.query(
            "SELECT period, status, streamed_total, recounted_total FROM topk_reconcile(?, ?, ?)",
            "pages", DAY, NEXT_DAY)

        cls.owner.query("SELECT topk_federate(?, string_to_array(?, ','))", "remote", "node")
        cls.addClassCleanup(cls.owner.query, "SELECT topk_drop(?)", "remote")
        cls.owner.query("SELECT topk_grant(?, ?)", "remote", "reader")
        cls.owner.query("SELECT topk_refresh(?)", "remote")
        cls.owner.query("SELECT topk_retire(?, ?, ?)", "remote", "node", True)

    def reads(self, expected, sql, *values):
        """Often enough for a driver to prepare the statement, and the server to keep a plan."""
        for _ in range(12):
            self.assertEqual(self.reader.query(sql, *values), expected)

    def assert_rejected(self, sqlstate, connection, sql, *values):
        with self.assertRaises(SqlError) as caught:
            connection.query(sql, *values)
        self.assertEqual(caught.exception.sqlstate, sqlstate, caught.exception)
        return str(caught.exception)

    def test_route(self):
        for connection in self.reader, self.writer:
            backends = {connection.query("SELECT pg_backend_pid()")[0] for _ in range(6)}
            self.assertEqual(len(backends) > 1, self.pooled)

    def test_rankings(self):
        self.reads(ranking(COUNTS)[:3], f"SELECT {RANKED} FROM topk(?, ?, ?)", "pages", "2d", 3)
        self.reads([(len(EVENTS), None, AS_OF + timedelta(seconds=1), AS_OF)],
                   "SELECT DISTINCT total, window_start, window_end, as_of FROM topk(?, ?, ?)",
                   "pages", "all", None)
        self.reads(ranking(COUNTS), f"SELECT {RANKED} FROM topk_between(?, ?, ?)",
                   "pages", DAY, NEXT_DAY)
        self.reads(ranking(COUNTS), f"SELECT {RANKED} FROM topk_items(topk_summary_of(?, ?, ?))",
                   "pages", DAY, NEXT_DAY)
        for url, count in COUNTS.items():
            self.reads([(count,)], "SELECT count FROM topk_estimate(?, ?, ?)", "pages", url, "all")

    def test_series_and_trend(self):
        hours = Counter(ts.hour for ts, url, _ in EVENTS if url == "/")
        self.reads([(DAY + timedelta(hours=hour), "/", hours[hour]) for hour in range(24)],
                   "SELECT window_start, item, count"
                   " FROM topk_series(?, ?, ?, CAST(? AS interval), k => ?)",
                   "pages", DAY, NEXT_DAY, "1 hour", 1)
        self.reads([row[:3] for row in ranking(COUNTS)],
                   "SELECT rank, item, count FROM topk_trending(?, ?, CAST(? AS interval))",
                   "pages", "2d", "1 day")

    def test_federated(self):
        self.reads([("a", 2), ("b", 1)], "SELECT item, count FROM topk(?, ?)", "remote", "all")

    def test_json(self):
        [(body,)] = self.reader.query("SELECT topk_json(?, ?)", "pages", "all")
        self.assertEqual(json.loads(body)["items"],
                         [dict(zip(RANKED.split(", "), row)) for row in ranking(COUNTS)])

    def test_filtered_views(self):
        for suffix, counts, condition, values in (
                ("", COUNTS, "stream = ?", ("pages",)),
                ("_by_slice", SLICE_COUNTS, "stream = ? AND dimension = ? AND value = ?",
                 ("pages", *SLICE))):
            self.reads(ranking(counts)[:2], f"SELECT {RANKED} FROM topk_rankings{suffix} WHERE"
                       f" {condition} AND window_name = ? AND rank <= ? ORDER BY rank",
                       *values, "all", 2)
            for view in "topk_history", "topk_exact_counts":
                self.reads([row[1:3] for row in ranking(counts)],
                           f"SELECT item, sum(count)::bigint FROM {view}{suffix} WHERE {condition}"
                           " AND period = ? AND window_start >= ? GROUP BY 1 ORDER BY 2 DESC, 1",
                           *values, "hour", DAY)
        self.reads([(COUNTS[URLS[3]],)], "SELECT count FROM topk_ledger WHERE day = ? AND item = ?",
                   DAY, URLS[3])
        self.reads([(len(EVENTS), "paused")],
                   "SELECT events, state FROM topk_streams WHERE stream = ?", "pages")
        self.assertIn(("day", "reconciled", len(EVENTS), len(EVENTS)), self.reconciliations)

    def test_every_column_of_every_view_arrives(self):
        for view in members("view"):
            with self.subTest(view):
                columns = self.reader.columns(view)
                self.assertEqual(columns, [name for name, in as_superuser(
                    f"SELECT attname FROM pg_attribute WHERE attrelid = '{view}'::regclass"
                    " ORDER BY attnum")])
                # Of all the columns, only the lag moves between two reads.
                listed = ", ".join("lag > 0" if name == "lag" else name for name in columns)
                stream = "remote" if view == "topk_nodes" else "pages"
                sql = f"SELECT {listed} FROM {view} WHERE stream = '{stream}'"
                self.reader.begin()
                rows = self.reader.query(sql)
                self.reader.end(commit=True)
                self.assertTrue(rows)
                self.assertEqual(Counter(rows), Counter(as_superuser(sql)))

    def test_summaries_and_sketches_survive_the_client(self):
        [(summary, sketch)] = self.owner.query(
            "SELECT topk_merge(s), cms_merge(c) FROM"
            " (SELECT topk_from(url, ?) s, cms_agg(url, ?, ?) c FROM pages GROUP BY country) parts",
            10, 0.01, 0.1)
        [(summary, sketch)] = self.reader.query(
            "SELECT CAST(? AS topk_summary) + topk_add(topk_new(?), ?, ?),"
            " CAST(? AS cms) + cms_add(cms_new(?, ?), ?, ?)",
            summary, 10, URLS[3], 1000, sketch, 0.01, 0.1, URLS[3], 1000)
        counts = COUNTS + Counter({URLS[3]: 1000})
        self.reads(ranking(counts)[:1],
                   "SELECT * FROM topk_heavy_hitters(CAST(? AS topk_summary), ?)", summary, 0.5)
        self.reads([(counts.total(), counts["/"], counts.total(), counts["/"])],
                   "SELECT (topk_info(s)).total, (topk_estimate(s, ?)).count, (cms_info(c)).total,"
                   " cms_estimate(c, ?) FROM CAST(? AS topk_summary) s, CAST(? AS cms) c",
                   "/", "/", summary, sketch)

    def test_live_sink(self):
        self.create("live", "USING topk_sink", "refresh_every => '100ms'")
        self.owner.query("SELECT topk_alter(?, k => ?)", "live", 20)
        self.owner.query("SELECT topk_forget(?, ?)", "live", "/forgotten")
        self.writer.load("live", EVENTS)
        self.writer.query("INSERT INTO live VALUES (now(), ?)", "/forgotten")
        if self.driver.has_arrays:
            fed = self.writer.query("SELECT topk_ingest(?, ?)", "live", URLS)
        else:
            fed = self.writer.query("SELECT topk_ingest(?, string_to_array(?, ?))",
                                    "live", "\n".join(URLS), "\n")
        self.assertEqual(fed, [(len(URLS),)])

        deadline = time.monotonic() + 30
        while (served := dict(self.reader.query("SELECT item, count FROM topk('live', 'all')"))) \
                != COUNTS + Counter(URLS) and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(served, COUNTS + Counter(URLS))
        self.owner.query("SELECT topk_revoke(?, ?)", "live", "reader")
        self.assert_rejected("42501", self.reader, "SELECT * FROM topk('live', 'all')")

    def test_attached_partition(self):
        self.create("parts", "PARTITION BY LIST (country)", "refresh_every => NULL")
        self.owner.query("CREATE TABLE us AS SELECT now() ts, url, country FROM pages"
                         " WHERE country = 'US'")
        self.owner.begin()
        self.owner.query("ALTER TABLE parts ATTACH PARTITION us FOR VALUES IN ('US')")
        self.owner.query("SELECT topk_backfill(?, ?)", "parts", "us")
        self.owner.end(commit=True)
        self.owner.query("SELECT topk_refresh(?)", "parts")
        self.reads(ranking(COUNTS - SLICE_COUNTS), f"SELECT {RANKED} FROM topk('parts', 'all')")

    def test_rights_reach_no_further(self):
        self.assertEqual(
            self.tenant.query(f"SELECT {RANKED} FROM topk(?, ?, dimension => ?, value => ?)",
                              "pages", "all", *SLICE), ranking(SLICE_COUNTS))
        self.assertEqual(
            self.tenant.query("SELECT DISTINCT dimension, value FROM topk_rankings_by_slice"),
            [SLICE])
        for connection in self.tenant, self.writer:
            self.assert_rejected("42501", connection, "SELECT * FROM topk(?, ?)", "pages", "all")
            self.assertEqual(connection.query("SELECT * FROM topk_rankings"), [])
        self.assert_rejected("42501", self.reader, "SELECT * FROM pages")
        self.assert_rejected("42501", self.writer, "SELECT topk_drop(?)", "pages")

    def test_an_error_says_what_exists(self):
        self.assertIn("Its windows are 2d and all.", self.assert_rejected(
            "42704", self.reader, "SELECT * FROM topk(?, ?)", "pages", "5m"))

    def test_zz_those_tests_called_every_function(self):
        """Tests run in the order of their names."""
        self.assertEqual(members("function|aggregate") - self.called, set())


class TestPsycopg(Session, unittest.TestCase):
    driver, pooled = Psycopg, False


class TestPsycopgPooled(Session, unittest.TestCase):
    driver, pooled = Psycopg, True


class TestJdbc(Session, unittest.TestCase):
    driver, pooled = Jdbc, False


class TestJdbcPooled(Session, unittest.TestCase):
    driver, pooled = Jdbc, True


class TestOdbc(Session, unittest.TestCase):
    driver, pooled = Odbc, False


class TestOdbcPooled(Session, unittest.TestCase):
    driver, pooled = Odbc, True
