"""Accesses the server through psql, so that the demo needs no driver."""

import json
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Row = dict[str, Any]


class DemoError(Exception):
    """A message for the user, after which the demo ends."""


def read_script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def wait_for_psql(process: subprocess.Popen, sql: str = "") -> str:
    """Gives psql the last of its input, and returns its output or raises its error."""
    output, errors = process.communicate(sql)
    if process.returncode != 0:
        raise DemoError(errors.strip())
    return output


class Database:
    """Values reach a statement as psql variables, written :'name', and never as SQL."""

    def __init__(self, name: str) -> None:
        self.name = name

    def start_psql(self, *arguments: str) -> subprocess.Popen:
        return subprocess.Popen(
            ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", self.name, *arguments],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            encoding="utf-8", env={**os.environ, "PGCLIENTENCODING": "UTF8"})

    def run(self, sql: str, **values: object) -> str:
        variables = (f"--set={name}={value}" for name, value in values.items())
        return wait_for_psql(self.start_psql(*variables), sql)

    def read_rows(self, query: str, **values: object) -> list[Row]:
        sql = f"SELECT coalesce(json_agg(q), '[]') FROM ({query}) q"
        return json.loads(self.run(sql, **values))

    def copy(self, statement: str, chunks: Iterable[str]) -> None:
        with self.start_psql("-c", statement) as process:
            assert process.stdin
            try:
                process.stdin.writelines(chunks)
            except BrokenPipeError:
                pass  # wait_for_psql() reports why psql exited.
            wait_for_psql(process)

    def read_ranking(self, window: str, k: int, measure: str = "count") -> list[Row]:
        """topk_query() ranks by a measure. topk() also ranks a stream that has no refresh yet."""
        call = ("topk('demo', :'window', :k)" if measure == "count" else
                "(SELECT *, value AS count, min_value AS min_count, max_value AS max_count "
                "FROM topk_query('demo', :'window', :k, measure => :'measure')) ranking")
        return self.read_rows(
            "SELECT *, window_start || ' to ' || window_end AS covered_range "
            f"FROM {call} ORDER BY rank", window=window, k=k, measure=measure)
