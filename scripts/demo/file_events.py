"""Converts the rows of the user's file to lines for COPY."""

import os
import re
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from csv_file import CsvFile
from database import DemoError
from time_parser import TimeParser

MAX_ITEM_BYTES = 16_384
MAX_WEIGHT = 2**53
PROGRESS_ROWS = 10_000


@dataclass
class Options:
    path: str
    columns: dict[str, str]  # the column's name for each option that names one, such as ITEM
    k: int
    time_zone: str
    time_format: str
    date_order: str
    encoding: str
    has_quotes: bool


def convert_item(cell: str) -> str:
    item = unicodedata.normalize("NFC", cell)
    if "\0" in item:
        raise DemoError("The value has a NUL character, which text cannot hold.")
    if len(item.encode()) > MAX_ITEM_BYTES:
        raise DemoError(f"A value can have at most {MAX_ITEM_BYTES:,} bytes.")
    return '"' + item.replace('"', '""') + '"'


def convert_weight(cell: str) -> str:
    """12.0 and 1.2e3 are whole numbers, but 1.000 is a thousand in much of the world."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?\d+(?!\.\d{3}$)(\.\d*)?(e[-+]?\d{1,3})?", text, re.IGNORECASE):
        weight = Decimal(text)
        if abs(weight) > MAX_WEIGHT:
            raise DemoError(f'The weight "{cell}" is not between -2^53 and 2^53.')
        if weight == int(weight):
            return str(int(weight))
    raise DemoError(f'The weight "{cell}" is not a plain whole number. '
                    "Write weights as 1200 or -35, and money in cents.")


class FileEvents:
    def __init__(self, options: Options, zone_name: str) -> None:
        self.options = options
        self.file = self.open_file()
        self.empty_cell_counts: Counter[str] = Counter()  # by the first empty option of a row
        time_parser = TimeParser(options.time_format, options.date_order, zone_name,
                                 self.read_time_cells)
        self.converters: dict[str, Callable[[str], str]] = {
            "TIME": time_parser.convert, "WEIGHT": convert_weight}

    def open_file(self) -> CsvFile:
        options = self.options
        return CsvFile(options.path, options.encoding, options.has_quotes, options.columns)

    def read_time_cells(self) -> Iterator[str]:
        """Reads the file a second time, which a pipe does not allow, up to its first bad row."""
        try:
            if os.path.isfile(self.options.path):
                yield from (row["TIME"] for row in self.open_file().read_rows())
        except DemoError:
            return

    def read_lines(self) -> Iterator[str]:
        """Yields a CSV line, in the order of `options.columns`, for each row with no empty cell."""
        try:
            for row in self.file.read_rows():
                values = [cell and self.converters.get(option, convert_item)(cell)
                          for option, cell in row.items()]
                if all(values):
                    yield ",".join(values) + "\n"
                else:
                    self.empty_cell_counts[list(row)[values.index("")]] += 1
        except DemoError as error:
            raise DemoError(f"Line {self.file.line_number}: {error}") from None

    def read_lines_with_progress(self) -> Iterator[str]:
        """Reports on stderr once loading has taken a second: in place if that is a terminal."""
        on_terminal = sys.stderr.isatty()
        report_time = time.monotonic() + 1
        for count, line in enumerate(self.read_lines()):
            yield line
            if count % PROGRESS_ROWS == 0 and time.monotonic() > report_time:
                size = self.file.size_bytes
                percentage = f", {self.file.raw.tell() / size:.0%}" if size else ""
                print(f"Loading: {count:,} rows{percentage}", end="\r" if on_terminal else "\n",
                      file=sys.stderr)
                report_time = time.monotonic() + (0.2 if on_terminal else 5)
        if on_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
