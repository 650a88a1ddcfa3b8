"""Draws rankings as text."""

import re
import sys

from database import Row

BAR_WIDTH = 18
BLOCK = "█" if sys.stdout.encoding.lower() == "utf-8" else "#"
UNCERTAIN = "?"
LEGEND = f"The true count is always within the bounds. {UNCERTAIN} marks an uncertain rank."
DISTINCT_LEGEND = ("Bounds that are not exact hold with a probability of 99%. A large total is "
                   f"an estimate. {UNCERTAIN} marks an uncertain rank.")


def escape_controls(text: str) -> str:
    """Escapes control characters, which a terminal would interpret."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: ascii(match.group())[1:-1], text)


def format_bounds(row: Row) -> str:
    return "exact" if row["is_exact"] else f"{row['min_count']:,} to {row['max_count']:,}"


def format_ranking(title: str, rows: list[Row]) -> list[str]:
    if not rows:
        return [f"{title}: no events"]

    largest = max(1, rows[0]["count"])
    count_width = max(len(f"{row['count']:,}") for row in rows)
    bounds_width = max(len(format_bounds(row)) for row in rows)
    lines = [f"{title}: {rows[0]['total']:,} in total"]
    for row in rows:
        mark = " " if row["is_rank_certain"] else UNCERTAIN
        bar = BLOCK * -(-BAR_WIDTH * row["count"] // largest)
        lines.append(f"{row['rank']:>3}{mark} {bar:<{BAR_WIDTH}} {row['count']:>{count_width},}"
                     f"  {format_bounds(row):<{bounds_width}}  {escape_controls(row['item'])}")
    return lines


def redraw_screen(lines: list[str]) -> None:
    """Overwrites the terminal's last frame, which flickers less than clearing it."""
    print("\x1b[H" + "".join(f"{line}\x1b[K\n" for line in lines) + "\x1b[J", end="", flush=True)
