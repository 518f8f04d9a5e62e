"""Puts the steps' progress in the log of the Prefect run that they are part of."""

import logging

from tasks.runtime import APILogHandler, FlowRunContext, TaskRunContext


def log_progress_to_prefect() -> None:
    # Prefect's own setting for this comes too late on a worker, which imports Prefect before cppol.
    handler = APILogHandler()
    handler.addFilter(lambda record: bool(TaskRunContext.get() or FlowRunContext.get()))
    steps = logging.getLogger("cppol")
    steps.addHandler(handler)
    steps.setLevel(logging.INFO)
