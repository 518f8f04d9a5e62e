"""Backfills: the missing and stale nights of a range."""

import datetime as dt
import logging
from dataclasses import dataclass, replace

from cppol import phrases
from cppol.errors import BusyError, CppolError, InputError
from cppol.inputs.night_files import list_files
from cppol.notices import announce as notices
from cppol.pipeline import order, staleness
from cppol.pipeline.monitor import Monitor
from cppol.pipeline.staleness import Work
from cppol.pipeline.steps import Steps
from cppol.records.history import Brief
from cppol.records.manifest import Fingerprint, Reach

log = logging.getLogger(__name__)
_LONGEST_RANGE = 3660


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
