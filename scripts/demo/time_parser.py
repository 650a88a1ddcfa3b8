"""Converts the times in a file to ISO 8601, and refuses those that are ambiguous."""

import functools
import re
import zoneinfo
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta, timezone, tzinfo

import dateutil.parser

from database import DemoError

DATE_ORDERS = ("DMY", "MDY", "YMD")
UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
SPREADSHEET_EPOCH = datetime(1899, 12, 30)

# The year is 1 in a parsed time that has none.
NO_DATE = datetime.min

# By the number of digits of a Unix time: its units in a second.
UNIX_UNITS = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 15: 10**6, 16: 10**6, 18: 10**9, 19: 10**9}

# A date whose fields could be in several orders: 01/02/2024, 1. 2. 24 or 05-Jan-24.
UNORDERED_DATE = re.compile(r"(?<![\w:.+/-])(\d\d?)(?:([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)"
                            r"|-([A-Za-z]{3,})-(\d\d))(?![\d:])")

# What dateutil would refuse or misread, and its replacement.
REWRITES = [(re.compile(pattern), replacement) for pattern, replacement in [
    (r" m=[-+][\d.]+$", ""),  # Go's monotonic clock
    (r"\b(?:GMT|UTC) ?(?=[-+]\d)", ""),  # POSIX, and so dateutil, counts this offset west
    (r"(:\d\d(?:[.,]\d+)?(?: ?[AP]M)? ?[-+]\d[\d:]*) ?"  # the zone's name, after its offset
     r"(?:\(.*\)|\[.*\]|[A-Z]{3,5}|[-+]\d+)$", r"\1"),
    (r"^\[?(\d\d)/([A-Za-z]{3})/(\d{4}):(.*?)\]?$", r"\1 \2 \3 \4"),  # the Common Log Format
]]

ZONE_NAME = re.compile(r" ?\[?([A-Z][a-z]+(?:/[A-Za-z_-]+)+)\]?$")


def list_offsets(zone: tzinfo, abbreviation: str, year: int) -> set[timedelta | None]:
    """Returns the offsets that `abbreviation` stands for in a zone during a year."""
    times = (datetime(year, month, 1, tzinfo=zone) for month in (1, 4, 7, 10, 12))
    return {time.utcoffset() for time in times if time.tzname() == abbreviation}


@functools.cache
def resolve_abbreviation(abbreviation: str, year: int, zone_name: str) -> tzinfo:
    """Returns its meaning in the zone `zone_name`, or else the one that it has worldwide."""
    zone_names = zoneinfo.available_timezones()
    for names in (zone_names & {zone_name}, zone_names):
        offsets = {offset for name in names
                   for offset in list_offsets(zoneinfo.ZoneInfo(name), abbreviation, year)}
        if len(offsets) == 1 and (offset := next(iter(offsets))) is not None:
            return timezone(offset)
    raise DemoError(f"The time zone {abbreviation} is {'ambiguous' if offsets else 'unknown'}. "
                    "Add the zone that uses it, such as TIME_ZONE=America/Chicago.")


def read_ordered_date(match: re.Match[str], order: str) -> date | None:
    """Returns the date of an UNORDERED_DATE match in `order`, or None if that is impossible."""
    fields = dict(zip(order, (match[1], match[3] or match[5], match[4] or match[6])))
    pattern = ("%d " + ("%m " if fields["M"].isdigit() else "%b ")
               + ("%Y" if len(fields["Y"]) == 4 else "%y"))
    try:
        return datetime.strptime(f"{fields['D']} {fields['M'][:3]} {fields['Y']}", pattern).date()
    except ValueError:
        return None


def infer_date_order(cells: Iterable[str]) -> str:
    """Returns the only order in which every date is valid, or an empty string."""
    matches = {match[0]: match for cell in cells if (match := UNORDERED_DATE.search(cell))}
    orders = [order for order in DATE_ORDERS
              if all(read_ordered_date(match, order) for match in matches.values())]
    return orders[0] if len(orders) == 1 else ""


