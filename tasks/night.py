"""The tasks of a night. Each is one step of `cppol.steps`, with retries and a line in the log."""

import datetime as dt
from collections.abc import Sequence

import tasks.environment  # noqa: F401

from prefect import get_run_logger

from cppol.answers import intake
from cppol.inputs import night_files as sources
from cppol.inputs.night_files import NightFiles
from cppol.pipeline import monitor, restate
from cppol.pipeline.monitor import Monitor
from cppol.requests import asking as requests
from cppol.scan import merge as validate
from cppol.scan import prepare
from cppol.scan.jobs import Scanned
from cppol.scan.merge import NewScan
from cppol.scan.prepare import Prepared
from tasks.retries import retried

open_monitor = retried("open-monitor")(monitor.open_monitor)
take_answers = retried("take-answers")(intake.take_answers)
request_labels = retried("size-and-draw-requests")(requests.request_labels)
commit = retried("commit")(monitor.commit)


@retried("find-inputs")
def find_inputs(monitor: Monitor, night: dt.date) -> NightFiles | None:
    files = sources.find_inputs(monitor, night)
    get_run_logger().info(
        "%s", f"{len(files.pools[night])} pool file(s)" if files else "The input is unchanged"
    )
    return files


@retried("calibrate")
def calibrate(monitor: Monitor, files: NightFiles) -> Prepared:
    prepared = prepare.calibrate_night(monitor, files)
    get_run_logger().info("%d anchors in the window", len(prepared.window.rows))
    return prepared


@retried("validate")
def validate_night(prepared: Prepared, jobs: Sequence[Scanned]) -> NewScan:
    new = validate.validate_night(prepared, jobs)
    get_run_logger().info("%d pool rows; %d rows set aside", new.scan.rows.pool, new.scan.rows.rejected)
    return new


@retried("measure-and-judge")
def judge(monitor: Monitor, night: dt.date, new: NewScan | None) -> Monitor:
    monitor = restate.judge_night(monitor, night, new)
    get_run_logger().info("Night %s is %s", night, monitor.store.manifest.nights[night].brief.verdict)
    return monitor
