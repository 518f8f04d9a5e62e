"""What a scheduled run does before its own night: wait for late files, and catch up."""

import datetime as dt
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from cppol import inputs
from cppol.config import Config
from cppol.config.queries import query_of
from cppol.errors import CppolError, InputError
from cppol.inputs import InputFile
from cppol.inputs.night_files import files_key, night_of_undated_pool
from cppol.inputs.sources import day_files
from cppol.pipeline.monitor import OpenMonitor
from cppol.store.folders import Folder
from cppol.store.store import Store

log = logging.getLogger(__name__)
_POLL_SECONDS = 30


def due_night(monitor: OpenMonitor) -> dt.date:
    """The night that a run with no date is for."""
    return night_of_undated_pool(monitor.store, monitor.config) or monitor.config.night_before()


def nights_behind(store: Store, config: Config, night: dt.date) -> list[dt.date]:
    """The nights missed since the store's first."""
    stored = store.manifest.nights
    recent = (night - dt.timedelta(age) for age in range(config.schedule.catch_up_days, 0, -1))
    return [date for date in recent if date not in stored and date > min(stored, default=dt.date.max)]


def wait_for_pool(
    folder: Folder,
    config: Config,
    night: dt.date,
    seconds: float,
    sleep: Callable[[float], None] = time.sleep,
) -> None:
    """Return once the night's pool is there and has stopped growing, or when the time is up."""
    seen = None
    while True:
        files: Sequence[InputFile] = ()
        with suppress(CppolError):  # if storage still fails when the time is up, the night reports it
            files = day_files(folder, config, "pools", [night])[night]
            anchors = day_files(folder, config, "anchors", [night])[night]
            writing = any(file.awaited for file in (*files, *anchors))
            if not writing and seen in (None, files_key(files)) and _hold_rows(files, night, config):
                return
        if seconds <= 0:
            return
        log.info("Waiting for the pool of %s, for %.0f more minutes at most", night, seconds / 60)
        poll = _POLL_SECONDS * (
            10 if query_of(config.data.pools) else 1
        )  # each look costs the database a pass
        seen, pause = files_key(files), min(poll, seconds / 2 + 0.5)
        sleep(pause)
        seconds -= pause


def _hold_rows(files: Sequence[InputFile], night: dt.date, config: Config) -> bool:
    own = any(file.day in (None, night) for file in files)
    if not own or not (config.data.columns.timestamp or config.data.where):
        return own
    with suppress(InputError):  # the night itself reports a bad file
        return any(
            inputs.survey(inputs.inspect(file, config, "pool"), config, night, glance=True).models
            for file in files
        )
    return True
