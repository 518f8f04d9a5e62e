"""The labeling step: age the open requests, and open those that a night calls for."""

import datetime as dt
from dataclasses import replace

import numpy as np

from cppol import phrases
from cppol.answers import labels as ledger
from cppol.estimates.intervals import estimate_rules
from cppol.estimates.stored_night import StoredNight
from cppol.notices.announce import announce_overdue
from cppol.pipeline.monitor import Monitor
from cppol.pipeline.restate import advise, restate_dependents
from cppol.records import cells
from cppol.records.ledger import Request
from cppol.requests import budget
from cppol.requests.audits import open_audit
from cppol.requests.sheet_rows import add_request
from cppol.stats.conformal.fdp import false_discoveries_from_counts
from cppol.verdict import evidence

_MOST_FOLLOW_UPS = 2


def tend_requests(monitor: Monitor) -> Monitor:
    """Mark requests overdue or expired, and ask again for gaps that block a verdict."""
    today = monitor.today or max(monitor.store.manifest.nights, default=dt.date.min)
    for request in monitor.store.manifest.requests:
        aged = ledger.aged(request, today, monitor.config.labeling)
        monitor = monitor.with_store(monitor.store.with_request(aged))
        if aged.overdue and not request.overdue:
            monitor = announce_overdue(monitor, aged)
        stalled = aged.status == "answered" or (aged.status == "open" and aged.overdue)
        recent = (today - aged.opened).days < monitor.config.labeling.expire_days
        if aged.purpose == "audit" and aged.gaps and stalled and recent:
            monitor = _follow_up(monitor, aged)
    return monitor


def wants_labels(monitor: Monitor, date: dt.date) -> bool:
    manifest, record = monitor.store.manifest, monitor.store.record(date)
    earlier = manifest.briefs(last=date - dt.timedelta(1))
    return budget.audit_need(record, earlier, manifest.requests, monitor.config) is not None or (
        _discovery_rows(monitor, date) > 0
    )


def request_labels(monitor: Monitor, date: dt.date) -> Monitor:
    """The audit comes first: it has the first call on the budget."""
    monitor, held = open_audit(monitor, date)
    monitor = restate_dependents(monitor, date)  # the audit may have drawn rows that have answers
    if count := _discovery_rows(monitor, date):
        monitor = _discover(monitor, StoredNight(monitor, date), count)
    return advise(monitor, date, held)


def _discovery_rows(monitor: Monitor, date: dt.date) -> int:
    manifest, settings = monitor.store.manifest, monitor.config.labeling
    earlier = manifest.briefs(last=date - dt.timedelta(1))
    if not budget.wants_discovery(monitor.store.record(date), earlier, manifest.requests):
        return 0
    return min(
        settings.discovery_rows, settings.max_per_request, budget.left(manifest.requests, date, settings)
    )


def _discover(monitor: Monitor, night: StoredNight, count: int) -> Monitor:
    rows, p_value = night.stored.most_novel(count, {row.id for one in night.asked for row in one.body.rows})
    if not rows:
        return monitor
    delta = monitor.config.novel_mass.delta
    known = min(len(rows), false_discoveries_from_counts(night.scan.rank_counts, p_value, delta))
    why = (
        f"The {phrases.plural(len(rows), 'most novel-looking row')}, for the team to name new classes. "
        f"At most {known:,} of them ({phrases.at_most(known / len(rows))}) are of known classes, with "
        f"{phrases.limit(1 - delta)} confidence, if known rows look like the anchors."
    )
    if known == len(rows):
        why += " So the scores cannot promise that any is novel."
    return add_request(monitor, night, "discovery", rows, why)


def _follow_up(monitor: Monitor, audit: Request) -> Monitor:
    earlier = [r for r in monitor.store.manifest.requests_of(audit.night) if r.purpose == "follow-up"]
    if len(earlier) >= _MOST_FOLLOW_UPS or any(request.status != "answered" for request in earlier):
        return monitor
    night = StoredNight(monitor, audit.night)
    if night.audit is None or (sample := night.audit_sample()) is None:
        return monitor
    body = night.audit.body
    lines = (
        len(body.items)
        if audit.status == "answered"
        else ledger.reached(night.audit, monitor.store.answers(audit.night))
    )
    passed = {item.id for item in body.items[:lines]}
    gap = (sample.rows["label"] == cells.GAP) & np.array([row.id in passed for row in body.rows])
    # The gaps block the verdict if the best or the worst answers to them would settle it.
    for label, covered in ((sample.rows["predicted"], 1.0), (cells.NOVEL_LABEL, 0.0)):
        filled = sample.rows.assign(
            label=sample.rows["label"].mask(gap, label), covered=sample.rows["covered"].mask(gap, covered)
        )
        found = estimate_rules(
            night.pool, night.anchor_sample(), replace(sample, rows=filled), monitor.config.novel_mass.delta
        )
        if evidence.settled(found, monitor.config.policy):
            rows = [row for row, missing in zip(body.rows, gap, strict=True) if missing]
            why = f"{phrases.plural(len(rows), 'gap')} in the answers to {audit.id} block its verdict."
            return advise(add_request(monitor, night, "follow-up", rows, why), audit.night)
    return monitor
