"""Several monitors at a glance, the worst first; and their open sheets as one queue."""

import datetime as dt
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urljoin

from cppol.config import Config
from cppol.phrases import plural
from cppol.records.base import UNMEASURED
from cppol.records.ledger import Request
from cppol.requests import budget
from cppol.store.store import Store
from cppol.views.expiry import next_night_due
from cppol.views.night import current_views, failures_after

_WORST_FIRST = ("breach", "unreadable", "failed", "missing", "outdated", "undecided", "ok")


@dataclass(frozen=True)
class Line:
    name: str
    location: str
    state: str  # one of _WORST_FIRST
    night: dt.date | None = None
    novel_mass: str = "-"
    note: str = ""
    expires: dt.datetime | None = None  # when its next night is due to run
    url: str | None = None  # of its report, if the config gives one
    waiting: tuple[Request, ...] = ()  # its open requests
    spent: int = 0  # rows, in the month of its newest night
    price: float | None = None

    @property
    def due(self) -> str:
        overdue = sum(request.left for request in self.waiting if request.overdue)
        return f"{sum(r.left for r in self.waiting):,}" + (f" ({overdue:,} overdue)" if overdue else "")

    def link(self, folder: str, file: str = "report.html") -> str | None:
        """To one of its pages, from a page in this folder. None if only the config could say."""
        same_place = (
            self.location.split("/")[:3] == folder.split("/")[:3] or "://" not in self.location + folder
        )
        if self.url and file == "report.html":
            return self.url
        if self.state == "unreadable" or not same_place:
            return urljoin(self.url, file) if self.url else None
        return quote(f"{posixpath.relpath(self.location, folder)}/{file}")


def line(store: Store, config: Config, now: dt.datetime) -> Line:
    """A monitor is ok only if its night that is due is. An older breach stands until a night clears it."""
    manifest, due = store.manifest, config.night_before(now)
    newest = next(reversed(current_views(store, config)), None)
    causes = [newest.failure] if newest and newest.failure else []
    causes += failures_after(newest.date if newest else dt.date.min, manifest, due).values()
    behind = newest is None or newest.date < due
    state = "failed" if causes else "missing" if behind or not newest else newest.state
    return Line(
        config.name,
        store.folder.location(),
        "breach" if newest and newest.verdict == "breach" else state,
        newest.date if newest else None,
        newest.span("novel_mass") if newest else "-",
        causes[-1] if causes else f"No verdict for {due}." if behind else "",
        next_night_due(config, now),
        config.report.url,
        tuple(request for request in manifest.requests if request.status == "open"),
        budget.spent(manifest.requests, newest.date) if newest else 0,
        config.labeling.price,
    )


def worst_first(lines: Iterable[Line]) -> list[Line]:
    return sorted(
        lines, key=lambda one: (_WORST_FIRST.index(one.state), -sum(r.left for r in one.waiting), one.name)
    )


def queue(lines: Iterable[Line]) -> list[tuple[Line, Request]]:
    """Alarms first, and last the sheets that settle no night. Otherwise ok monitors wait, and new sheets."""

    def urgency(pair: tuple[Line, Request]) -> tuple[object, ...]:
        one, request = pair
        return (
            not request.is_alarm,
            request.purpose in UNMEASURED,
            one.state == "ok",
            request.opened,
            one.name,
        )

    return sorted(((one, request) for one in lines for request in one.waiting), key=urgency)


def spending(lines: Sequence[Line]) -> str:
    """In the month of the newest night of any."""
    if not (months := {one: f"{one.night:%Y-%m}" for one in lines if one.night}):
        return ""
    month = max(months.values())
    active = [one for one in months if months[one] == month and one.spent]
    said = f"Spent in {month}: {plural(sum(one.spent for one in active), 'row')}"
    if costs := [one.spent * one.price for one in active if one.price is not None]:
        unpriced = len(active) - len(costs)
        said += f", costing {sum(costs):,.2f}"
        said += f" without {plural(unpriced, 'monitor')} with no labeling.price" if unpriced else ""
    return f"{said}."
