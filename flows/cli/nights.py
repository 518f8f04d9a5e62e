"""`run`, `backfill` and `serve`."""

import datetime as dt
from argparse import Namespace

from cppol.answers.intake import take_answers
from cppol.inputs.night_files import night_of_undated_pool
from cppol.pipeline import order
from cppol.pipeline.backfill import plan_backfill, run_backfill
from cppol.pipeline.monitor import night_before, open_monitor
from cppol.pipeline.steps import Steps
from flows.cli import output
from flows.cli.engine import run_one_night, through_prefect

_UP_TO_DATE = "Every night of that range is up to date."


def run(args: Namespace) -> int:
    monitor = open_monitor(args.monitor)
    night = (
        args.date or night_of_undated_pool(monitor) or night_before(dt.datetime.now(dt.UTC), monitor.config)
    )
    return output.night(run_one_night(monitor.folder.location(), night, args.direct), args)


def backfill(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    if args.dry_run:
        rows = [
            (str(w.night), w.action, w.reason)
            for w in plan_backfill(take_answers(monitor), args.first, args.last)
        ]
        return output.table([("night", "work", "why"), *rows]) if rows else print(_UP_TO_DATE)
    if args.direct:
        with order.locked(args.monitor) as monitor:
            done = run_backfill(
                monitor, args.first, args.last, Steps(), requests=args.requests, notify=args.notify
            )
    else:
        with through_prefect():
            from flows.backfill import backfill as flow

            done = flow(monitor.folder.location(), args.first, args.last, args.requests, args.notify)
    output.warn(done.problems)
    return (
        output.table([output.NIGHT_COLUMNS, *map(output.night_row, done.nights)])
        if done.nights
        else print(_UP_TO_DATE)
    )


def serve(args: Namespace) -> None:
    from flows.serve import serve_monitor

    serve_monitor(args.monitor)
