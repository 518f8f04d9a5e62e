"""The nightly flow."""

import datetime as dt
from dataclasses import replace

from cppol.pipeline.schedule import due_night, wait_for_pool
from cppol.views.night import NightView
from cppol.views.outcome import Outcome
from flows.crashes import notify_of_crash
from flows.labeling import as_subflow
from flows.steps import TASKS, InFlow, log_result, name_run
from tasks.graph import as_step, new_graph
from tasks.night import open_monitor
from tasks.publish import leave_artifact
from tasks.runtime import deployment, flow, flow_run


@flow(name="nightly", persist_result=False, on_crashed=[notify_of_crash])
def nightly(monitor: str, date: dt.date | None = None, report: bool = True, redo: bool = False) -> Outcome:
    """Measure and judge one night of the monitor at this path or URL.

    With no date it is yesterday, in the monitor's zone. A deployed run with no date is for the day before
    it was due; it also waits for late files, and catches up on missed nights.
    """
    steps = replace(TASKS, request_labels=as_subflow)
    if not report:
        steps = replace(steps, draw_report=lambda store, config: None)
    scheduled = deployment.id is not None and date is None
    if date is None:
        opened, due = open_monitor(monitor), flow_run.scheduled_start_time
        date = opened.config.night_before(due) if scheduled else due_night(opened)
        name_run(opened.config.name, str(date))
        if scheduled:
            deadline = due + dt.timedelta(minutes=opened.config.schedule.wait_minutes)
            wait_for_pool(
                opened.folder, opened.config, date, (deadline - dt.datetime.now(dt.UTC)).total_seconds()
            )
    with new_graph():
        run = InFlow(monitor, steps)
        result = run.run(date, redo=redo, catch_up=scheduled)
        log_result([NightView.of_record(result.record)], result.problems)
        as_step(leave_artifact)(run.opened, result)
    return result
