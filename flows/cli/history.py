"""`show` and `status`. People wait for these, so they import neither pandas nor SciPy."""

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import suppress

from cppol.cell_text import HIDDEN, without_cells
from cppol.errors import CppolError, DamagedStoreError
from cppol.pipeline.monitor import OpenMonitor, open_monitor
from cppol.views import fleet
from cppol.views.night import current_views, failures_after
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
    found, due = (
        monitor.outcome(date, revision),
        monitor.config.night_before(),
    )
    if date is None and found.record.date < due:
        output.warn([f"This is the newest stored night. Those after it, up to {due}, have no verdict."])
    output.warn(monitor.store.manifest.sheet_problems())
    if not revision and any(HIDDEN in warning for warning in found.record.warnings):
        from cppol.labels.table import labels_of  # the record keeps none of the cells that these quote

        with suppress(DamagedStoreError):
            problems = labels_of(monitor.store, monitor.config, found.record.date).problems
            output.warn(problem for problem in problems if problem != without_cells(problem))
    later = failures_after(found.record.date, monitor.store.manifest, due) if date is None else {}
    output.warn(f"Night {night} failed: {cause}" for night, cause in later.items())
    return output.night(found, json, fail_on, failed=bool(later))


def status(location: Dir, /, *more: MoreDirs) -> None:
    if more:
        return _status_of_several([location, *more])
    monitor = open_monitor(location)
    nights, due = (
        {view.date: view for view in current_views(monitor.store, monitor.config)},
        monitor.config.night_before(),
    )
    if not nights:
        return print("No night is stored yet. Start with `cppol run`.")
    dates = (min(nights) + dt.timedelta(days) for days in range((max(nights) - min(nights)).days + 1))
    rows = [output.night_row(nights[date]) if date in nights else (str(date), "missing") for date in dates]
    output.table([output.NIGHT_COLUMNS, *rows])
    for night, failure in sorted(monitor.store.manifest.failures.items())[-_FAILURES_SHOWN:]:
        output.say([f"The last run of {night} failed: {failure.cause}"])
    if max(nights) < due:
        print(f"Missing since then: every night up to {due}.")
    return None


def _status_of_several(locations: Sequence[str]) -> None:
    lines = fleet.worst_first(at_a_glance(location) for location in locations)
    rows = [(one.name, one.state, str(one.night or "-"), one.novel_mass, one.due) for one in lines]
    output.table([("monitor", "verdict", "night", "novel mass", "labels due"), *rows])
    output.say(f"{one.name}: {one.note}" for one in lines if one.note)


def at_a_glance(location: str, first: Callable[[OpenMonitor], None] | None = None) -> fleet.Line:
    """A monitor that cannot be read gets a line that says so, and stops no other."""
    try:
        monitor = open_monitor(location)
        if first:
            first(monitor)
        return fleet.line(monitor.store, monitor.config, dt.datetime.now(dt.UTC))
    except CppolError as error:
        return fleet.Line(location, location, "unreadable", note=str(error))
