"""`show`, `status`, `export` and `report`: they read the store alone."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

from cppol import phrases
from cppol.cell_text import without_cells
from cppol.errors import CppolError, DamagedStoreError, InputError
from cppol.labels.table import labels_of
from cppol.pipeline.monitor import open_monitor
from cppol.store.folders import split_location
from cppol.views import exports, fleet
from cppol.views.night import failures_after
from cppol.views.overview import REPORT_FILE, report_page
from cppol.views.page import render_index
from flows.cli import output
from flows.cli.options import Date, Dir, FailOn, MoreDirs, RecordAsJson, Text, Whole

_FAILURES_SHOWN = 5


def show(
    location: Dir,
    /,
    *,
    date: Date | None = None,
    revision: Whole | None = None,
    json: RecordAsJson = False,
    fail_on: FailOn = None,
) -> int:
    """
    Args:
        date: by default the newest
        revision: by default the newest
    """
    monitor = open_monitor(location)
    found, due = (
        monitor.outcome(date, revision),
        monitor.config.night_before(),
    )
    if date is None and found.record.date < due:
        output.warn([f"This is the newest stored night. Those after it, up to {due}, have no verdict."])
    output.warn(monitor.store.manifest.sheet_problems())
    if found.record.warnings and not revision:  # the record keeps none of the cells that these quote
        with suppress(DamagedStoreError):
            problems = labels_of(monitor.store, monitor.config, found.record.date).problems
            output.warn(problem for problem in problems if problem != without_cells(problem))
    later = failures_after(found.record.date, monitor.store.manifest, due) if date is None else {}
    output.warn(f"Night {night} failed: {cause}" for night, cause in later.items())
    return output.night(found, json, fail_on, failed=bool(later))


def status(location: Dir, /, *more: MoreDirs) -> None:
    if more:
        return _status_of_several([location, *more])
    monitor = open_monitor(location)
    nights, due = exports.calendar(monitor.store.manifest), monitor.config.night_before()
    if not nights:
        return print("No night is stored yet. Start with `cppol run`.")
    rows = [output.night_row(brief) if brief else (str(date), "missing") for date, brief in nights.items()]
    output.table([output.NIGHT_COLUMNS, *rows])
    for night, failure in sorted(monitor.store.manifest.failures.items())[-_FAILURES_SHOWN:]:
        output.say([f"The last run of {night} failed: {failure.cause}"])
    if max(nights) < due:
        print(f"Missing since then: every night up to {due}.")
    return None


def _status_of_several(locations: Sequence[str]) -> None:
    lines = fleet.worst_first(at_a_glance(location) for location in locations)
    rows = [(one.name, one.state, str(one.night or "-"), one.novel_mass, one.due) for one in lines]
    output.table([("monitor", "verdict", "night", "novel mass", "labels due"), *rows])
    output.say(f"{one.name}: {one.note}" for one in lines if one.note)


def at_a_glance(location: str, draw: bool = False) -> fleet.Line:
    """A monitor that cannot be read gets a line that says so, and stops no other."""
    try:
        monitor = open_monitor(location)
        if draw:
            monitor.folder.write(REPORT_FILE, report_page(monitor.store, monitor.config))
        return fleet.line(
            monitor.folder.location(), monitor.config, monitor.store.manifest, dt.datetime.now(dt.UTC)
        )
    except CppolError as error:
        return fleet.Line(location, location, "unreadable", note=str(error))


def export(location: Dir, /, *, out: Text = None) -> None:
    """
    Args:
        out: a .csv or .parquet file; by default CSV on standard output
    """
    monitor = open_monitor(location)
    table = exports.history(monitor.store.manifest)
    if out:
        exports.save_table(monitor.folder, monitor.config.data, table, out)
        print(f"Wrote {phrases.plural(len(table), 'night')} to {out}")
    else:
        print(exports.csv_text(table), end="")


def report(location: Dir, /, *more: MoreDirs, out: Text = None) -> None:
    """
    Args:
        out: a file; by default report.html in the monitor, or for several monitors index.html here
    """
    if more:
        folder, name = split_location(out or "index.html")
        with suppress(FileNotFoundError):
            if not out and b"<code>cppol report</code>" not in folder.read(name):
                raise InputError(f"{folder.location(name)} is not cppol's. Name another file with --out.")
        lines = fleet.worst_first(at_a_glance(one, draw=True) for one in (location, *more))
        folder.write(name, render_index(lines, folder.location(), dt.datetime.now(dt.UTC)).encode())
        output.warn(one.note for one in lines if one.state == "unreadable")
        return print(folder.location(name))
    monitor = open_monitor(location)
    file = out or monitor.folder.location(REPORT_FILE)
    exports.save(monitor.folder, monitor.config.data, report_page(monitor.store, monitor.config), file)
    return print(file)
