"""The demo without a file: feeds page views to a stream, and watches the worker rank them."""

import shutil
import sys
import time

import screen
from database import Database, read_script, wait_for_psql

PIPED_FRAMES = 3
REDRAW_SECONDS = 0.5


def format_frame(database: Database, k: int, elapsed: float, seconds: int) -> list[str]:
    recent, ever = database.read_ranking("10s", k), database.read_ranking("all", k)
    # The sequence counts what was written, which the rankings follow by up to a second.
    written = int(database.run("SELECT last_value FROM written"))
    return [
        f"topk_window: {min(elapsed, seconds):.0f} of {seconds} s, "
        f"{written / elapsed:,.0f} events/s. One page goes viral halfway.",
        "", *screen.format_ranking("Last 10 seconds", recent),
        "", *screen.format_ranking("All time", ever),
        "", screen.LEGEND,
    ]


def run(database: Database, seconds: int, rate: int, k: int) -> None:
    on_terminal = sys.stdout.isatty()
    step = REDRAW_SECONDS if on_terminal else seconds / PIPED_FRAMES

    def show_frame(elapsed: float) -> None:
        lines = format_frame(database, k, elapsed, seconds)
        if on_terminal:
            columns, rows = shutil.get_terminal_size()
            screen.redraw_screen([line[:columns - 1] for line in lines[:rows - 1]])
        else:
            print(*lines, "", sep="\n")

    database.run(read_script("live.sql"))
    if on_terminal:
        # Scroll the existing output off the screen, so that it is not overwritten.
        print("\n" * shutil.get_terminal_size().lines, end="")

    start = time.monotonic()
    feeder = database.start_psql("-c", f"CALL feed({seconds}, {rate})")
    try:
        for tick in range(1, round(seconds / step)):
            time.sleep(max(0.0, start + tick * step - time.monotonic()))
            show_frame(time.monotonic() - start)
        wait_for_psql(feeder)
    finally:
        feeder.kill()

    elapsed = time.monotonic() - start
    database.run("SELECT topk_refresh('demo')")
    show_frame(elapsed)
    print("Try it yourself with: make psql, or make demo FILE=events.csv ITEM=url TIME=ts")
