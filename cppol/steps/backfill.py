"""Backfills, and the scheduled run that catches up on missed nights."""

import datetime as dt
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from cppol import inputs, phrases
from cppol.config import Config
from cppol.errors import BusyError, CppolError, InputError
from cppol.inputs import InputFile
from cppol.night import staleness
from cppol.night.staleness import Work
from cppol.records.history import Brief
from cppol.records.manifest import Fingerprint, Reach
from cppol.steps import notices, order
from cppol.steps.monitor import Monitor
from cppol.steps.sources import list_files
from cppol.steps.table import Steps

log = logging.getLogger(__name__)
_LONGEST_RANGE = 3660
_POLL_SECONDS = 30


@dataclass(frozen=True)
class Backfill:
    nights: tuple[Brief, ...]  # those that were redone
    problems: tuple[str, ...]


def plan_backfill(monitor: Monitor, first: dt.date, last: dt.date) -> list[Work]:
    if not 0 <= (last - first).days < _LONGEST_RANGE:
        raise InputError(
            f"A backfill runs forward, over {_LONGEST_RANGE:,} nights at most: {first} to {last} does not."
        )
    manifest, found = monitor.store.manifest, dict[dt.date, Fingerprint | None]()
    later = [night for night in manifest.nights if night > last]
    for night in [first + dt.timedelta(days) for days in range((last - first).days + 1)] + later:
        files, stored = list_files(monitor, night), manifest.nights.get(night)
        reach = stored.reach if stored else Reach()
        found[night] = files.fingerprint(monitor.config, reach) if files.pools[night] else None
    return staleness.plan(last, found, manifest, monitor.config)


def run_backfill(
    monitor: Monitor,
    first: dt.date,
    last: dt.date,
    steps: Steps,
    *,
    requests: bool = False,
    notify: bool = False,
) -> Backfill:
    """Each night commits on its own, so a bad one stops nothing and a crash loses little."""
    monitor = steps.commit(steps.take_answers(replace(monitor, quiet=not notify)))
    work, failures = plan_backfill(monitor, first, last), {}
    for number, item in enumerate(work, 1):
        log.info("Night %s (%d of %d): %s", item.night, number, len(work), item.reason)
        try:
            if item.action == "scan":
                ready = order.update_night(monitor, item.night, steps)
            else:
                ready = steps.judge(monitor, item.night, None)
            if requests and item.night <= last:
                ready = order.ask_for_labels(replace(ready, today=item.night), item.night, steps)
            monitor = steps.commit(ready)
        except BusyError:
            raise
        except CppolError as error:
            failures[item.night] = error
    if notify:
        for night in list(failures)[:1]:
            monitor = notices.announce_failure(monitor, night, failures[night])
        monitor = steps.commit(notices.announce_verdict(monitor))
    if monitor.store.manifest.nights or notify:
        monitor = order.publish(monitor, steps)
    if failures:
        kind = InputError if all(isinstance(error, InputError) for error in failures.values()) else CppolError
        lines = [f"{night}: {error}" for night, error in failures.items()]
        raise kind(
            "\n".join(
                [
                    f"{len(failures):,} of {phrases.plural(len(work), 'night')} failed; the rest are stored.",
                    *lines,
                ]
            )
        )
    return Backfill(tuple(monitor.store.manifest.nights[item.night].brief for item in work), monitor.problems)


def catch_up(monitor: Monitor, night: dt.date, steps: Steps) -> Monitor:
    """Run the nights that were missed since the store's first, as far back as the config allows."""
    stored = monitor.store.manifest.nights
    for age in range(monitor.config.schedule.catch_up_days, 0, -1):
        missed = night - dt.timedelta(age)
        if stored and missed > min(stored) and missed not in stored:
            log.info("Catching up on %s", missed)
            try:
                monitor = steps.commit(order.update_night(monitor, missed, steps))
            except BusyError:
                raise
            except Exception as error:  # whatever an old night does, tonight must still run
                why = error if isinstance(error, CppolError) else f"Unexpected {type(error).__name__}."
                monitor = monitor.with_problems(f"Night {missed} is still missing. {why}")
    return monitor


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
