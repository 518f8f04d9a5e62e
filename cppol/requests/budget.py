"""Whether a night should ask for labels, and how many the month can spare."""

import calendar
import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from cppol.config import Config, Labeling
from cppol.records.history import Brief
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.verdict import evidence

# A failed renewal leaves a healthy monitor undecided for days, so it is sized to be nearly sure.
RENEWAL_CHANCE = 0.998
_USUAL_TURNAROUND = 2
_SMALLEST_AUDIT = 30
_RECENT = 3


@dataclass(frozen=True)
class Need:
    """A night's wish for an audit. `held` says why it cannot have one yet."""

    cap: int
    renewal: bool
    paced: bool = False  # the cap keeps part of the month's budget back
    budget_spent: bool = False
    held: str = ""


def spent(requests: Sequence[Request], day: dt.date) -> int:
    """Rows charged to this day's month. A request that was called off pays only for its answers."""
    return sum(
        min(r.charged, r.answered + r.gaps) if r.status in ("cancelled", "expired") else r.charged
        for r in requests
        if (r.opened.year, r.opened.month) == (day.year, day.month)
    )


def left(requests: Sequence[Request], day: dt.date, settings: Labeling) -> int:
    return max(0, settings.monthly_budget - spent(requests, day))


def open_audit(requests: Sequence[Request]) -> Request | None:
    """The newest audit or follow-up that the team still has."""
    return next((r for r in reversed(requests) if r.status == "open" and r.purpose != "discovery"), None)


def skip_rate(requests: Sequence[Request]) -> float:
    recent = [r for r in requests if r.purpose == "audit" and r.answered + r.gaps][-_RECENT:]
    return sum(r.gaps for r in recent) / max(1, sum(r.answered + r.gaps for r in recent))


def audit_need(
    night: Record, earlier: Sequence[Brief], requests: Sequence[Request], config: Config
) -> Need | None:
    """None if the night has no use for a new audit."""
    audits = [request for request in requests if request.purpose == "audit"]
    if open_audit(requests) or any(audit.night > night.date for audit in audits):
        return None
    renewal = night.verdict == "ok"
    if (renewal and not _expiring(night, audits, config)) or _breach_is_proved(night, earlier, config):
        return None

    settings, briefs = config.labeling, {brief.date: brief for brief in earlier}
    last = next((a for a in reversed(audits) if a.model == night.model.key and a.status != "cancelled"), None)
    then = briefs.get(last.night) if last else None
    risen = then is not None and evidence.risen(night.novel_mass.label_free, then, config) is not None
    remaining = left(requests, night.date, settings)
    cap = min(settings.max_per_request, remaining)
    if not settings.monthly_budget:
        return Need(
            settings.max_per_request, renewal, held="labeling.monthly_budget is 0, so cppol never asks"
        )
    if any(audit.night == night.date for audit in audits):
        return Need(settings.max_per_request, renewal, held="this night has had its one audit")
    if remaining < min(_SMALLEST_AUDIT, settings.max_per_request, settings.monthly_budget):
        held = f"this month's budget of {settings.monthly_budget:,} rows is spent"
        return Need(settings.max_per_request, renewal, budget_spent=True, held=held)
    if last and last.status == "answered" and not risen:
        due = last.night + dt.timedelta(config.policy.evidence_days)
        if night.date < due:
            held = f"the audit of {last.night} settled nothing, so the next waits until {due} or a rise"
            return Need(settings.max_per_request, renewal, held=held)
    if last is None or risen or night.verdict == "breach":
        return Need(cap, renewal)
    allowance = _routine_allowance(night.date, settings) - spent(requests, night.date)
    return Need(max(0, min(cap, allowance)), renewal, paced=allowance < cap)


def wants_discovery(night: Record, earlier: Sequence[Brief], requests: Sequence[Request]) -> bool:
    """Once in each unbroken run of breaches."""
    start = night.date
    for brief in reversed(earlier):
        if brief.verdict != "breach":
            break
        start = brief.date
    asked = any(request.purpose == "discovery" and request.night >= start for request in requests)
    return night.rules["novel_mass"].verdict == "breach" and not asked


def _routine_allowance(day: dt.date, settings: Labeling) -> int:
    """What audits with no alarm behind them may have spent by now: a week ahead, less a reserve."""
    reserve = min(settings.max_per_request, settings.monthly_budget // 2)
    days = calendar.monthrange(day.year, day.month)[1]
    return (settings.monthly_budget - reserve) * min(day.day + 7, days) // days


def _expiring(night: Record, audits: Sequence[Request], config: Config) -> bool:
    """Whether an audit must start now, for its answers to be back before the carried labels expire."""
    if night.carried_from is None:
        return False
    waits = [(a.closed - a.night).days for a in audits if a.closed and a.status in ("settled", "answered")]
    nights_left = config.policy.evidence_days - (night.date - night.carried_from).days
    return nights_left <= max([_USUAL_TURNAROUND, *waits[-_RECENT:]])


def _breach_is_proved(night: Record, earlier: Sequence[Brief], config: Config) -> bool:
    for name, rule in night.rules.items():
        current = evidence.current_labels(name, night, earlier, config.policy)
        own = evidence.side(name, night.labeled().get(name), rule.limit)
        carried = evidence.side(name, current.labeled[name] if current else None, rule.limit)
        if own == "breach" or (own == "undecided" and carried == "breach"):
            return True
    return False
