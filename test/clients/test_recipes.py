"""Runs the code of docs/recipes.md, with librdkafka's built-in mock cluster as the broker."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from drivers import HOST, PASSWORD, Psycopg

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
URLS = ["/", '/"a",\\b\n', "/größe/🦦", "\\.", "/\x01\x02"]
CLICKS = [{"url": url, "country": ["DE", "US"][n % 2]}
          for index, url in enumerate(URLS, 1) for n in range(300 // index)]


def get_first_block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def count_urls(clicks):
    return Counter(click["url"] for click in clicks)


class TestRecipes(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.owner = Psycopg("owner", pooled=False)
        self.addCleanup(self.owner.close)
        self.owner.query(get_first_block("sql"))
        self.addCleanup(self.owner.query, "SELECT topk_drop('clicks'); DROP TABLE clicks")
        self.owner.query("GRANT INSERT ON clicks TO writer; SELECT topk_grant('clicks', 'reader')")

    def start(self, role, *command, **options):
        """Gives the process, and a function that ends it and its children."""
        login = {"PGHOST": HOST, "PGUSER": role, "PGPASSWORD": PASSWORD}
        process = self.enterContext(subprocess.Popen(
            command, cwd=self.directory, env=os.environ | login, start_new_session=True, **options))

        def stop():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

        self.addCleanup(stop)
        return process, stop

    def wait_until(self, function, expected):
        deadline = time.monotonic() + 30
        while function() != expected and time.monotonic() < deadline:
            time.sleep(0.1)
        self.assertEqual(function(), expected)

    def test_kafka_replay_counts_once(self):
        cluster, _ = self.start(
            "", "kcat", "-P", "-t", "clicks", "-b", f"{HOST}:0", "-X", "test.mock.num.brokers=1",
            stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        brokers = next(found[1] for line in cluster.stderr
                       if (found := re.search(r"replaced with (\S+)", line)))

        messages = CLICKS + [{"country": "DE"}, {"heartbeat": True}]

        def produce():
            for partition in 0, 1:
                lines = "".join(json.dumps(m) + "\n" for m in messages[partition::2])
                subprocess.run(["kcat", "-P", "-b", brokers, "-t", "clicks", "-p", str(partition)],
                               input=lines, text=True, check=True)

        def feed_until(rounds, duplicates):
            script = get_first_block("sh")
            feeders = [self.start("writer", "sh", "-c", script, "feed.sh", brokers, p)
                       for p in "01"]
            self.wait_until(lambda: self.owner.query(
                "SELECT events, events_duplicate FROM topk_streams"),
                [(rounds * len(CLICKS), duplicates)])
            self.wait_until(lambda: sum(int(file.read_text().replace("beginning", "0"))
                                        for file in self.directory.glob("offset.?")),
                            rounds * len(messages))
            for _, stop in feeders:
                stop()

        produce()
        feed_until(1, 0)
        # As if this feeder had died between its commit and saving the offset.
        (self.directory / "offset.0").unlink()
        produce()
        feed_until(2, len(CLICKS[0::2]))
        self.assertEqual(dict(self.owner.query("SELECT item, count FROM topk('clicks', '5m')")),
                         count_urls(2 * CLICKS))

    def test_get_topk(self):
        self.owner.batch("INSERT INTO clicks VALUES (?)", [
            (json.dumps({"partition": 0, "offset": offset, "ts": int(time.time() * 1000),
                         "payload": json.dumps(click)}),) for offset, click in enumerate(CLICKS)])
        self.owner.query("SELECT topk_refresh('clicks')")
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        self.start("reader", sys.executable, "-c", get_first_block("python"), str(port),
                   stderr=subprocess.DEVNULL)

        def get(**parameters):
            connection = HTTPConnection(HOST, port)
            try:
                connection.request("GET", "/topk?" + urlencode(parameters))
                response = connection.getresponse()
                return response.status, json.load(response)
            except ConnectionRefusedError:
                return None, None
            finally:
                connection.close()

        self.wait_until(lambda: get(stream="clicks", window="5m")[0], 200)
        _, body = get(stream="clicks", window="5m", k=4, dimension="country", value="DE")
        self.assertEqual([(row["item"], row["count"]) for row in body["items"]],
                         count_urls(c for c in CLICKS if c["country"] == "DE").most_common(4))

        for status, change in [(404, {"stream": "');--"}), (404, {"window": "2h"}),
                               (404, {"window": "soon"}), (400, {"window": ""}), (400, {"k": "x"}),
                               (400, {"k": 0}), (400, {"value": "DE"}), (400, {"stream": "\0"}),
                               (404, {"dimension": "city", "value": "Bonn"})]:
            with self.subTest(change):
                answer = get(**{"stream": "clicks", "window": "5m"} | change)
                self.assertEqual(answer[0], status, answer)
                self.assertTrue(answer[1]["error"])
        self.owner.query("SELECT topk_revoke('clicks', 'reader')")
        self.assertEqual(get(stream="clicks", window="5m")[0], 403)
