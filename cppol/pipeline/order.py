"""The order of a night. It is written once, for Prefect and for `--direct`."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from cppol.errors import BusyError, CppolError
from cppol.notices import announce as notices
from cppol.pipeline.deliver import send_notices
from cppol.pipeline.monitor import Monitor, open_monitor
from cppol.pipeline.restate import advise, restate_dependents
from cppol.pipeline.steps import Steps
from cppol.requests.asking import tend_requests, wants_labels
from cppol.store.folders import open_folder
from cppol.store.lock import held


@contextmanager
def locked(
    location: str, wait_seconds: float = 0, opener: Callable[[str], Monitor] = open_monitor
) -> Iterator[Monitor]:
    with held(open_folder(location), wait_seconds):
        yield opener(location)


def run_night(monitor: Monitor, night: dt.date, steps: Steps) -> Monitor:
    monitor = replace(monitor, today=night)
    try:
        monitor = steps.commit(steps.take_answers(monitor))
        ready = restate_dependents(update_night(monitor, night, steps), night)
        ready = ask_for_labels(ready.with_store(ready.store.but(failing=False)), night, steps)
        monitor = steps.commit(notices.announce_verdict(ready))
    except BusyError:
        raise
    except Exception as error:
        monitor.store.refuse_if_overtaken()  # the winner sweeps this run's files, which is no failed night
        tell_of_failure(monitor, night, error, steps)
        raise
    return publish(monitor, steps)


def run_labeling(monitor: Monitor, steps: Steps, night: dt.date | None = None) -> Monitor:
    """Take answers in between nights, and open what a stored night then calls for; the newest by default."""
    night = monitor.store.record(night).date
    monitor = steps.take_answers(replace(monitor, today=max(monitor.store.manifest.nights)))
    return publish(steps.commit(notices.announce_verdict(ask_for_labels(monitor, night, steps))), steps)


def update_night(monitor: Monitor, night: dt.date, steps: Steps) -> Monitor:
    """Scan the night if its input changed, then measure and judge it. Nothing is committed."""
    files = steps.find_inputs(monitor, night)
    if files is None:
        return steps.judge(monitor, night, None)
    prepared = steps.calibrate(monitor, files)
    try:
        new = steps.validate(prepared, steps.scan(prepared.jobs(), monitor.config.compute))
        return steps.judge(monitor, night, new)
    except BaseException:
        monitor.store.discard(night)
        raise


def ask_for_labels(monitor: Monitor, night: dt.date, steps: Steps) -> Monitor:
    monitor = tend_requests(monitor)
    return steps.request_labels(monitor, night) if wants_labels(monitor, night) else advise(monitor, night)


def publish(monitor: Monitor, steps: Steps) -> Monitor:
    monitor = _deliver(monitor, steps)
    monitor.store.sweep()
    steps.draw_report(monitor)
    return monitor


def tell_of_failure(monitor: Monitor, night: dt.date, error: Exception, steps: Steps) -> None:
    """The notice goes out even when the failure is the store's own."""
    monitor = notices.announce_failure(monitor, night, error)
    try:
        monitor = steps.commit(monitor)
    except CppolError:
        send_notices(monitor)
        return
    with suppress(CppolError):
        monitor = _deliver(monitor, steps)
        if monitor.store.manifest.nights:  # or yesterday's verdict would still open the page
            steps.draw_report(monitor)


def _deliver(monitor: Monitor, steps: Steps) -> Monitor:
    try:
        monitor = steps.deliver(monitor)
    except CppolError:
        with suppress(CppolError):  # a sheet that cannot be written must not hold back other news
            steps.commit(send_notices(monitor))
        raise
    return steps.commit(monitor)
