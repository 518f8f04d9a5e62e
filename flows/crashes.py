"""Notices of a run that died, from something that outlives it."""

import os
from typing import Any
from uuid import UUID

from cppol.errors import CppolError
from cppol.pipeline.deliver import tell_of_crash
from tasks.blocks import allow_blocks
from tasks.runtime import Flow, FlowRun, State, flow, flow_run_logger, get_client

allow_blocks()


def notify_of_crash(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """The flows' crash hook. For a deployed run it is called by `serve` or a process worker."""
    if os.environ.get("CPPOL_CRASH_NOTICE") != "trigger":
        for problem in _tell(flow.name, flow_run):
            flow_run_logger(flow_run, flow).warning("%s", problem)


@flow(name="crash-notice", persist_result=False)
def crash_notice(run: str) -> None:
    """Tell a monitor's receivers that this flow run crashed. No hook runs if a whole container dies."""
    with get_client(sync_client=True) as client:
        crashed = client.read_flow_run(UUID(run.removeprefix("prefect.flow-run.")))
        kind = client.read_flow(crashed.flow_id).name
    if crashed.deployment_id and (problems := _tell(kind, crashed)):  # a subflow's parent is told of
        raise CppolError(" ".join(problems))


def _tell(kind: str, run: FlowRun) -> list[str]:
    if not run.parameters.get("notify", kind != "backfill"):  # a backfill sends notices only on request
        return []
    return tell_of_crash(run.parameters["monitor"], kind, run.name)
