"""The steps of a night, as Prefect tasks."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from cppol.pipeline import monitor
from cppol.pipeline.monitor import Monitor
from cppol.pipeline.steps import Steps
from tasks import night, publish, scan
from tasks.retries import without_dependency_scan
from tasks.runtime import deployment, get_run_logger

_LOCK_WAIT_SECONDS = 6 * 3600

TASKS = Steps(
    take_answers=without_dependency_scan(night.take_answers),
    find_inputs=without_dependency_scan(night.find_inputs),
    calibrate=without_dependency_scan(night.calibrate),
    scan=scan.scan_pool,
    validate=without_dependency_scan(night.validate_night),
    judge=without_dependency_scan(night.judge),
    request_labels=without_dependency_scan(night.request_labels),
    commit=without_dependency_scan(night.commit),
    deliver=without_dependency_scan(publish.deliver),
    draw_report=without_dependency_scan(publish.draw_report),
)


def locked(location: str) -> AbstractContextManager[Monitor]:
    """Deployed runs queue up, since overdue ones all start at once. A person is told straight away."""
    return monitor.locked(location, _LOCK_WAIT_SECONDS if deployment.id else 0, night.open_monitor)


def log_problems(problems: Sequence[str]) -> None:
    for problem in problems:
        get_run_logger().warning("%s", problem)
