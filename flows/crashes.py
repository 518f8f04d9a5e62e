"""The flows' crash hook. For a deployed run it is called by `serve` or the worker, which outlives the run."""

from typing import Any

from cppol.pipeline.deliver import tell_of_crash
from tasks.runtime import Flow, FlowRun, State, flow_run_logger


def notify_of_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    # A backfill sends notices only on request.
    if flow_run.parameters.get("notify", flow.name != "backfill"):
        for problem in tell_of_crash(flow_run.parameters["monitor"], flow.name, flow_run.name):
            flow_run_logger(flow_run, flow).warning("%s", problem)
