"""The time that the `fixed_clock` fixture sets."""

import datetime as dt

from tests.monitors import day

NOON = dt.datetime(2027, 1, 1, 12, tzinfo=dt.UTC)
LAST = (NOON.date() - day(1)).days  # yesterday's number
