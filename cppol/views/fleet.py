"""Several monitors at a glance, the worst first; and their open sheets as one queue."""

import datetime as dt
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote, urljoin

from cppol.config import Config
from cppol.phrases import plural
from cppol.records.base import UNMEASURED
from cppol.records.ledger import Request
from cppol.requests import budget
from cppol.store.store import Store
from cppol.views.contents import REPORT_FILE
from cppol.views.night import NightView, views
from cppol.views.standing import Standing, expiry, failures_of, last_scheduled

_WORST_FIRST = ("breach", "unreadable", "failed", "missing", "outdated", "undecided", "ok")


@dataclass(frozen=True)
class Line:
    name: str
    location: str
    state: str  # one of _WORST_FIRST
    note: str = ""  # why it has no verdict, and what brings one
    night: dt.date | None = None  # that the state is of
    newest: NightView | None = None
    expires: dt.datetime | None = None  # when its next night is due to run
    url: str | None = None  # of its report, if the config gives one
    waiting: tuple[Request, ...] = ()  # its open requests
    spent: int = 0  # rows, in the month of its newest night
    cost: float | None = None  # of those; None without a price

    @property
    def view(self) -> NightView | None:
        """Its newest night, if the state is that night's verdict."""
        return None if self.note else self.newest

    @property
    def was_breach(self) -> bool:
        """A breach stands until a night clears it, also when that night has failed or is missing."""
        return bool(self.note and self.newest and self.newest.verdict == "breach")

    @property
    def finding(self) -> str:
        if self.newest and self.was_breach:
            return f"the breach of {self.newest.date} is not cleared"
        return "; ".join(self.view.findings) if self.view else "-"

    @property
    def due(self) -> str:
        overdue = sum(request.left for request in self.waiting if request.overdue)
        return f"{sum(r.left for r in self.waiting):,}" + (f" ({overdue:,} overdue)" if overdue else "")

    def link(self, folder: str, file: str = REPORT_FILE) -> str | None:
        """To one of its pages, from a page in this folder."""
        if self.url and file == REPORT_FILE:
            return self.url
        home = None if self.state == "unreadable" else link_to(self.location, self.url, folder)
        return None if home is None else home + quote(file)


def link_to(location: str, url: str | None, folder: str) -> str | None:
    """The start of links into a monitor, from a page in this folder. None if only report.url could say."""
    if location.split("/")[:3] == folder.split("/")[:3] or "://" not in location + folder:
        return quote(posixpath.relpath(location, folder) + "/").removeprefix("./")
    return urljoin(url, ".") if url else None


def line(store: Store, config: Config, now: dt.datetime) -> Line:
    manifest, newest = store.manifest, next(reversed(views(store, config)), None)
    standing = Standing.of(newest, failures_of(manifest, config, now), last_scheduled(config, now))
    return Line(
        config.name,
        store.folder.location(),
        standing.state,
        f"{standing.why} {standing.action}".strip(),
        standing.night,
        newest,
        expiry(manifest, config, now),
        config.report.url,
        tuple(request for request in manifest.requests if request.status == "open"),
        budget.spent(manifest.requests, newest.date) if newest else 0,
        budget.spent_money(manifest.requests, newest.date, config.labeling) if newest else None,
    )


def worst_first(lines: Sequence[Line]) -> list[Line]:
    """Monitors that share a name get their folder beside it."""

    def told_apart(one: Line) -> Line:
        folders = [other.location for other in lines if other.name == one.name]
        shared = posixpath.commonprefix(folders).rpartition("/")[0] + "/"
        return replace(one, name=f"{one.name} ({one.location.removeprefix(shared)})") if folders[1:] else one

    def rank(one: Line) -> tuple[object, ...]:
        state = "breach" if one.was_breach else one.state
        return _WORST_FIRST.index(state), -sum(r.left for r in one.waiting), one.name

    return sorted(map(told_apart, lines), key=rank)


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
    if not (months := [(one, f"{one.newest.date:%Y-%m}") for one in lines if one.newest]):
        return ""
    month = max(month for _, month in months)
    active = [one for one, own in months if own == month and one.spent]
    said = f"Spent in {month}: {plural(sum(one.spent for one in active), 'row')}"
    if costs := [one.cost for one in active if one.cost is not None]:
        unpriced = len(active) - len(costs)
        said += f", costing {sum(costs):,.2f}"
        said += f" without {plural(unpriced, 'monitor')} with no labeling.price" if unpriced else ""
    return f"{said}."
