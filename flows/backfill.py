"""The backfill flow."""

import datetime as dt

from cppol.pipeline.runs import Backfill, backfill_scope, run_backfill
from flows.steps import TASKS, locked
from tasks.runtime import flow


@flow(name="backfill", persist_result=False)
def backfill(
    monitor: str,
    first: dt.date,
    last: dt.date,
    requests: bool = False,
    notify: bool = False,
    redo: bool = False,
) -> Backfill:
    """Run the missing and stale nights from `first` to `last`. The flow fails at its end if any night did."""
    with locked(monitor) as opened:
        return run_backfill(opened, backfill_scope(first, last, requests, redo), TASKS, notify)
