"""The last day for which there is input."""

import datetime as dt

import numpy as np

from cppol.config import Config
from cppol.config.queries import query_of
from cppol.inputs.checked import TIMESTAMP, own_rows
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.headers import Headers
from cppol.inputs.files import InputFile, Search
from cppol.inputs.formats.table import Selection
from cppol.inputs.sources.browse import named_days
from cppol.store.folders import Folder


def newest_day(monitor: Folder, pattern: str, config: Config) -> dt.date | None:
    """By the paths, or else by the timestamps. None for a query, or if nothing gives a date."""
    if query_of(pattern):
        return None
    search = Search(monitor, pattern)
    newest, column = max(named_days(search, config), default=None), config.data.columns.timestamp
    if search.pattern.daily or not column or not (files := [it for it in search.guarded(newest) if it.path]):
        return newest
    return max(filter(None, (last_day(file, column, config) for file in files)), default=None)


def last_day(file: InputFile, name: str, config: Config) -> dt.date | None:
    """None if no value of that column can be read as a time."""
    table = own_rows(file, config, "pool")
    column = Headers(table).require(name, TIMESTAMP)
    found: list[dt.date] = []
    for chunk in table.read(Selection((column,))):
        days = timestamps.days(chunk.columns[column], config.zone, config.data.columns.timestamp_format)
        found += np.sort(days[days < np.datetime64("2200")])[-1:].tolist()
    return max(found, default=None)
