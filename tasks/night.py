"""The tasks of a night. Each is one step of `cppol.pipeline.steps`, with retries."""

import datetime as dt
from collections.abc import Sequence

from cppol.config import Config
from cppol.inputs.night_files import NightFiles
from cppol.pipeline import monitor
from cppol.pipeline.steps import Steps
from cppol.scan.jobs import Scanned
from cppol.scan.merge import NewScan
from cppol.scan.prepare import Prepared
from cppol.store.store import Store
from tasks.retries import retried
from tasks.runtime import get_run_logger

_DIRECT = Steps()

open_monitor = retried("open-monitor")(monitor.open_monitor)
take_answers = retried("take-answers")(_DIRECT.take_answers)
find_inputs = retried("find-inputs")(_DIRECT.find_inputs)
judge = retried("measure-and-judge")(_DIRECT.judge)
request_labels = retried("size-and-draw-requests")(_DIRECT.request_labels)
commit = retried("commit")(_DIRECT.commit)


@retried("calibrate")
def calibrate(store: Store, config: Config, files: NightFiles) -> Prepared:
    prepared = _DIRECT.calibrate(store, config, files)
    get_run_logger().info(
        "%d pool file(s); %d anchors", len(files.pools[files.night]), len(prepared.anchors.rows)
    )
    return prepared


@retried("validate")
def validate_night(prepared: Prepared, jobs: Sequence[Scanned]) -> NewScan:
    new = _DIRECT.validate(prepared, jobs)
    get_run_logger().info("%d pool rows; %d rows set aside", new.scan.rows.pool, new.scan.rows.rejected)
    return new


@retried("ask-the-judge")
def screen(store: Store, config: Config, night: dt.date, new: NewScan, may_call: bool) -> NewScan:
    new = _DIRECT.screen(store, config, night, new, may_call)
    if found := new.scan.screening:
        get_run_logger().info("%d rows; %d suspects; %d failed", found.rows, len(found.flagged), found.failed)
    return new
