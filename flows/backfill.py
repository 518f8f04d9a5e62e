"""The backfill flow."""

import datetime as dt

from cppol.pipeline.runs import Backfill, backfill_scope, run_backfill
from flows.crashes import notify_of_crash
from flows.steps import TASKS, locked, log_problems
from tasks.runtime import flow


@flow(name="backfill", persist_result=False, on_crashed=[notify_of_crash])
def backfill(
    monitor: str,
    first: dt.date,
    last: dt.date,
    requests: bool = False,
    notify: bool = False,
    redo: bool = False,
) -> Backfill:
    """Run the missing and stale nights from `first` to `last`. The flow fails at its end if any night did."""
    with locked(monitor, f"{first}-to-{last}") as opened:
        result = run_backfill(opened, backfill_scope(first, last, requests, redo), TASKS, notify)
    log_problems(result.problems)
    return result
