"""The demo's entry point: main.py DATABASE, where the database is empty and temporary."""

import io
import os
import re
import signal
import sys

import live
import replay
from database import Database, DemoError
from file_events import Options
from time_parser import DATE_ORDERS


def read_number(name: str, default: int, maximum: int) -> int:
    text = os.environ.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= maximum):
        raise DemoError(f"{name} is {text!r}, and must be a whole number from 1 to {maximum}.")
    return int(text)


def normalize_time_zone(name: str) -> str:
    """PostgreSQL reads UTC+2 as POSIX does, two hours west. The stream reads a bare +2 as east."""
    return re.sub(r"^(UTC|GMT)(?=[+-])", "", name, flags=re.IGNORECASE)


def read_choice(name: str, choices: tuple[str, ...]) -> str:
    """Returns the option in upper case, or an empty string if it is not given."""
    choice = os.environ.get(name, "").upper()
    if choice and choice not in choices:
        raise DemoError(f"{name} must be {' or '.join(choices)}.")
    return choice


def main(database: Database) -> None:
    option = os.environ.get
    database.run("CREATE EXTENSION IF NOT EXISTS topk_window")
    if option("WEIGHT") and option("DISTINCT"):
        raise DemoError("A ranking is by WEIGHT or by DISTINCT: leave one of them out.")
    if option("FILE"):
        replay.run(database, Options(
            path=os.path.expanduser(os.environ["FILE"]),
            columns={name: option(name, "") for name in ("ITEM", "TIME", "WEIGHT", "DISTINCT")
                     if option(name) or name == "ITEM"},
            k=read_number("K", 10, 10_000),
            time_zone=normalize_time_zone(option("TIME_ZONE") or "UTC"),
            time_format=option("TIME_FORMAT", ""),
            date_order=read_choice("DATE_ORDER", DATE_ORDERS),
            encoding=option("ENCODING") or "utf-8",
            has_quotes=read_choice("QUOTES", ("YES", "NO")) != "NO",
        ))
    elif option("ITEM"):
        raise DemoError("ITEM names a column of a file: add FILE=events.csv.")
    else:
        live.run(database, seconds=read_number("DURATION", 24, 3600),
                 rate=read_number("RATE", 200_000, 100_000_000), k=read_number("K", 7, 100))


if __name__ == "__main__":
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        main(Database(sys.argv[1]))
    except DemoError as error:
        sys.exit(str(error))
    except (KeyboardInterrupt, BrokenPipeError) as stop:
        # End as the signal would have, so that the shell and make know that it was no failure.
        cause = signal.SIGINT if isinstance(stop, KeyboardInterrupt) else signal.SIGPIPE
        signal.signal(cause, signal.SIG_DFL)
        os.kill(os.getpid(), cause)
