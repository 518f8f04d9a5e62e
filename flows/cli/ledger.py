"""`requests` and `labels`."""

from argparse import Namespace

from pydantic_core import to_json

from cppol import phrases
from cppol.pipeline.monitor import Monitor, locked, open_monitor
from cppol.pipeline.runs import run_answers
from cppol.pipeline.steps import Steps
from cppol.report import exports
from cppol.requests import budget
from cppol.requests.closing import close_requests
from flows.cli import output


def requests(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    if args.cancel or args.expire is not None:
        with locked(args.monitor) as monitor:
            store = close_requests(monitor.store, args.cancel, "cancelled")
            overdue = [r.id for r in store.manifest.requests if r.status == "open" and r.overdue]
            store = close_requests(store, overdue if args.expire == [] else args.expire or [], "expired")
            monitor = run_answers(monitor.with_store(store.commit()), Steps())
    output.warn(monitor.problems)
    if args.json:
        print(to_json(monitor.store.manifest.requests, indent=2).decode())
    else:
        _list_requests(monitor)


def labels(args: Namespace) -> None:
    with locked(args.monitor) as before:
        monitor = run_answers(before, Steps())
    output.warn(monitor.problems)
    old = before.store.manifest.briefs()
    restated = [brief for brief in monitor.store.manifest.briefs() if brief not in old]
    print(f"Restated {phrases.plural(len(restated), 'night')}.")
    if restated:
        output.table([output.NIGHT_COLUMNS, *map(output.night_row, restated)])
    _list_requests(monitor, only_open=True)
    if args.export:
        table = exports.labels(monitor.store, monitor.config)
        exports.save_table(monitor.folder, monitor.config.data, table, args.export)
        print(f"Wrote {phrases.plural(len(table), 'label')} to {args.export}")


def _list_requests(monitor: Monitor, only_open: bool = False) -> None:
    manifest = monitor.store.manifest
    rows = [
        (
            r.id,
            "overdue" if r.status == "open" and r.overdue else r.status,
            *map(str, (r.rows, r.answered, r.gaps)),
            r.sheet,
        )
        for r in manifest.requests
        if r.status == "open" or not only_open
    ]
    if rows:
        output.table([("request", "status", "rows", "answered", "gaps", "sheet"), *rows])
    else:
        print("No request is open.")
    if manifest.nights:
        newest, limit = max(manifest.nights), monitor.config.labeling.monthly_budget
        print(
            f"Budget for {newest:%Y-%m}: {budget.spent(manifest.requests, newest):,} of {limit:,} rows spent."
        )
