"""A day's pool or anchors as files, whether they come from files, a query or a Delta table."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from cppol.config import Config
from cppol.config.patterns import is_daily
from cppol.config.queries import query_of
from cppol.inputs.files import DeltaLog, InputFile, find_files
from cppol.inputs.formats.where import in_partition
from cppol.inputs.sources.databases import database
from cppol.inputs.sources.delta import DeltaSource
from cppol.inputs.sources.snapshot import Files, Snapshot, snapshots
from cppol.store.folders import Folder

Setting = Literal["pools", "anchors"]


def day_files(monitor: Folder, config: Config, setting: Setting, days: Sequence[dt.date]) -> Files:
    """A query or a table is only probed here. Its rows are fetched when its file is opened.

    If rows have timestamps, a day's own files are followed by those of the days before and after it. Their
    days may have been cut in another zone.
    """
    given = getattr(config.data, setting)
    daily = is_daily(given)
    steps = (-1, 1) if config.data.columns.timestamp and daily else ()
    wanted = sorted({day + dt.timedelta(step) for day in days for step in (0, *steps)})
    if query := query_of(given):
        found = snapshots(database(setting, query, config, monitor.location()), wanted, config, daily)
    else:
        found = _with_tables(find_files(monitor, given, wanted, config.data.vouch), config, daily)
    return {
        day: (*found[day], *(file for step in steps for file in _next_to(day, step, found, config)))
        if found[day]
        else ()
        for day in days
    }


def _with_tables(listed: Files, config: Config, daily: bool) -> Files:
    """Without other monitors' folders, and with a Delta table's rows in place of its log."""
    own = {
        day: [file for file in files if in_partition(config.data.where, file.partitions)]
        for day, files in listed.items()
    }
    tables: dict[InputFile, Files] = {}
    for log in {file for files in own.values() for file in files if isinstance(file, DeltaLog)}:
        tables[log] = snapshots(DeltaSource.of(log), [day for day in own if log in own[day]], config, daily)
    found = {}
    for day, files in own.items():
        # A refusal alone stands for nothing, if `where` has left out all of its files.
        stands = len(files) == len(listed[day]) or any(file.path or file in tables for file in files)
        groups = (tables[file][day] if file in tables else [file] for file in files if stands)
        found[day] = tuple(file for group in groups for file in group)
    return found


def _next_to(day: dt.date, step: int, found: Files, config: Config) -> Iterator[InputFile]:
    files = found[day + dt.timedelta(step)]
    ahead = dt.datetime.combine(day, dt.time(12), config.zone).utcoffset() or dt.timedelta()
    # A day that is still being written is waited for only if UTC's midnight puts it in this night.
    if any(file.refusal for file in files) and ahead * step >= dt.timedelta():
        return
    for file in files:
        if not isinstance(file, Snapshot):
            yield file
        elif file.nights and file.nights[0] <= day <= file.nights[1]:
            yield replace(file, name=f"{file.name} for {file.day}")
