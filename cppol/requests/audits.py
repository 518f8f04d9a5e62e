"""Size and draw a night's audit."""

import datetime as dt
from contextlib import suppress

import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight, in_one_bin
from cppol.records import cells
from cppol.records.base import seed
from cppol.records.history import Brief
from cppol.records.night import Record
from cppol.requests import budget
from cppol.requests.audit_plan import Question, Sizing, pick_weights, plan_audit, size_audit
from cppol.requests.budget import Need
from cppol.requests.sheet_rows import add_request
from cppol.store.store import Store
from cppol.verdict import evidence

_PAST_AUDITS = 4
_WORTH_PACING = 0.5  # below this chance, a routine audit waits for the month's allowance to grow


def open_audit(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open the audit that a night needs; or else say why it must wait, and what would settle it."""
    manifest, record = store.manifest, store.record(date)
    earlier = manifest.briefs(last=date - dt.timedelta(1))
    need = budget.audit_need(record, earlier, manifest.requests, config)
    if need is None:
        return store, ""
    night, uniform = StoredNight(store, config, date), config.labeling.sampling == "uniform"
    table, past = night.pool.cells, _past_labels(store, config, night)
    if uniform:
        table, past = in_one_bin(table), past.assign(risk_bin=0)
    chance = max(config.labeling.settle_chance, budget.RENEWAL_CHANCE if need.renewal else 0)
    sizing = size_audit(
        table,
        past,
        _questions(record, earlier, config),
        cap=max(1, need.cap),
        chance=chance,
        delta=night.delta_of_each_sample,
        skip_rate=budget.skip_rate(manifest.requests),
    )
    held = need.held
    if not held and need.paced and (not need.cap or sizing.chance < _WORTH_PACING):
        held = "the rest of the month's budget is kept for a rise"
    if held:
        key = f"budget:{date:%Y-%m}:{config.labeling.monthly_budget}"
        if need.budget_spent and key not in manifest.announced:
            store = store.but(announced=(*manifest.announced, key))
        return store, f"No audit is open: {held}. {_would_settle(sizing)}"
    plan = plan_audit(table, past, sizing.rows, seed(config.name, date, "audit"))
    rows = night.stored.picked(plan.picks, uniform)
    return add_request(
        store, config, today, night, "audit", rows, _why(len(rows), sizing, need, config), plan
    ), ""


def _questions(record: Record, earlier: list[Brief], config: Config) -> list[Question]:
    """What the audit must settle, each with the labels that best hint at its answer."""
    bounds = record.novel_mass.label_free
    recent = [
        brief
        for brief in earlier
        if brief.model.key == record.model.key
        and (record.date - brief.date).days <= 4 * max(1, config.policy.evidence_days)
        and not evidence.risen(bounds, brief, config)
    ]
    hints = [brief for brief in (*recent, Brief.of(record)) if brief.labeled]
    return [
        Question(
            rule=name,
            limit=rule.limit,
            evidence=hints[-1].labeled.get(name) if hints else None,
            at_least=min(bounds.exact, bounds.mix_robust) if name == "novel_mass" else 0.0,
        )
        for name, rule in record.rules.items()
        if rule.basis != "labels" and (record.verdict != "breach" or rule.verdict == "breach")
    ]


def _past_labels(store: Store, config: Config, night: StoredNight) -> pd.DataFrame:
    """Labels that exist before this audit's, from which to learn which rows are risky."""
    frames = [night.anchors.assign(weight=1.0)[: None if night.random_anchors else 0]]
    audits = [
        request
        for request in store.manifest.requests
        if request.purpose == "audit" and request.answered and request.model == night.scan.model.key
    ]
    for request in audits[-_PAST_AUDITS:]:
        with suppress(DamagedStoreError):  # they only guide the draw
            then = StoredNight(store, config, request.night)
            if then.audit and (sample := then.audit_sample()):
                risk_bins = [row.risk_bin for row in then.audit.body.rows]
                weights = pick_weights(sample.plan, sample.cells)
                frames.append(sample.rows.assign(weight=weights, risk_bin=risk_bins))
    past = pd.concat(
        [frame[[*cells.TRAITS, "label", "covered", "weight"]] for frame in frames], ignore_index=True
    )
    return past[past["label"] != cells.GAP]


def _why(rows: int, sizing: Sizing, need: Need, config: Config) -> str:
    goal = "renew the ok before its labels expire" if need.renewal else "settle this"
    why = f"{phrases.plural(rows, 'label')}, {_odds(sizing.chance)} to {goal}."
    settings = config.labeling
    if sizing.chance < settings.settle_chance:
        key = "max_per_request" if need.cap == settings.max_per_request else "monthly_budget"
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
