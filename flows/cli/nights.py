"""`run`, `backfill`, `labels` and `serve`."""

from typing import Annotated

from cyclopts import Parameter

from cppol import phrases
from cppol.errors import InputError
from cppol.labels.intake import take_answers
from cppol.monitor import Monitor
from cppol.pipeline.monitor import locked, open_monitor
from cppol.pipeline.runs import backfill_scope, run_answers
from cppol.pipeline.schedule import due_night
from cppol.pipeline.staleness import plan
from cppol.pipeline.steps import Steps
from cppol.views import exports
from cppol.views.night import views
from flows.cli import output
from flows.cli.engine import through_prefect
from flows.cli.ledger import list_requests
from flows.cli.options import Date, Dir, Direct, FailOn, MoreDirs, RecordAsJson, Text, Whole

_UP_TO_DATE = "Every night of that range is up to date."


def run(
    location: Dir,
    /,
    *,
    date: Date | None = None,
    redo: bool = False,
    direct: Direct = False,
    json: RecordAsJson = False,
    fail_on: FailOn = None,
) -> int:
    """
    Args:
        date: by default yesterday in the monitor's time zone
        redo: read the files that are there now, even if some are gone or none changed
    """
    if direct:
        return output.night(Monitor(location).run(date, redo=redo), json, fail_on)
    monitor = open_monitor(location)
    with through_prefect():
        from flows.nightly import nightly

        night = nightly(monitor.folder.location(), date or due_night(monitor), redo=redo)
    return output.night(night, json, fail_on)


def backfill(
    location: Dir,
    /,
    *,
    first: Annotated[Date, Parameter(name="--from")],
    last: Annotated[Date, Parameter(name="--to")],
    dry_run: bool = False,
    requests: bool = False,
    notify: bool = False,
    redo: bool = False,
    direct: Direct = False,
) -> None:
    """
    Args:
        first: the first night
        last: the last night, included
        dry_run: show the plan and its reasons
        requests: open requests for labels too
        notify: send notices too
        redo: read the files that are there now, even if some are gone or none changed
    """
    monitor = open_monitor(location)
    scope = backfill_scope(first, last, requests, redo)
    if dry_run:
        store, _ = take_answers(monitor.store, monitor.config)
        rows = [(str(work.night), work.action, work.reason) for work in plan(scope, store, monitor.config)]
        return output.table([("night", "work", "why"), *rows]) if rows else print(_UP_TO_DATE)
    if direct:
        done = Monitor(location).backfill(first, last, requests=requests, notify=notify, redo=redo)
    else:
        with through_prefect():
            from flows.backfill import backfill as flow

            done = flow(monitor.folder.location(), first, last, requests, notify, redo)
    output.warn(done.problems)
    return (
        output.table([output.NIGHT_COLUMNS, *map(output.night_row, done.nights)])
        if done.nights
        else print(_UP_TO_DATE)
    )


def labels(location: Dir, /, *, export: Text = None) -> None:
    """
    Args:
        export: also write every label to this .csv or .parquet file
    """
    with locked(location) as before:
        monitor = run_answers(before, Steps())
    output.warn(monitor.problems)
    old = {view.date: view for view in views(before.store, before.config)}
    restated = [view for view in views(monitor.store, monitor.config) if view != old.get(view.date)]
    print(f"Restated {phrases.plural(len(restated), 'night')}.")
    if restated:
        output.table([output.NIGHT_COLUMNS, *map(output.night_row, restated)])
    list_requests(monitor, only_open=True)
    if export:
        table = exports.labels(monitor.store, monitor.config)
        exports.save_table(monitor.folder, monitor.config.data, table, export)
        print(f"Wrote {phrases.plural(len(table), 'label')} to {export}")
        if held := (table["split"] == "holdout").sum():
            print(f"Train only where split is train: `cppol compare` needs the other {held:,}.")


def serve(location: Dir, /, *more: MoreDirs, at_once: Whole = 2) -> None:
    """
    Args:
        at_once: how many monitors may work at the same time
    """
    if at_once < 1:
        raise InputError(f"--at-once must be at least 1, not {at_once}.")
    from flows.serve import serve_monitors

    serve_monitors([location, *more], at_once)
