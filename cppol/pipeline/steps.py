"""The steps of a run as a table of functions, which Prefect replaces with its tasks."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cppol.config import Compute, Config
from cppol.inputs.night_files import NightFiles, list_files
from cppol.judge.screening import screen_night
from cppol.labels.intake import take_answers
from cppol.pipeline.deliver import deliver
from cppol.pipeline.judging import judge_night
from cppol.pipeline.monitor import OpenMonitor
from cppol.requests.asking import request_labels
from cppol.scan.jobs import Scanned, scan_in_threads
from cppol.scan.merge import NewScan, validate_night
from cppol.scan.prepare import Job, Prepared, calibrate_night
from cppol.store.store import Store
from cppol.views.overview import draw_report


def _commit(store: Store) -> Store:
    return store.commit()


@dataclass(frozen=True)
class Steps:
    """With these defaults a run needs no Prefect server."""

    take_answers: Callable[[Store, Config, dt.date | None], tuple[Store, list[str]]] = take_answers
    find_inputs: Callable[[Store, Config, dt.date], NightFiles] = list_files
    calibrate: Callable[[Store, Config, NightFiles], Prepared] = calibrate_night
    scan: Callable[[Sequence[Job], Compute], list[Scanned]] = scan_in_threads
    validate: Callable[[Prepared, Sequence[Scanned]], NewScan] = validate_night
    screen: Callable[[Store, Config, dt.date, NewScan, bool], NewScan] = screen_night
    judge: Callable[[Store, Config, dt.date, NewScan | None, dt.date], Store] = judge_night
    request_labels: Callable[[Store, Config, dt.date, dt.date], Store] = request_labels
    commit: Callable[[Store], Store] = _commit
    deliver: Callable[[OpenMonitor], OpenMonitor] = deliver
    draw_report: Callable[[Store, Config], None] = draw_report