def parse_number(cell: str) -> datetime | None:
    """Returns a Unix time, or None for other text and for a date such as 202401311830."""
    if re.fullmatch(r"\d[.,]\d+E\+\d+", cell, re.IGNORECASE):
        raise DemoError(f'A spreadsheet has rounded the time "{cell}". Format the column as a '
                        "number without decimals, and save the file again.")
    if re.fullmatch(r"\d{1,7}([.,]\d+)?", cell):
        raise DemoError(f'The number "{cell}" is not a time. If it counts days as a spreadsheet '
                        "does, add TIME_FORMAT=spreadsheet.")
    match = re.fullmatch(r"(?!(?:19|20)\d{10}$)(\d+)(?:[.,](\d+))?", cell)
    if not match or len(match[1]) not in UNIX_UNITS:
        return None
    fraction = match[2] or ""
    units = UNIX_UNITS[len(match[1])] * 10**len(fraction)
    return UNIX_EPOCH + timedelta(microseconds=int(match[1] + fraction) * 10**6 // units)


class TimeParser:
    """`read_all_cells` is called, once, only if the order of a date's fields must be inferred."""

    def __init__(self, time_format: str, date_order: str, zone_name: str,
                 read_all_cells: Callable[[], Iterable[str]]) -> None:
        self.time_format = time_format
        self.date_order = date_order
        self.zone_name = zone_name
        self.read_all_cells = read_all_cells
        self.convert = functools.lru_cache(maxsize=4096)(self.convert_uncached)

    def format_ordered_date(self, match: re.Match[str]) -> str:
        self.date_order = self.date_order or infer_date_order(self.read_all_cells())
        if not self.date_order:
            raise DemoError(f'The order of day, month and year in "{match.string}" is not known. '
                            "Add DATE_ORDER=DMY, DATE_ORDER=MDY or DATE_ORDER=YMD.")
        if not (day := read_ordered_date(match, self.date_order)):
            raise DemoError(f'"{match[0]}" is not a date in the order {self.date_order}.')
        return day.isoformat()

    def parse_text(self, cell: str) -> datetime:
        for pattern, replacement in REWRITES:
            cell = pattern.sub(replacement, cell)
        cell = UNORDERED_DATE.sub(self.format_ordered_date, cell, count=1)
        zone = ZONE_NAME.search(cell)
        abbreviations: list[str] = []

        def get_zone(abbreviation: str | None, offset_seconds: int | None) -> tzinfo | None:
            if offset_seconds is not None:
                return timezone(timedelta(seconds=offset_seconds))
            abbreviations.extend(filter(None, [abbreviation]))
            return None

        time = dateutil.parser.parse(cell[:zone.start()] if zone else cell, default=NO_DATE,
                                     tzinfos=get_zone)
        if time.year == NO_DATE.year:
            raise ValueError
        if abbreviations:
            return time.replace(
                tzinfo=resolve_abbreviation(abbreviations[0], time.year, self.zone_name))
        return time.replace(tzinfo=zoneinfo.ZoneInfo(zone[1])) if zone and not time.tzinfo else time

    def parse(self, cell: str) -> datetime:
        if self.time_format == "spreadsheet":
            days = float(cell.replace(",", "."))
            return SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400))
        if self.time_format:
            return datetime.strptime(cell, self.time_format)
        if cell[4:5] == "-":
            try:
                return datetime.fromisoformat(cell)  # 100 times as fast as dateutil
            except ValueError:
                pass
        return parse_number(cell) or self.parse_text(cell)

    def convert_uncached(self, cell: str) -> str:
        """A time without a zone gets none here: the server reads it in TIME_ZONE."""
        try:
            return self.parse(cell).isoformat()
        except (ValueError, OverflowError, zoneinfo.ZoneInfoNotFoundError):
            raise DemoError(
                f'"{cell}" does not match TIME_FORMAT={self.time_format}.' if self.time_format else
                f'"{cell}" is not a time. Remove rows that are not events, or add a format such '
                "as TIME_FORMAT='%d.%m.%Y %H:%M'.") from None
