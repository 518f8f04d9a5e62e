"""How far the team has come with each request, and how old it is."""

import datetime as dt
import math
from contextlib import suppress
from statistics import fmean, median

from cppol.config import Config, Labeling
from cppol.errors import DamagedStoreError
from cppol.labels.table import Sheet, labels_of, sheet_of
from cppol.phrases import percent
from cppol.records.base import UNMEASURED
from cppol.records.cells import GAP
from cppol.records.ledger import Request, Status
from cppol.records.night import Record
from cppol.store.store import Store

_PACE_DAYS, _FEWEST_SHEETS, _MOST_ROUNDS, _WEEKEND = 21, 3, 3, 2
_FEW_GAPS = 0.8  # as a share of the limit; a window can be proved before so few are asked again


def note_progress(store: Store, config: Config, record: Record, today: dt.date) -> Store:
    """A request is settled when the labels of a window that ends on its night decide that night."""
    window = record.window if record.window and record.window.last == record.date else None
    for request in store.manifest.requests_of(record.date):
        sheet = sheet_of(store, config, request)
        usable = _usable(store, config, sheet)
        done = len(usable) == request.rows or len(sheet.passed) == request.rows
        # A routine sheet's rows serve later windows too, so it stays open until it is done.
        settled = window is not None and (done if request.sample else window.first == record.date)
        status: Status = "answered" if done else "open"
        if request.status in ("cancelled", "expired"):
            status = request.status
        elif settled and request.purpose not in UNMEASURED:
            status = "settled"
        closed = None if status == "open" else request.closed or today
        now = request.but(answered=len(usable), gaps=len(sheet.passed - usable), status=status, closed=closed)
        if not request.is_paid_in(store.manifest.present(today)):
            now = now.but(late=request.late + request.left - now.left)
        store = store.with_request(now)
    return store


def _usable(store: Store, config: Config, sheet: Sheet) -> set[str]:
    """The items that have a label. A first sheet's line is done however its row got one."""
    usable = {
        item.item
        for item in sheet.body.items
        if (said := sheet.opinion(item, sheet.classes)) and said.label != GAP
    }
    for date in sheet.request.nights if sheet.request.purpose != "follow-up" else ():
        with suppress(DamagedStoreError):
            labels = labels_of(store, config, date)
            usable |= {
                i.item for key, i in sheet.lines(date).items() if i.charged and labels.measured(key) != GAP
            }
    return usable


def aged(request: Request, today: dt.date, settings: Labeling) -> Request:
    days = (today - request.opened).days
    if request.status != "open" or days < min(settings.overdue_days, settings.expire_days):
        return request
    if days >= settings.expire_days:
        return request.but(status="expired", closed=today)
    return request.but(overdue=True)


def too_slow(store: Store, config: Config, today: dt.date) -> str:
    """The setting that fits the team's pace, if its answers come too late for the present one."""
    recent = [r for r in store.manifest.requests if (today - r.opened).days <= _PACE_DAYS]
    sheets = [r for r in recent if r.purpose not in UNMEASURED and r.status in ("answered", "settled")]
    days = [(r.closed - r.opened).days for r in sheets if r.closed]
    if len(days) < _FEWEST_SHEETS or median(days) <= 1 or not config.policy.evidence_days:
        return ""
    repeated = max(sum(r.gaps for r in sheets), sum(r.rows - r.charged - r.checks for r in recent))
    gaps = repeated / max(1, sum(r.charged for r in sheets))
    rounds = _MOST_ROUNDS if gaps > _FEW_GAPS * config.policy.max_novel_mass else 1
    if (needed := math.ceil(rounds * fmean(days)) + _WEEKEND) <= config.policy.max_lag_days:
        return ""
    again = f", and {percent(gaps)} of rows must be asked again" if rounds > 1 else ""
    return (
        f"Sheets take {fmean(days):.0f} days to come back{again}, so an ok is too old once it is proved. "
        f"Set policy.max_lag_days = {needed}, or have them answered sooner."
    )
