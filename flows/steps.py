"""The steps of a night, as Prefect tasks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cppol.cell_text import without_cells
from cppol.errors import fit_for_a_log
from cppol.monitor import Monitor
from cppol.pipeline import monitor
from cppol.pipeline.monitor import OpenMonitor
from cppol.pipeline.steps import Steps
from cppol.views.night import NightView
from flows.turns import turn
from tasks import night, publish, scan
from tasks.graph import as_step
from tasks.publish import slug
from tasks.runtime import FlowRunContext, deployment, get_run_logger

_LOCK_WAIT_SECONDS = 6 * 3600

TASKS = Steps(
    take_answers=as_step(night.take_answers),
    find_inputs=as_step(night.find_inputs),
    calibrate=as_step(night.calibrate),
    scan=scan.scan_pool,
    validate=as_step(night.validate_night),
    screen=as_step(night.screen),
    judge=as_step(night.judge),
    request_labels=as_step(night.request_labels),
    commit=as_step(night.commit),
    deliver=as_step(publish.deliver),
    draw_report=as_step(publish.draw_report),
)


class InFlow(Monitor):
    """A monitor whose steps are tasks. Call it inside `new_graph`."""

    def __init__(self, location: str, steps: Steps = TASKS) -> None:
        self.location, self._steps = location, steps

    @contextmanager
    def _locked(self, about: str) -> Iterator[OpenMonitor]:
        """Deployed runs queue up, since overdue ones all start at once. A person is told straight away."""
        wait = _LOCK_WAIT_SECONDS if deployment.id else 0
        with monitor.locked(self.location, wait, as_step(night.open_monitor)) as self.opened:
            name_run(self.opened.config.name, about)
            with turn(), fit_for_a_log():
                yield self.opened


def name_run(monitor_name: str, about: str) -> None:
    """Its parameters hold neither the monitor's name nor, on a schedule, its night."""
    if (context := FlowRunContext.get()) and context.flow_run:
        context.flow_run.name = f"{slug(monitor_name)}-{about}"
        context.client.update_flow_run(context.flow_run.id, name=context.flow_run.name)


def log_result(nights: Sequence[NightView], problems: Sequence[str]) -> None:
    for view in nights:
        get_run_logger().info("Night %s is %s", view.date, view.title)
    for problem in problems:
        get_run_logger().warning("%s", without_cells(problem))
