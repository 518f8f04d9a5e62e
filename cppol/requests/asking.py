"""The labeling step: age the open requests, and open those that a night calls for."""

import datetime as dt
from dataclasses import replace

import numpy as np

from cppol import phrases
from cppol.answers import labels as ledger
from cppol.config import Config
from cppol.estimates.intervals import estimate_rules
from cppol.estimates.stored_night import StoredNight
from cppol.records import cells
from cppol.records.ledger import Request
from cppol.requests import budget
from cppol.requests.audits import open_audit
from cppol.requests.sheet_rows import add_request
from cppol.stats.conformal.fdp import false_discoveries_from_counts
from cppol.store.store import Store
from cppol.verdict import evidence
from cppol.verdict.advice import advise

_MOST_FOLLOW_UPS = 2


def age_requests(store: Store, config: Config, today: dt.date) -> Store:
    """Mark requests overdue or expired, and ask again for gaps that block a verdict."""
    for request in store.manifest.requests:
        store = store.with_request(aged := ledger.aged(request, today, config.labeling))
        stalled = aged.status == "answered" or (aged.status == "open" and aged.overdue)
        recent = (today - aged.opened).days < config.labeling.expire_days
        if aged.purpose == "audit" and aged.gaps and stalled and recent:
            store = _follow_up(store, config, today, aged)
    return store


def wants_labels(store: Store, config: Config, date: dt.date) -> bool:
    earlier = store.manifest.briefs(last=date - dt.timedelta(1))
    need = budget.audit_need(store.record(date), earlier, store.manifest.requests, config)
    return need is not None or _discovery_rows(store, config, date) > 0


def request_labels(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open what a night calls for, and say why if its audit must wait. The audit is paid for first."""
    store, held = open_audit(store, config, date, today)
    if count := _discovery_rows(store, config, date):
        store = _discover(store, config, today, StoredNight(store, config, date), count)
    return store, held


def _discovery_rows(store: Store, config: Config, date: dt.date) -> int:
    manifest, settings = store.manifest, config.labeling
    earlier = manifest.briefs(last=date - dt.timedelta(1))
    if not budget.wants_discovery(store.record(date), earlier, manifest.requests):
        return 0
    return min(
        settings.discovery_rows, settings.max_per_request, budget.left(manifest.requests, date, settings)
    )


def _discover(store: Store, config: Config, today: dt.date, night: StoredNight, count: int) -> Store:
    rows, p_value = night.stored.most_novel(count, {row.id for one in night.asked for row in one.body.rows})
    if not rows:
        return store
    delta = config.novel_mass.delta
    known = min(len(rows), false_discoveries_from_counts(night.scan.rank_counts, p_value, delta))
    why = (
        f"The {phrases.plural(len(rows), 'most novel-looking row')}, for the team to name new classes. "
        f"At most {known:,} of them ({phrases.at_most(known / len(rows))}) are of known classes, with "
        f"{phrases.limit(1 - delta)} confidence, if known rows look like the anchors."
    )
    if known == len(rows):
        why += " So the scores cannot promise that any is novel."
    return add_request(store, config, today, night, "discovery", rows, why)


def _follow_up(store: Store, config: Config, today: dt.date, audit: Request) -> Store:
    earlier = [r for r in store.manifest.requests_of(audit.night) if r.purpose == "follow-up"]
    if len(earlier) >= _MOST_FOLLOW_UPS or any(request.status != "answered" for request in earlier):
        return store
    night = StoredNight(store, config, audit.night)
    if night.audit is None or (sample := night.audit_sample()) is None:
        return store
    body = night.audit.body
    lines = (
        len(body.items)
        if audit.status == "answered"
        else ledger.reached(night.audit, store.answers(audit.night))
    )
    passed = {item.id for item in body.items[:lines]}
    gap = (sample.rows["label"] == cells.GAP) & np.array([row.id in passed for row in body.rows])
    # The gaps block the verdict if the best or the worst answers to them would settle it.
    for label, covered in ((sample.rows["predicted"], 1.0), (cells.NOVEL_LABEL, 0.0)):
        filled = sample.rows.assign(
            label=sample.rows["label"].mask(gap, label), covered=sample.rows["covered"].mask(gap, covered)
        )
        found = estimate_rules(
            night.pool, night.anchor_sample(), replace(sample, rows=filled), config.novel_mass.delta
        )
        if evidence.settled(found, config.policy):
            rows = [row for row, missing in zip(body.rows, gap, strict=True) if missing]
            why = f"{phrases.plural(len(rows), 'gap')} in the answers to {audit.id} block its verdict."
            return advise(add_request(store, config, today, night, "follow-up", rows, why), audit.night)
    return store
