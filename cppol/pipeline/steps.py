"""The steps of a night as a table of functions, which Prefect replaces with its tasks."""

import datetime as dt
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from cppol.answers import intake
from cppol.config import Compute
from cppol.inputs import night_files as sources
from cppol.inputs.night_files import NightFiles
from cppol.pipeline import deliver, monitor, restate
from cppol.pipeline.monitor import Monitor
from cppol.report import overview as reporting
from cppol.requests import asking as requests
from cppol.scan import merge as validate
from cppol.scan import prepare
from cppol.scan.jobs import Scanned, scan_job
from cppol.scan.merge import NewScan
from cppol.scan.prepare import Job, Prepared
from cppol.scan.workers import workers


def scan_in_threads(jobs: Sequence[Job], compute: Compute) -> list[Scanned]:
    """Arrow and NumPy release the interpreter's lock, so threads use every core."""
    with ThreadPoolExecutor(workers(compute, jobs)) as pool:
        return list(pool.map(scan_job, jobs))


@dataclass(frozen=True)
class Steps:
    """As it stands, this runs a night directly, with no Prefect server."""

    take_answers: Callable[[Monitor], Monitor] = intake.take_answers
    find_inputs: Callable[[Monitor, dt.date], NightFiles | None] = sources.find_inputs
    calibrate: Callable[[Monitor, NightFiles], Prepared] = prepare.calibrate_night
    scan: Callable[[Sequence[Job], Compute], list[Scanned]] = scan_in_threads
    validate: Callable[[Prepared, Sequence[Scanned]], NewScan] = validate.validate_night
    judge: Callable[[Monitor, dt.date, NewScan | None], Monitor] = restate.judge_night
    request_labels: Callable[[Monitor, dt.date], Monitor] = requests.request_labels
    commit: Callable[[Monitor], Monitor] = monitor.commit
    deliver: Callable[[Monitor], Monitor] = deliver.deliver
    draw_report: Callable[[Monitor], None] = reporting.draw_report
