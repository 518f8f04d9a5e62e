"""Several monitors at a glance, the worst first."""

import datetime as dt
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote

from cppol.config import Config
from cppol.records.manifest import Manifest
from cppol.views.expiry import next_night_due
from cppol.views.night import failures_after, views

_WORST_FIRST = ("breach", "unreadable", "failed", "missing", "undecided", "ok")


@dataclass(frozen=True)
class Line:
    name: str
    location: str
    state: str  # one of _WORST_FIRST
    night: dt.date | None = None
    novel_mass: str = "-"
    labels_due: int = 0
    overdue: int = 0
    note: str = ""
    expires: dt.datetime | None = None  # when its next night is due to run
    url: str | None = None  # of its report, if the config gives one

    @property
    def due(self) -> str:
        return f"{self.labels_due:,}" + (f" ({self.overdue:,} overdue)" if self.overdue else "")

    def link(self, folder: str) -> str | None:
        """To its report, from a page in this folder. None if only the config could say."""
        same_place = (
            self.location.split("/")[:3] == folder.split("/")[:3] or "://" not in self.location + folder
        )
        if self.url or self.state == "unreadable" or not same_place:
            return self.url
        return quote(f"{posixpath.relpath(self.location, folder)}/report.html")


def line(location: str, config: Config, manifest: Manifest, now: dt.datetime) -> Line:
    """A monitor is ok only if its night that is due is. An older breach stands until a night clears it."""
    due, newest = config.night_before(now), next(reversed(views(manifest)), None)
    causes = [newest.failure] if newest and newest.failure else []
    causes += failures_after(newest.date if newest else dt.date.min, manifest, due).values()
    behind = newest is None or newest.date < due
    state = "failed" if causes else "missing" if behind or not newest else newest.verdict
    waiting = {r: r.rows - r.answered - r.gaps for r in manifest.requests if r.status == "open"}
    return Line(
        config.name,
        location,
        "breach" if newest and newest.verdict == "breach" else state,
        newest.date if newest else None,
        newest.span("novel_mass") if newest else "-",
        sum(waiting.values()),
        sum(rows for request, rows in waiting.items() if request.overdue),
        causes[-1] if causes else f"No verdict for {due}." if behind else "",
        next_night_due(config, now),
        config.report.url,
    )


def worst_first(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda one: (_WORST_FIRST.index(one.state), -one.labels_due, one.name))
