"""`show`, `status`, `export` and `report`: they read the store alone."""

from argparse import Namespace

from cppol import phrases
from cppol.pipeline.monitor import open_monitor
from cppol.report import exports
from cppol.report.overview import REPORT_FILE, report_page
from flows.cli import output


def show(args: Namespace) -> int:
    monitor = open_monitor(args.monitor)
    found, due = (
        monitor.outcome(args.date, args.revision),
        monitor.config.night_before(),
    )
    if args.date is None and found.record.date < due:
        output.warn([f"This is the newest stored night. Those after it, up to {due}, have no verdict."])
    output.warn(monitor.store.manifest.sheet_problems())
    return output.night(found, args)


def status(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    nights, due = exports.calendar(monitor.store.manifest), monitor.config.night_before()
    if not nights:
        return print("No night is stored yet. Start with `cppol run`.")
    rows = [output.night_row(brief) if brief else (str(date), "missing") for date, brief in nights.items()]
    output.table([output.NIGHT_COLUMNS, *rows])
    if max(nights) < due:
        print(f"Missing since then: every night up to {due}.")
    return None


def export(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    table = exports.history(monitor.store.manifest)
    if args.out:
        exports.save_table(monitor.folder, monitor.config.data, table, args.out)
        print(f"Wrote {phrases.plural(len(table), 'night')} to {args.out}")
    else:
        print(exports.csv_text(table), end="")


def report(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    location = args.out or monitor.folder.location(REPORT_FILE)
    exports.save(monitor.folder, monitor.config.data, report_page(monitor.store, monitor.config), location)
    print(location)
