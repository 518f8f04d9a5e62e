"""The kinds of run. Each is the one forward pass, with its own scope."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from cppol import phrases
from cppol.config import Config
from cppol.errors import CppolError, InputError
from cppol.pipeline.forward import ForwardPass
from cppol.pipeline.indexes import redraw_indexes
from cppol.pipeline.monitor import OpenMonitor
from cppol.pipeline.staleness import Scope
from cppol.pipeline.steps import Steps
from cppol.requests.gathering import Gathered, open_gather
from cppol.store.store import Store
from cppol.views.night import NightView, views
from cppol.views.notices.announce import cause, of_requests
from cppol.views.notices.heartbeat import beat

_LONGEST_RANGE = 3660


@dataclass(frozen=True)
class Backfill:
    nights: tuple[NightView, ...]  # those that were redone
    problems: tuple[str, ...]


def run_night(
    monitor: OpenMonitor, night: dt.date, steps: Steps, catch_up: Collection[dt.date] = (), redo: bool = False
) -> OpenMonitor:
    """Only this night's failure fails the run."""
    return _run(monitor, Scope(night, frozenset({night, *catch_up}), frozenset({night}), redo=redo), steps)


def run_labeling(monitor: OpenMonitor, steps: Steps, night: dt.date | None = None) -> OpenMonitor:
    """Take answers in between nights, and open what a stored night then calls for; the newest by default."""
    return _run(monitor, Scope(ask=frozenset({monitor.store.record(night).date})), steps)


def run_answers(monitor: OpenMonitor, steps: Steps) -> OpenMonitor:
    """Take answers in, and restate their nights."""
    return _run(monitor, Scope(), steps)


def run_gather(
    monitor: OpenMonitor, steps: Steps, examples: int, only: Sequence[str]
) -> tuple[OpenMonitor, Gathered]:
    """Take answers in, and open the next request for examples of the named topics."""
    if examples < 1:
        raise InputError(f"--examples must be at least 1, not {examples}.")
    monitor = run_answers(monitor, steps)
    store, gathered = open_gather(monitor.store, monitor.config, examples, only)
    return publish_requests(monitor, store, steps), gathered


def publish_requests(monitor: OpenMonitor, store: Store, steps: Steps) -> OpenMonitor:
    """Commit a store whose requests a command has changed, and deliver their sheets and notices."""
    if store.manifest.requests == monitor.store.manifest.requests:
        return monitor.with_store(store)
    notices = of_requests(monitor.store.manifest, store, monitor.config)
    monitor = monitor.with_store(store).with_notices(notices)
    return run_answers(monitor.with_store(steps.commit(monitor.store)), steps)


def backfill_scope(first: dt.date, last: dt.date, requests: bool = False, redo: bool = False) -> Scope:
    if not 0 <= (last - first).days < _LONGEST_RANGE:
        raise InputError(
            f"A backfill runs forward, over {_LONGEST_RANGE:,} nights at most: {first} to {last} does not."
        )
    nights = frozenset(first + dt.timedelta(days) for days in range((last - first).days + 1))
    return Scope(read=nights, ask=nights if requests else frozenset(), follow=True, redo=redo)


def run_backfill(monitor: OpenMonitor, scope: Scope, steps: Steps, notify: bool = False) -> Backfill:
    """It fails at its end if any night did."""
    refuse_future(max(scope.read), monitor.config)
    forward = ForwardPass(replace(monitor, quiet=not notify), scope, steps)
    monitor, errors = forward.run(), forward.errors
    problems = redraw_indexes(monitor.folder)
    if unexpected := [error for error in errors.values() if not isinstance(error, CppolError)]:
        raise unexpected[0]
    if errors:
        kind = InputError if all(isinstance(error, InputError) for error in errors.values()) else CppolError
        nights = phrases.plural(len(forward.done) + len(errors), "night")
        lines = [
            f"{night}: {error.marked}" for night, error in errors.items() if isinstance(error, CppolError)
        ]
        raise kind("\n".join([f"{len(errors):,} of {nights} failed; the rest are stored.", *lines]))
    redone, shown = {work.night for work in forward.done}, views(monitor.store, monitor.config)
    return Backfill(tuple(view for view in shown if view.date in redone), (*monitor.problems, *problems))


def refuse_future(night: dt.date, config: Config) -> None:
    """Its failure would be stored as the newest night's, and hide every real one."""
    if night > (today := config.night_before() + dt.timedelta(1)):
        raise InputError(f"{night} has not come yet: it is {today} in {config.timezone}. Check the date.")


def _run(monitor: OpenMonitor, scope: Scope, steps: Steps) -> OpenMonitor:
    forward = ForwardPass(monitor, scope, steps)
    monitor, problems = forward.run(), redraw_indexes(monitor.folder)
    for night, error in forward.errors.items():
        if night in scope.ask:
            raise error
        state = "could not be redone" if night in monitor.store.manifest.nights else "is still missing"
        problems.append(f"Night {night} {state}. {cause(error)}")
    if scope.tonight:
        problems += beat(monitor.config.notify.heartbeat)
    return monitor.with_store(monitor.store, problems)
