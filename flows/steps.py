"""The steps of a night, as Prefect tasks."""

from contextlib import AbstractContextManager

import tasks.environment  # noqa: F401

from prefect.runtime import deployment

from cppol.pipeline import order
from cppol.pipeline.monitor import Monitor
from cppol.pipeline.steps import Steps
from tasks import night, publish, scan
from tasks.retries import unsearched

_LOCK_WAIT_SECONDS = 6 * 3600

TASKS = Steps(
    take_answers=unsearched(night.take_answers),
    find_inputs=unsearched(night.find_inputs),
    calibrate=unsearched(night.calibrate),
    scan=scan.scan_pool,
    validate=unsearched(night.validate_night),
    judge=unsearched(night.judge),
    request_labels=unsearched(night.request_labels),
    commit=unsearched(night.commit),
    deliver=unsearched(publish.deliver),
    draw_report=unsearched(publish.draw_report),
)


def locked(location: str) -> AbstractContextManager[Monitor]:
    """Deployed runs queue up, since overdue ones all start at once. A person is told straight away."""
    return order.locked(location, _LOCK_WAIT_SECONDS if deployment.id else 0, night.open_monitor)
