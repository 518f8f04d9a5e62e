"""`requests` and `labels`."""

from argparse import Namespace

from pydantic_core import to_json

from cppol import phrases
from cppol.answers.intake import take_answers
from cppol.notices import announce as notices
from cppol.pipeline import order
from cppol.pipeline.monitor import Monitor, commit, open_monitor
from cppol.pipeline.steps import Steps
from cppol.report import exports
from cppol.requests import budget
from cppol.requests.asking import tend_requests
from cppol.requests.closing import close_requests
from flows.cli import output


def requests(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    if args.cancel or args.expire is not None:
        with order.locked(args.monitor) as monitor:
            monitor = close_requests(monitor, args.cancel, "cancelled")
            overdue = [r.id for r in monitor.store.manifest.requests if r.status == "open" and r.overdue]
            monitor = close_requests(monitor, overdue if args.expire == [] else args.expire or [], "expired")
            monitor = order.publish(commit(monitor), Steps())
    output.warn(monitor.problems)
    if args.json:
        print(to_json(monitor.store.manifest.requests, indent=2).decode())
    else:
        _list_requests(monitor)


def labels(args: Namespace) -> None:
    with order.locked(args.monitor) as before:
        monitor = notices.announce_verdict(tend_requests(take_answers(before)))
        monitor = order.publish(commit(monitor), Steps())
    output.warn(monitor.problems)
    old = before.store.manifest.briefs()
    restated = [brief for brief in monitor.store.manifest.briefs() if brief not in old]
    print(f"Restated {phrases.plural(len(restated), 'night')}.")
    if restated:
        output.table([output.NIGHT_COLUMNS, *map(output.night_row, restated)])
    _list_requests(monitor, only_open=True)
    if args.export:
        table = exports.labels(monitor)
        exports.save_table(monitor, table, args.export)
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
