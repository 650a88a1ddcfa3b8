"""Finds the header of a delimited file, and yields the cells of the columns that options name."""

import codecs
import csv
import gzip
import io
import itertools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from database import DemoError

DELIMITERS = ",;\t|"
MAX_LINES_BEFORE_HEADER = 100
SPACES = " \t\N{NO-BREAK SPACE}"

csv.field_size_limit(sys.maxsize)


def fold_name(name: str) -> str:
    return name.strip().casefold()


def find_columns(header: list[str], name: str) -> list[int]:
    """Returns the indexes of the columns called `name`. Letter case only breaks a tie."""
    return ([i for i, column in enumerate(header) if column == name]
            or [i for i, column in enumerate(header) if fold_name(column) == fold_name(name)])


class CsvFile:
    """`columns` maps each option, such as ITEM, to the name of its column."""

    def __init__(self, path: str, encoding: str, has_quotes: bool, columns: dict[str, str]) -> None:
        self.raw = open(path, "rb")
        self.size_bytes = os.fstat(self.raw.fileno()).st_size
        data: Any = gzip.open(self.raw) if path.lower().endswith(".gz") else self.raw
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        self.text = io.TextIOWrapper(data, encoding="utf-8-sig" if is_utf8 else encoding)
        self.quoting = csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE
        self.delimiter = DELIMITERS[0]
        self.line_number = 0

        header = self.read_header(columns)
        self.indexes = {option: find_columns(header, name)[0] for option, name in columns.items()}
        self.column_count = len(header)
        self.min_cell_count = 1 + max(i for i, name in enumerate(header) if name.strip())

    def create_reader(self, lines: Any, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, quoting=self.quoting,
                          skipinitialspace=True, strict=strict)

    def read_header(self, columns: dict[str, str]) -> list[str]:
        """Consumes the lines up to the first that has all the columns, and sets the delimiter."""
        delimiters = DELIMITERS
        best_score = (0, 0)
        best_header: list[str] = []

        for line in itertools.islice(self.text, MAX_LINES_BEFORE_HEADER):
            self.line_number += 1
            if declaration := re.fullmatch(r'"?sep=(.)"?\W*', line, re.IGNORECASE):
                delimiters = declaration[1]
                continue
            best_delimiter = self.delimiter
            for self.delimiter in delimiters:
                header: list[str] = next(self.create_reader([line]), [])
                score = (sum(bool(find_columns(header, n)) for n in columns.values() if n),
                         sum(bool(name.strip()) for name in header))
                if score > best_score:
                    best_score, best_header, best_delimiter = score, header, self.delimiter
            self.delimiter = best_delimiter
            if best_score[0] == len(columns):
                break

        if not best_header:
            raise DemoError("The file is empty.")
        for option, name in columns.items():
            match_count = len(find_columns(best_header, name))
            if not name or match_count != 1:
                problem = (f"{option}={name} matches {match_count or 'none'} of the columns."
                           if name else f"Add {option}=column, to say what to rank.")
                raise DemoError(f"{problem}\nThe file needs a header line, and the closest has: "
                                f"{', '.join(map(repr, best_header))[:500]}")
        return best_header

    def check_quotes(self, lines: list[str]) -> None:
        """Refuses a record whose quotation does not end at a delimiter: it could join rows."""
        try:
            next(self.create_reader((re.sub(r'" +', '"', line) for line in lines), strict=True))
        except csv.Error:
            raise DemoError('A value starts with a quote, but does not end with one. Double the '
                            'quotes inside it, as in """Weird Al"" Yankovic", or add QUOTES=no '
                            "if the file quotes no values.") from None

    def read_rows(self) -> Iterator[dict[str, str]]:
        """Yields the trimmed cells of each row that is not blank, by option.

        `line_number` is meanwhile that of the row's first line."""
        lines: list[str] = []

        def record_lines() -> Iterator[str]:
            for line in self.text:
                lines.append(line)
                yield line

        self.line_number += 1
        for cells in self.create_reader(record_lines()):
            if '"' in lines[0]:
                self.check_quotes(lines)
            if "".join(cells).strip(SPACES):
                if len(cells) < self.min_cell_count or "".join(cells[self.column_count:]).strip():
                    raise DemoError(f"The row has {len(cells)} values, and the header has "
                                    f"{self.min_cell_count}: {lines[0].rstrip()[:200]!r}")
                yield {option: cells[index].strip(SPACES) for option, index in self.indexes.items()}
            self.line_number += len(lines)
            lines.clear()
