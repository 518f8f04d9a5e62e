"""What a scheduled run does before its own night: wait for late files, and catch up."""

import datetime as dt
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from cppol import inputs
from cppol.config import Config
from cppol.config.patterns import has_date
from cppol.errors import BusyError, CppolError, InputError
from cppol.inputs import InputFile
from cppol.inputs.night_files import list_files
from cppol.pipeline import order
from cppol.pipeline.monitor import Monitor
from cppol.pipeline.steps import Steps

log = logging.getLogger(__name__)
_POLL_SECONDS = 30


def catch_up(monitor: Monitor, night: dt.date, steps: Steps) -> Monitor:
    """Run the nights missed since the store's first, and those whose files came late and can still count."""
    stored = monitor.store.manifest.nights
    for age in range(monitor.config.schedule.catch_up_days, 0, -1):
        missed = night - dt.timedelta(age)
        try:
            if missed in stored:
                behind = age <= monitor.config.policy.evidence_days and _has_late_files(monitor, missed)
            else:
                behind = missed > min(stored, default=dt.date.max)
            if behind:
                log.info("Catching up on %s", missed)
                monitor = steps.commit(order.update_night(monitor, missed, steps))
        except BusyError:
            raise
        except Exception as error:  # whatever an old night does, tonight must still run
            why = error if isinstance(error, CppolError) else f"Unexpected {type(error).__name__}."
            state = "lacks its late files" if missed in stored else "is still missing"
            monitor = monitor.with_problems(f"Night {missed} {state}. {why}")
    return monitor


def _has_late_files(monitor: Monitor, night: dt.date) -> bool:
    data, stored = monitor.config.data, monitor.store.manifest.nights[night]
    files = list_files(monitor, night)
    now, then = files.fingerprint(monitor.config, stored.reach), stored.fingerprint
    # A table that spans many days changes with each of them, which says nothing about this one.
    comparable = files.pools[night] and has_date(data.pools) and not data.columns.timestamp
    return bool(comparable) and (now.pool, now.own_anchors) != (then.pool, then.own_anchors)


def wait_for_pool(
    monitor: Monitor, night: dt.date, seconds: float, sleep: Callable[[float], None] = time.sleep
) -> None:
    """Return once the night's pool is there and has stopped growing, or when the time is up."""
    seen = None
    while True:
        files: Sequence[InputFile] = ()
        with suppress(CppolError):  # if storage still fails when the time is up, the night reports it
            files = inputs.find_files(monitor.folder, monitor.config.data.pools, [night])[night]
            if seen in (None, files) and _hold_rows(files, night, monitor.config):
                return
        if seconds <= 0:
            return
        log.info("Waiting for the pool of %s, for %.0f more minutes at most", night, seconds / 60)
        seen, pause = files, min(_POLL_SECONDS, seconds / 2 + 0.5)
        sleep(pause)
        seconds -= pause


def _hold_rows(files: Sequence[InputFile], night: dt.date, config: Config) -> bool:
    if not config.data.columns.timestamp:
        return bool(files)
    with suppress(InputError):  # the night itself reports a bad file
        return any(
            inputs.count_models(inputs.inspect(file, config, "pool"), config, night).total() for file in files
        )
    return True
