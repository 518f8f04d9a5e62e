"""The sheet that an alarm opens. It takes one night's sample further, in steps, until that is settled."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import outlook
from cppol.evidence.quantities import against
from cppol.evidence.releases import Change
from cppol.evidence.windows import Recent
from cppol.records.base import RuleName
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.records.request_body import FirstDraw
from cppol.records.rules import RULES, limits
from cppol.requests import budget
from cppol.requests.draws import add_draws, first_rows, time_for, unlisted
from cppol.scan.stored_pool import StoredPool
from cppol.scan.whole import is_current
from cppol.store.store import Store
from cppol.verdict.alarms import risen
from cppol.verdict.sides import side

_FIRST_STEP = 0.75  # of the rows that settle a healthy night; a true alarm mostly needs fewer
_AFTER_THE_JUDGE = 0.5  # in its place, on a night whose suspects have risen: those are drawn first
_STEPS = 3  # each doubles the night's sample
_SMALLEST = 30
_REMEMBERED = 2 * _STEPS  # alarms


def open_alarm(store: Store, config: Config, date: dt.date, today: dt.date) -> tuple[Store, str]:
    """Open the sheet that an alarm calls for; or else say why it must wait."""
    manifest, record, settings = store.manifest, store.record(date), config.labeling
    rules = [name for name, rule in record.rules.items() if rule.alarm]
    if not rules or any(rule.verdict == "breach" and not rule.alarm for rule in record.rules.values()):
        return store, ""
    alarms = [request for request in manifest.requests if request.is_alarm][-_REMEMBERED:]
    earlier = [request for request in alarms if _counts(store, config, request, date, rules)]
    if any(request.status == "open" or request.night > date for request in earlier):
        return store, ""
    night, held = _night_to_take_further(store, config, record, rules, earlier)
    if night is None and not held:
        return store, ""

    recent = Recent(store, config, night or date)
    outlooks = {rule: recent.outlook(rule) for rule in rules}
    healthy = (outlook(rule, config, anchors=recent.tonight.anchors) for rule in rules)
    size = min(settings.max_per_request, max(found.settling_rows(config) for found in healthy))
    if len(recent.window_to(recent.tonight.date, "novel_mass")) > 1:
        screening = recent.tonight.scan.screening
        size = round((_AFTER_THE_JUDGE if screening and screening.risen else _FIRST_STEP) * size)
    size = max(size, 2 * len(recent.tonight.sample(anchors=False).rows["tick"]))
    if not (wanted := unlisted(store, first_rows(recent.tonight, size))):
        return store, ""
    remaining = budget.left(manifest.requests, today, settings)
    fewest = min(_SMALLEST, len(wanted), settings.max_per_request, settings.monthly_budget)
    if not settings.monthly_budget:
        held = budget.NO_BUDGET
    elif not held and remaining < fewest:
        store, held = budget.run_out(store, today, settings)
    if held:
        return store, f"No audit is open: {held}. About {phrases.plural(len(wanted), 'label')} may settle it."

    room, when = min(remaining, settings.max_per_request), recent.tonight.date
    why = f"{phrases.plural(len(wanted[:room]), 'label')} to settle {phrases.dates(when, when)} by itself."
    if len(wanted) > room:
        key = "monthly_budget" if room == remaining else "max_per_request"
        why += f" labeling.{key} is too small for the other {len(wanted) - room:,}."
    first = {when: FirstDraw(time=time_for(min(size, room), [recent.tonight], config))}
    return add_draws(store, config, today, recent, wanted[:room], why, first, outlooks, routine=False), ""


def _counts(store: Store, config: Config, request: Request, date: dt.date, rules: Sequence[RuleName]) -> bool:
    """False for a sheet about versions that are gone, or of a recent night whose rows have changed since."""
    with suppress(DamagedStoreError):
        change = Change(StoredPool.of(store, request.night).scan, StoredPool.of(store, date).scan, config)
        if request.night < date and all(map(change.supersedes, rules)):
            return False
        if request.night < config.policy.first_night(max(store.manifest.nights)):
            return True
        sheets = StoredNight.of(store, config, request.night).labels.sheets
        return any(sheet.request.id == request.id for sheet in sheets)
    return False


def _night_to_take_further(
    store: Store, config: Config, record: Record, rules: Sequence[RuleName], earlier: Sequence[Request]
) -> tuple[dt.date | None, str]:
    """The night, or else why there is none. The last alarm's night goes on while that can still settle it."""
    date, last = record.date, earlier[-1] if earlier else None
    if any(request.night == date and request.status in ("cancelled", "expired") for request in earlier):
        return None, "this night's sheet was called off"
    if last is None or last.status in ("cancelled", "expired"):
        return date, ""
    then = store.manifest.nights[last.night].brief
    figures = {rule: then.labeled.get(rule) for rule in rules}
    unsettled = {r: f for r, f in figures.items() if f and side(r, f, record.rules[r].limit) == "undecided"}
    if not unsettled:
        # More answers from a team that names no new class would refute the scores no better.
        blind = store.manifest.nights[date].team.only_chooses(config) and record.verdict == "breach"
        return date if (date - last.night).days >= (config.policy.window_days if blind else 1) else None, ""
    steps = sum(request.night == last.night for request in earlier)
    if (
        steps < _STEPS
        and last.night >= config.policy.first_end(date)
        and _can_settle(store, config, last.night)
    ):
        # Second opinions are free, and may be all that a night which looks healthy lacks.
        healthy = all(RULES[r].within(f.estimate, record.rules[r].limit) for r, f in unsettled.items())
        follow_ups = (r for r in store.manifest.requests_about(last.night) if r.purpose == "follow-up")
        waits = healthy and any(r.status == "open" and not r.overdue for r in follow_ups)
        return None if waits else last.night, ""
    due = last.night + dt.timedelta(max(1, config.policy.evidence_days))
    upper = then.labeled["novel_mass"].upper if "novel_mass" in then.labeled else 0
    if date < due and (date == last.night or not risen(record.novel_mass.label_free, [then], upper, config)):
        return None, f"the audit of {last.night} settled nothing, so the next waits until {due} or a rise"
    return date, ""


def _can_settle(store: Store, config: Config, date: dt.date) -> bool:
    """False if gaps alone are in the way: more rows would bring as many."""
    night = StoredNight.of(store, config, date)
    rows, values = night.sample().rows, against("novel_mass").values(night.sample())
    gaps = rows["mass"][np.isnan(values) & (rows["opinions"] > 0)].sum() / max(rows["mass"].sum(), 1)
    strictest = min(RULES[name].bad(limit) for name, limit in limits(config.policy).items())
    hopeless = gaps > strictest >= rows["mass"][values == 1].sum() / max(rows["mass"].sum(), 1)
    return night.can_go_further and is_current(store, config, date) and not hopeless
