"""The steps of a night, as Prefect tasks."""

from cppol.steps.table import Steps
from tasks import night, publish, scan
from tasks.retries import unsearched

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
