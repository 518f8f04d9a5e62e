"""The backfill flow."""

import datetime as dt

from cppol.pipeline.runs import Backfill
from flows.crashes import notify_of_crash
from flows.steps import InFlow, log_result
from tasks.graph import new_graph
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
    with new_graph():
        result = InFlow(monitor).backfill(first, last, requests=requests, notify=notify, redo=redo)
    log_result(result.nights, result.problems)
    return result
