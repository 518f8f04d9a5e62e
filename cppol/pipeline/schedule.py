"""What a scheduled run does before its own night: wait for late files, and catch up."""

import datetime as dt
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from cppol import inputs
from cppol.config import Config
from cppol.config.patterns import has_date, query_of
from cppol.errors import CppolError, InputError
from cppol.inputs import InputFile
from cppol.inputs.night_files import files_key, list_files
from cppol.inputs.sources import day_files
from cppol.store.folders import Folder
from cppol.store.store import Store

log = logging.getLogger(__name__)
_POLL_SECONDS = 30


def nights_behind(store: Store, config: Config, night: dt.date) -> list[dt.date]:
    """The nights missed since the store's first, and those whose files came late and can still count."""
    stored, behind = store.manifest.nights, []
    for age in range(config.schedule.catch_up_days, 0, -1):
        earlier = night - dt.timedelta(age)
        if earlier not in stored:
            behind += [earlier] if earlier > min(stored, default=dt.date.max) else []
        elif earlier >= config.policy.first_night(night) and _has_late_files(store, config, earlier):
            behind.append(earlier)
    return behind


def _has_late_files(store: Store, config: Config, night: dt.date) -> bool:
    data, stored = config.data, store.manifest.nights[night]
    if query_of(data.pools):  # to look would cost a whole query for each night
        return False
    try:
        files = list_files(store, config, night)
    except CppolError:
        return True  # the run reports it
    now, then = files.fingerprint(config, stored.reach), stored.fingerprint
    # A table that spans many days changes with each of them, which says nothing about this one.
    comparable = files.pools[night] and has_date(data.pools) and not data.columns.timestamp
    return bool(comparable) and (now.pool, now.own_anchors) != (then.pool, then.own_anchors)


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
        poll = _POLL_SECONDS * (10 if query_of(config.data.pools) else 1)  # each look is a whole query
        seen, pause = files_key(files), min(poll, seconds / 2 + 0.5)
        sleep(pause)
        seconds -= pause


def _hold_rows(files: Sequence[InputFile], night: dt.date, config: Config) -> bool:
    if not (config.data.columns.timestamp or config.data.where):
        return bool(files)
    with suppress(InputError):  # the night itself reports a bad file
        return any(
            inputs.count_models(inputs.inspect(file, config, "pool"), config, night).total() for file in files
        )
    return True
