"""`export` and `report`: they write a table or a page from the store alone."""

import datetime as dt
from contextlib import suppress

from cppol import phrases
from cppol.errors import InputError
from cppol.pipeline.monitor import OpenMonitor, open_monitor
from cppol.store.folders import split_location
from cppol.views import exports, fleet
from cppol.views.contents import REPORT_FILE
from cppol.views.overview import report_page
from cppol.views.page import render_index
from flows.cli import output
from flows.cli.history import at_a_glance
from flows.cli.options import Dir, MoreDirs, Text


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
        lines = fleet.worst_first(at_a_glance(one, _draw) for one in (location, *more))
        folder.write(name, render_index(lines, folder.location(), dt.datetime.now(dt.UTC)).encode())
        output.warn(one.note for one in lines if one.state == "unreadable")
        return print(folder.location(name))
    monitor = open_monitor(location)
    file = out or monitor.folder.location(REPORT_FILE)
    exports.save(monitor.folder, monitor.config.data, report_page(monitor.store, monitor.config), file)
    return print(file)


def _draw(monitor: OpenMonitor) -> None:
    monitor.folder.write(REPORT_FILE, report_page(monitor.store, monitor.config))
