"""All that the report shows."""

import datetime as dt

from cppol.records.base import Frozen
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.views.night import NightView
from cppol.views.standing import Standing

REPORT_FILE = "report.html"


class Budget(Frozen):
    month: str  # such as "2026-03"
    limit: int
    spent: int


class Overview(Frozen):
    name: str
    timezone: str
    drawn: dt.datetime  # with its zone
    expires: dt.datetime  # when the next night is due to run
    due: dt.date  # the newest night that should exist by `drawn`
    nights: tuple[NightView, ...]  # oldest first; a date that is absent is a missing night
    newest: Record | None
    requests: tuple[Request, ...]  # all of them, oldest first
    budget: Budget
    failures: dict[dt.date, str] = {}  # the cause, for each night whose last run failed
    sheet_problems: tuple[str, ...] = ()  # with filled sheets
    breach_since: dt.date | None = None  # the first night of the run of breaches that the newest is in
    home: str | None = ""  # the monitor's folder, as a link from the page; None if none can lead there

    @property
    def standing(self) -> Standing:
        return Standing.of(self.nights[-1] if self.nights else None, self.failures, self.due)
