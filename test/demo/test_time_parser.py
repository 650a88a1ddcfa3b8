"""The demo's time parser, against instants worked out from each format's definition."""

import unittest

from database import DemoError
from time_parser import TimeParser

INDIA = "2024-01-31T18:30:00+05:30"
LOCAL = "2024-01-31T18:30:00"


def convert(cell, zone_name="UTC", time_format="", date_order=""):
    return TimeParser(time_format, date_order, zone_name, lambda: [cell]).convert(cell)


class TimeParserTest(unittest.TestCase):
    def test_valid_times(self):
        for expected, cell, *options in [
            (INDIA, "2024-01-31 18:30:00 GMT+05:30"),
            ("2024-01-31T18:30:00+02:00", "2024-01-31 18:30:00 UTC+2"),
            ("2024-01-31T18:30:00-08:00", "1/31/2024, 6:30:00 PM GMT-8"),
            (INDIA, "2024-01-31 18:30:00 IST", "Asia/Kolkata"),
            ("2024-01-31T18:30:00+08:00", "2024-01-31 18:30:00 CST", "Asia/Shanghai"),
            ("2024-01-31T18:30:00-06:00", "2024-01-31 18:30:00 CST", "America/Chicago"),
            ("2024-07-31T18:30:00+02:00", "Wed Jul 31 18:30:00 CEST 2024"),
            ("2024-01-31T18:30:00+00:00", "Wed, 31 Jan 2024 18:30:00 GMT", "Asia/Tokyo"),
            (INDIA, "2024-01-31 18:30:00 Asia/Kolkata"),
            (INDIA, "2024-01-31T18:30+05:30[Asia/Kolkata]"),
            (INDIA, "Wed Jan 31 2024 18:30:00 GMT+0530 (India Standard Time)"),
            (INDIA, "2024-01-31 18:30:00 +0530 IST"),
            ("2024-01-31T18:30:00.123456+04:00", "2024-01-31 18:30:00.123456789 +0400 +04 m=+0.01"),
            (INDIA, "[31/Jan/2024:18:30:00 +0530]"),
            ("2024-01-05T18:30:00", "Jan 5, 24 18:30"),
            ("2015-07-29T17:41:44.747000", "2015-07-29 17:41:44,747"),
            (LOCAL, "2024/01/31 18:30"),
            (LOCAL, "31.01.2024 18:30"),
            (LOCAL, "31-Jan-24 18:30", "UTC", "", "DMY"),
            (LOCAL, "24/01/31 18:30", "UTC", "", "YMD"),
            (LOCAL, "20240131183000"),
            (LOCAL, "202401311830"),
            (LOCAL, "45322.770833333", "UTC", "spreadsheet"),
            (LOCAL + "+00:00", "1706725800"),
            (LOCAL + ".250000+00:00", "1706725800.25"),
            (LOCAL + ".001000+00:00", "1706725800001"),
            (LOCAL + ".000001+00:00", "1706725800000001"),
            (LOCAL + ".000001+00:00", "1706725800000001999"),
        ]:
            with self.subTest(cell):
                self.assertEqual(convert(cell, *options), expected)

    def test_invalid_times(self):
        for cause, cell, *options in [
            ("IST is ambiguous", "2024-01-31 18:30:00 IST"),
            ("XYZ is unknown", "2024-01-31 18:30:00 XYZ"),
            ("DATE_ORDER", "01/02/2024"),
            ("DATE_ORDER", "05-Jan-24"),
            ("not a date in the order MDY", "31/01/2024", "UTC", "", "MDY"),
            ("not a time", "18:30"),
            ("not a time", "Jan 5 18:30:00"),
            ("not a time", "2024-02-30"),
            ("TIME_FORMAT=spreadsheet", "45322.77"),
            ("rounded", "1.70673E+12"),
            ("does not match", "2024-01-31", "UTC", "%d.%m.%Y"),
        ]:
            with self.subTest(cell), self.assertRaisesRegex(DemoError, cause):
                convert(cell, *options)


if __name__ == "__main__":
    unittest.main()
