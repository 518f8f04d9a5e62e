"""`run`, `backfill` and `serve`."""

from argparse import Namespace

from cppol.answers.intake import take_answers
from cppol.inputs.night_files import night_of_undated_pool
from cppol.pipeline.monitor import locked, open_monitor
from cppol.pipeline.runs import backfill_scope, run_backfill
from cppol.pipeline.staleness import plan
from cppol.pipeline.steps import Steps
from flows.cli import output
from flows.cli.engine import run_one_night, through_prefect

_UP_TO_DATE = "Every night of that range is up to date."


def run(args: Namespace) -> int:
    monitor = open_monitor(args.monitor)
    night = args.date or night_of_undated_pool(monitor.store, monitor.config) or monitor.config.night_before()
    return output.night(run_one_night(monitor.folder.location(), night, args.direct), args)


def backfill(args: Namespace) -> None:
    monitor = open_monitor(args.monitor)
    scope = backfill_scope(args.first, args.last, args.requests)
    if args.dry_run:
        store, _ = take_answers(monitor.store, monitor.config)
        rows = [(str(work.night), work.action, work.reason) for work in plan(scope, store, monitor.config)]
        return output.table([("night", "work", "why"), *rows]) if rows else print(_UP_TO_DATE)
    if args.direct:
        with locked(args.monitor) as monitor:
            done = run_backfill(monitor, scope, Steps(), args.notify)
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
