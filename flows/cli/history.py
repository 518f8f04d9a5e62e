"""`show`, `status`, `export` and `report`: they read the store alone."""

import datetime as dt
from argparse import Namespace

from cppol import phrases
from cppol.pipeline.monitor import REPORT_FILE, night_before, open_monitor
from cppol.report import exports
from cppol.report.outcome import outcome
from cppol.report.overview import report_page
from flows.cli import output


def show(args: Namespace) -> int:
    monitor = open_monitor(args.monitor)
    found, due = (
        outcome(monitor, args.date, args.revision),
        night_before(dt.datetime.now(dt.UTC), monitor.config),
    )
    if args.date is None and found.record.date < due:
        output.warn([f"This is the newest stored night. Those after it, up to {due}, have no verdict."])
    output.warn(monitor.store.manifest.sheet_problems())
    return output.night(found, args)


def status(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    nights, due = exports.calendar(monitor), night_before(dt.datetime.now(dt.UTC), monitor.config)
    if not nights:
        return print("No night is stored yet. Start with `cppol run`.")
    rows = [output.night_row(brief) if brief else (str(date), "missing") for date, brief in nights.items()]
    output.table([output.NIGHT_COLUMNS, *rows])
    if max(nights) < due:
        print(f"Missing since then: every night up to {due}.")
    return None


def export(args: Namespace) -> None:
    table = exports.history(monitor := open_monitor(args.monitor))
    if args.out:
        exports.save_table(monitor, table, args.out)
        print(f"Wrote {phrases.plural(len(table), 'night')} to {args.out}")
    else:
        print(exports.csv_text(table), end="")


def report(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    location = args.out or monitor.folder.location(REPORT_FILE)
    exports.save(monitor, report_page(monitor), location)
    print(location)
