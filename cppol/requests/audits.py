"""The audit that an alarm opens: one night's rows, drawn by their risk."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight, in_one_bin
from cppol.records import cells
from cppol.records.base import UNMEASURED, seed
from cppol.records.ledger import Request
from cppol.records.manifest import Manifest
from cppol.records.night import Record
from cppol.records.rules import RULES
from cppol.requests import budget
from cppol.requests.audit_plan import Question, Sizing, pick_weights, plan_audit, size_audit
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.store.store import Store
from cppol.verdict.alarms import risen

_PAST_AUDITS = 4
_SMALLEST = 30


def open_audit(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open the audit that an alarm calls for; or else say why it must wait, and what would settle it."""
    manifest, record, settings = store.manifest, store.record(date), config.labeling
    proved = any(rule.verdict == "breach" and not rule.alarm for rule in record.rules.values())
    if proved or not any(rule.alarm for rule in record.rules.values()):
        return store, ""
    night = StoredNight.of(store, config, date)
    outdated = {one.request.id for one in night.every_request} - {one.request.id for one in night.asked}
    theirs = [
        r for r in manifest.requests if not r.sample and r.purpose not in UNMEASURED and r.id not in outdated
    ]
    # A night that is a window by itself has spent its δ on the standing sample, which can grow instead.
    if len(night.own_sizes) > 1 or any(r.status == "open" or r.night > date for r in theirs):
        return store, ""

    remaining = budget.left(manifest.requests, today, settings)
    cap, held = min(settings.max_per_request, remaining), _why_wait(record, theirs, manifest, config)
    if not held and remaining < min(_SMALLEST, settings.max_per_request, settings.monthly_budget):
        store, held = budget.run_out(store, today, settings)
    uniform, share = settings.sampling == "uniform", 0.5 if night.own_sizes else 1.0
    table, past = night.pool.cells, _past_labels(store, config, night)
    if uniform:
        table, past = in_one_bin(table), past.assign(risk_bin=0)
    sizing = size_audit(
        table,
        past,
        _questions(record, manifest, config),
        cap=settings.max_per_request if held else cap,
        chance=settings.settle_chance,
        delta=night.delta_of_each_sample * share,
        skip_rate=budget.skip_rate(manifest.requests),
    )
    if held:
        return store, f"No audit is open: {held}. {_would_settle(sizing)}"
    plan = plan_audit(table, past, sizing.rows, seed(config.name, date, "audit")).but(share=share)
    rows = [Wanted(night, row) for row in night.stored.picked(plan.picks, uniform)]
    return add_request(
        store, config, today, night, "audit", rows, _why(len(rows), sizing, cap, config), plan=plan
    ), ""


def _why_wait(record: Record, requests: Sequence[Request], manifest: Manifest, config: Config) -> str:
    audits = [request for request in requests if request.purpose == "audit"]
    if not config.labeling.monthly_budget:
        return "labeling.monthly_budget is 0, so cppol never asks"
    if any(audit.night == record.date for audit in audits):
        return "this night has had its one audit"
    last = next(
        (a for a in reversed(audits) if a.model == record.model.key and a.status != "cancelled"), None
    )
    if last and last.status == "answered":
        then, due = manifest.nights[last.night].brief, last.night + dt.timedelta(config.policy.evidence_days)
        upper = then.labeled["novel_mass"].upper if "novel_mass" in then.labeled else 0
        if record.date < due and not risen(record.novel_mass.label_free, [then], upper, config):
            return f"the audit of {last.night} settled nothing, so the next waits until {due} or a rise"
    return ""


def _questions(record: Record, manifest: Manifest, config: Config) -> list[Question]:
    """What the audit must settle, each with the labels that best hint at its answer."""
    bounds, found = record.novel_mass.label_free, []
    recent = [*manifest.briefs(config.policy.first_end(record.date), record.date)]
    for name, rule in record.rules.items():
        if rule.alarm and (record.verdict != "breach" or rule.verdict == "breach"):
            # An alarm says that labels within the limit are out of date.
            figures = (brief.labeled.get(name) for brief in recent if brief.model.key == record.model.key)
            hints = [f for f in figures if f and not RULES[name].within(f.estimate, rule.limit)]
            at_least = min(bounds.exact, bounds.mix_robust) if name == "novel_mass" else 0.0
            found.append(
                Question(name, rule.limit, max(hints, key=lambda f: f.labels, default=None), at_least)
            )
    return found


def _past_labels(store: Store, config: Config, night: StoredNight) -> pd.DataFrame:
    """Labels that exist before this audit's, from which to learn which rows are risky."""
    anchors = (
        night.anchors
    )  # the standing sample's rows among them are a fair sample, whatever the user's are
    frames = [
        anchors[anchors.get("sampled", pd.Series(False, anchors.index)) | night.random_anchors].assign(
            weight=1.0
        )
    ]
    audits = [
        request
        for request in store.manifest.requests
        if request.purpose == "audit"
        and not request.sample
        and request.answered
        and request.model == night.scan.model.key
    ]
    for request in audits[-_PAST_AUDITS:]:
        with suppress(DamagedStoreError):  # they only guide the draw
            then = StoredNight.of(store, config, request.night)
            if then.audit and (sample := then.audit_sample()):
                risk_bins = [row.risk_bin for row in then.audit.body.rows]
                weights = pick_weights(sample.plan, sample.cells)
                frames.append(sample.rows.assign(weight=weights, risk_bin=risk_bins))
    past = pd.concat(
        [frame[[*cells.TRAITS, "label", "covered", "weight"]] for frame in frames], ignore_index=True
    )
    return past[past["label"] != cells.GAP]


def _why(rows: int, sizing: Sizing, cap: int, config: Config) -> str:
    why = f"{phrases.plural(rows, 'label')}, {_odds(sizing.chance)} to settle this."
    settings = config.labeling
    if sizing.chance < settings.settle_chance:
        key = "max_per_request" if cap == settings.max_per_request else "monthly_budget"
        why += f" labeling.{key} is too small for more. {_would_settle(sizing)}"
    return why


def _odds(chance: float) -> str:
    rounded = min(95, 5 * round(20 * chance))
    if chance > 0.975 or not rounded:
        return f"{'better than a 95%' if rounded else 'less than a 5%'} chance"
    return f"about {'an' if rounded in (80, 85) else 'a'} {rounded}% chance"


def _would_settle(sizing: Sizing) -> str:
    if sizing.needed is None:
        return "The truth may be too near the limit for any practical number of labels to settle it."
    return f"About {phrases.plural(sizing.needed, 'label')} would likely settle it."
