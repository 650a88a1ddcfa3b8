"""The demo with a file: loads it with COPY, and ranks it as of its newest event."""

import csv
import zlib

import screen
from database import Database, DemoError, read_script
from file_events import FileEvents, Options

WINDOWS = {"5m": "Last 5 minutes", "1h": "Last hour", "1d": "Last day", "all": "All time"}


def load_file(database: Database, options: Options) -> FileEvents:
    zone_name = database.run(read_script("replay.sql"), k=max(options.k, 100),
                             time_zone=options.time_zone,
                             has_distinct="DISTINCT" in options.columns).strip()
    events = FileEvents(options, zone_name)
    columns = ", ".join(f'"{option.lower()}"' for option in options.columns)
    database.copy(f"COPY events ({columns}) FROM STDIN (FORMAT csv)",
                  events.read_lines_with_progress())
    return events


def describe_error(error: Exception, options: Options) -> str:
    if isinstance(error, UnicodeError):
        return (f"The file is not {options.encoding.upper()} text. Save it as "
                '"CSV UTF-8", or name its encoding: ENCODING=cp1252, ENCODING=utf-16.')
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def print_rankings(database: Database, options: Options) -> None:
    has_time = "TIME" in options.columns
    has_distinct = "DISTINCT" in options.columns
    for window in WINDOWS if has_time else ["all"]:
        rows = database.read_ranking(window, options.k, "members" if has_distinct else "count")
        title = WINDOWS[window]
        if rows and window != "all":
            title += f" ({rows[0]['covered_range']})"
        print("", *screen.format_ranking(title, rows), sep="\n")
    print("", screen.DISTINCT_LEGEND if has_distinct else screen.LEGEND, sep="\n")


def run(database: Database, options: Options) -> None:
    try:
        empty_cell_counts = load_file(database, options).empty_cell_counts
    except (DemoError, OSError, UnicodeError, LookupError, EOFError, csv.Error,
            zlib.error) as error:
        message = f"Cannot rank {options.path}.\n{describe_error(error, options)}"
        raise DemoError("\n".join(map(screen.escape_controls, message.split("\n")))) from None

    [contents] = database.read_rows("SELECT * FROM contents")
    empty_options = " or ".join(option.lower() for option in options.columns
                                if option in empty_cell_counts)
    if not contents["event_count"]:
        raise DemoError(f"{options.path} has no events: " + (
            f"each of its rows has an empty {empty_options}." if empty_options
            else "there are no rows below its header."))
    database.run("SELECT topk_refresh('demo', :'as_of')", as_of=contents["as_of"])

    noun = "event" if contents["event_count"] == 1 else "events"
    print(f"{contents['event_count']:,} {noun}"
          + (f", as of {contents['as_of']}" if "TIME" in options.columns else ""))
    if empty_options:
        print(f"Rows left out for an empty {empty_options}: {empty_cell_counts.total():,}")
    if contents["future_count"]:
        print(f"Events left out because they lie in the future: {contents['future_count']:,}")
    print_rankings(database, options)
