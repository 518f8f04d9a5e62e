"""How many labels the month can spare."""

import calendar
import datetime as dt
from collections.abc import Sequence

from cppol.config import Labeling
from cppol.records.ledger import Request, cost
from cppol.store.store import Store

NO_BUDGET = "labeling.monthly_budget is 0, so cppol never asks"


def spent(requests: Sequence[Request], day: dt.date) -> int:
    """Rows charged to this day's month."""
    return sum(request.paid for request in requests if request.is_paid_in(day))


def spent_money(requests: Sequence[Request], day: dt.date, settings: Labeling) -> float | None:
    """What those rows cost. None without labeling.price."""
    return cost([request for request in requests if request.is_paid_in(day)], settings.price)


def left(requests: Sequence[Request], day: dt.date, settings: Labeling) -> int:
    return max(0, settings.monthly_budget - spent(requests, day))


def why_none(settings: Labeling) -> str:
    """Why nothing is left."""
    return (
        f"this month's budget of {settings.monthly_budget:,} rows is spent"
        if settings.monthly_budget
        else NO_BUDGET
    )


def days_after(day: dt.date) -> int:
    """In its month."""
    return calendar.monthrange(day.year, day.month)[1] - day.day


def run_out(store: Store, day: dt.date, settings: Labeling) -> tuple[Store, str]:
    """Note that labels were wanted and the month could not pay, which is announced once; and say so."""
    key = f"budget:{day:%Y-%m}:{settings.monthly_budget}"
    if key not in store.manifest.announced:
        store = store.but(announced=(*store.manifest.announced, key))
    return store, why_none(settings)
