"""`export` and `report`: they write a table or a page from the store alone."""

from collections.abc import Sequence
from contextlib import suppress

from cppol import phrases
from cppol.errors import CppolError, InputError
from cppol.pipeline.indexes import draw_index
from cppol.pipeline.monitor import open_monitor
from cppol.store.folders import split_location
from cppol.views import exports
from cppol.views.contents import REPORT_FILE
from cppol.views.overview import report_page
from flows.cli import output
from flows.cli.options import Dir, MoreDirs, Text


def export(location: Dir, /, *, out: Text = None) -> None:
    """
    Args:
        out: a .csv or .parquet file; by default CSV on standard output
    """
    monitor = open_monitor(location)
    table = exports.history(monitor.store, monitor.config)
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
        return _index([location, *more], out)
    monitor = open_monitor(location)
    file = out or monitor.folder.location(REPORT_FILE)
    page = report_page(monitor.store, monitor.config, split_location(file)[0].location())
    exports.save(monitor.folder, monitor.config.data, page, file)
    return print(file)


def _index(locations: Sequence[str], out: str | None) -> None:
    folder, name = split_location(out or "index.html")
    with suppress(FileNotFoundError):
        if not out and b"<code>cppol report</code>" not in folder.read(name):
            raise InputError(f"{folder.location(name)} is not cppol's. Name another file with --out.")
    for location in locations:
        try:
            monitor = open_monitor(location)
            monitor.folder.write(REPORT_FILE, report_page(monitor.store, monitor.config))
        except CppolError as error:
            output.warn([str(error)])
    draw_index(locations, folder.location(name))
    print(folder.location(name))
