"""`show` and `status`. People wait for these, so they import neither pandas nor SciPy."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

from cppol.cell_text import HIDDEN, without_cells
from cppol.errors import DamagedStoreError
from cppol.pipeline.indexes import at_a_glance
from cppol.pipeline.monitor import open_monitor
from cppol.views import fleet
from cppol.views.night import views
from cppol.views.standing import failures_of
from flows.cli import output
from flows.cli.options import Date, Dir, FailOn, MoreDirs, RecordAsJson, Whole

_FAILURES_SHOWN = 5


def show(
    location: Dir,
    /,
    *,
    date: Date | None = None,
    revision: Whole | None = None,
    json: RecordAsJson = False,
    fail_on: FailOn = None,
) -> int:
    """
    Args:
        date: by default the newest
        revision: by default the newest
    """
    monitor = open_monitor(location)
    found, now = monitor.outcome(date, revision), fleet.line(monitor.store, monitor.config, _now())
    behind = date is None and now.night != found.record.date
    if behind:
        output.warn([f"This is the newest stored night. {_state(now)}"])
    output.warn(monitor.store.manifest.sheet_problems())
    if not revision and any(HIDDEN in warning for warning in found.record.warnings):
        from cppol.labels.table import labels_of  # the record keeps none of the cells that these quote

        with suppress(DamagedStoreError):
            problems = labels_of(monitor.store, monitor.config, found.record.date).problems
            output.warn(problem for problem in problems if problem != without_cells(problem))
    return output.night(found, json, fail_on, later=now.state if behind else "")


def status(location: Dir, /, *more: MoreDirs) -> None:
    if more:
        return _status_of_several([location, *more])
    monitor = open_monitor(location)
    store, config = monitor.store, monitor.config
    nights = {view.date: view for view in views(store, config)}
    failures, now = failures_of(store.manifest, config, _now()), fleet.line(store, config, _now())
    if dates := [*nights, *failures]:
        every = (min(dates) + dt.timedelta(days) for days in range((max(dates) - min(dates)).days + 1))
        rows = [
            output.night_row(nights[date])
            if date in nights
            else (str(date), "failed" if date in failures else "missing")
            for date in every
        ]
        output.table([output.NIGHT_COLUMNS, *rows])
    earlier = [(date, cause) for date, cause in failures.items() if date != now.night][-_FAILURES_SHOWN:]
    output.say(f"Night {date} failed: {cause}" for date, cause in earlier)
    return output.say([_state(now)] if now.note else [])


def _status_of_several(locations: Sequence[str]) -> None:
    lines = at_a_glance(locations)
    rows = [(one.name, one.state, str(one.night or "-"), one.finding, one.due) for one in lines]
    output.table([("monitor", "verdict", "night", "evidence", "labels due"), *rows])
    output.say(f"{one.name}: {one.note}" for one in lines if one.note)


def _state(line: fleet.Line) -> str:
    return f"Night {line.night} failed: {line.note}" if line.state == "failed" else line.note


def _now() -> dt.datetime:
    return dt.datetime.now(dt.UTC)
