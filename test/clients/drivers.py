"""psycopg 3, JDBC and ODBC behind one interface, in which a parameter is written as "?".

Each keeps its default settings, except that behind PgBouncer it prepares nothing on the server.
"""

import atexit
import csv
import io
import itertools
import os
import subprocess
from abc import ABC, abstractmethod
from datetime import datetime, timezone
from functools import cache
from typing import Any, Callable, Iterable, Sequence
from urllib.parse import quote_plus, unquote_plus

import psycopg
import pyodbc
from psycopg.types.string import TextLoader

Row = tuple[Any, ...]
HOST = "127.0.0.1"
DATABASE = os.environ["PGDATABASE"]
PASSWORD = os.environ["TOPK_CLIENTS_PASSWORD"]


class SqlError(Exception):
    def __init__(self, sqlstate: str | None, message: str) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


def port(pooled: bool) -> str:
    return os.environ["TOPK_CLIENTS_POOL_PORT" if pooled else "PGPORT"]


class Driver(ABC):
    """A connection that commits each statement, except between begin() and end()."""

    has_arrays = True

    @abstractmethod
    def __init__(self, role: str, pooled: bool) -> None: ...

    @abstractmethod
    def query(self, sql: str, *values: object) -> list[Row]: ...

    @abstractmethod
    def batch(self, sql: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def load(self, table: str, rows: Sequence[Row]) -> None:
        """Inserts rows in the fastest way that the driver has."""

    @abstractmethod
    def columns(self, view: str) -> list[str]:
        """The names of a view's columns, as a tool would browse them."""

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def end(self, commit: bool) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Psycopg(Driver):
    def __init__(self, role: str, pooled: bool) -> None:
        self.connection = psycopg.connect(
            host=HOST, port=port(pooled), dbname=DATABASE, user=role, password=PASSWORD,
            autocommit=True, prepare_threshold=None if pooled else 5)
        self.connection.adapters.register_loader("jsonb", TextLoader)

    def query(self, sql: str, *values: object) -> list[Row]:
        try:
            cursor = self.connection.execute(sql.replace("?", "%s"), values or None)
        except psycopg.Error as error:
            raise SqlError(error.sqlstate, str(error)) from error
        return cursor.fetchall() if cursor.description else []

    def batch(self, sql: str, rows: Sequence[Row]) -> None:
        self.connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def load(self, table: str, rows: Sequence[Row]) -> None:
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["timestamptz", "text", "text"])
            for row in rows:
                copy.write_row(row)

    def columns(self, view: str) -> list[str]:
        return [name for name, in self.query(
            "SELECT column_name FROM information_schema.columns WHERE table_name = ?"
            " ORDER BY ordinal_position", view)]

    def begin(self) -> None:
        self.connection.autocommit = False

    def end(self, commit: bool) -> None:
        (self.connection.commit if commit else self.connection.rollback)()
        self.connection.autocommit = True

    def close(self) -> None:
        self.connection.close()


class Odbc(Driver):
    """ODBC's timestamps have no zone. They are in the session's, which is UTC here."""

    has_arrays = False

    def __init__(self, role: str, pooled: bool) -> None:
        self.connection = pyodbc.connect(
            f"Driver=PostgreSQL Unicode;Server={HOST};Port={port(pooled)};Database={DATABASE};"
            f"Uid={role};Pwd={PASSWORD};BoolsAsChar=0;UseServerSidePrepare={int(not pooled)}",
            autocommit=True)

    def query(self, sql: str, *values: object) -> list[Row]:
        try:
            cursor = self.connection.execute(sql, *values)
        except pyodbc.Error as error:
            raise SqlError(*error.args) from error
        return [tuple(value.replace(tzinfo=timezone.utc) if isinstance(value, datetime) else value
                      for value in row) for row in (cursor if cursor.description else [])]

    def batch(self, sql: str, rows: Sequence[Row]) -> None:
        self.connection.cursor().executemany(sql, rows)

    def load(self, table: str, rows: Sequence[Row]) -> None:
        cursor = self.connection.cursor()
        cursor.fast_executemany = True
        text = (pyodbc.SQL_WVARCHAR, 1000, 0)
        cursor.setinputsizes([(pyodbc.SQL_TYPE_TIMESTAMP, 26, 6), text, text])
        cursor.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", rows)

    def columns(self, view: str) -> list[str]:
        return [row.column_name for row in self.connection.cursor().columns(view, schema="public")]

    def begin(self) -> None:
        self.connection.autocommit = False

    def end(self, commit: bool) -> None:
        (self.connection.commit if commit else self.connection.rollback)()
        self.connection.autocommit = True

    def close(self) -> None:
        self.connection.close()


@cache
def bridge() -> subprocess.Popen:
    process = subprocess.Popen(
        ["java", "-cp", os.environ["TOPK_CLIENTS_CLASSPATH"], "JdbcBridge"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="ascii")
    atexit.register(process.communicate)
    return process


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote_plus, words))


ENCODERS: dict[type, Callable[[Any], str]] = {
    type(None): lambda _: "n", bool: "b{}".format, int: "i{}".format, float: "f{}".format,
    str: "s{}".format, datetime: lambda time: "t" + time.isoformat(),
    list: lambda texts: "a" + join(texts)}
DECODERS: dict[str, Callable[[str], object]] = {
    "n": lambda _: None, "b": "true".__eq__, "i": int, "f": float, "s": str,
    "t": datetime.fromisoformat}


def encode(row: Row) -> str:
    return join(ENCODERS[type(value)](value) for value in row)


class Jdbc(Driver):
    """See JdbcBridge.java."""

    names = itertools.count()

    def __init__(self, role: str, pooled: bool) -> None:
        self.name = str(next(self.names))
        options = "?prepareThreshold=0" if pooled else ""
        self.ask("open", f"jdbc:postgresql://{HOST}:{port(pooled)}/{DATABASE}{options}",
                 role, PASSWORD)

    def ask(self, *request: str) -> list[Row]:
        process = bridge()
        assert process.stdin and process.stdout
        print(join((self.name, *request)), file=process.stdin, flush=True)
        rows: list[Row] = []
        for line in process.stdout:
            kind, *words = map(unquote_plus, line.split())
            if kind == "ok":
                return rows
            if kind == "error":
                raise SqlError(*words)
            rows.append(tuple(DECODERS[word[0]](word[1:]) for word in words))
        raise EOFError("JdbcBridge has ended")

    def query(self, sql: str, *values: object) -> list[Row]:
        return self.ask("query", sql, encode(values))

    def batch(self, sql: str, rows: Sequence[Row]) -> None:
        self.ask("batch", sql, *map(encode, rows))

    def load(self, table: str, rows: Sequence[Row]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        self.ask("copy", f"COPY {table} FROM STDIN (FORMAT csv)", text.getvalue())

    def columns(self, view: str) -> list[str]:
        return [row[3] for row in self.ask("columns", view)]

    def begin(self) -> None:
        self.ask("begin")

    def end(self, commit: bool) -> None:
        self.ask("commit" if commit else "rollback")

    def close(self) -> None:
        self.ask("close")
