"""Asks again for rows whose answer is missing, or could sway a verdict if it is wrong. They are free."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cppol import phrases
from cppol.answers.labels import reached
from cppol.config import Config
from cppol.estimates.intervals import estimate_rules
from cppol.estimates.stored_night import StoredNight
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.records.request_body import RowKey
from cppol.records.rules import RULES
from cppol.requests.sheet_rows import Wanted, add_request
from cppol.store.store import Store
from cppol.verdict.sides import settled
from cppol.windows.nights import recent_nights
from cppol.windows.opinions import marks_of

_MOST_FOLLOW_UPS = 2  # of one audit
_MOST_SKIPS, _MOST_OPINIONS = 3, 3  # of one row of the sample
_CLEAR_BREACH = 0.02  # so far beyond the limit, a few wrong answers change nothing


def follow_up_sample(store: Store, config: Config, today: dt.date) -> Store:
    """On a sheet of its own, which another labeler can take. A team with set days gets them on its sheet."""
    record, settings = store.record(), config.labeling
    own = [r for r in store.manifest.requests_of(record.date) if r.sample and r.purpose == "follow-up"]
    proved = record.verdict == "ok" and record.window and record.window.last == record.date
    asking = settings.daily and settings.monthly_budget and any(r.sample for r in store.manifest.requests)
    if proved or not asking or any(request.status not in ("answered", "settled") for request in own):
        return store
    tonight = StoredNight.of(store, config, record.date)
    rows = sample_rows_to_ask_again(store, config, recent_nights(store, config, tonight), record)
    if not (rows := rows[: settings.max_per_request]):
        return store
    why = f"{phrases.plural(len(rows), 'row')} of the sample had no usable answer, or need a second."
    return add_request(store, config, today, tonight, "follow-up", rows, why, sample=True)


def sample_rows_to_ask_again(
    store: Store, config: Config, nights: Sequence[StoredNight], record: Record
) -> list[Wanted]:
    """Gaps, and first answers against a rule. Two opinions that differ are a gap, which a third settles."""
    status = {request.id: request.status for request in store.manifest.requests}
    doubted = [
        name for name in record.rules if config.labeling.second_opinions and not _clear_breach(name, record)
    ]
    overdue, found = {request.id for request in store.manifest.requests if request.overdue}, []
    for night in nights:
        # The last days of a window that has ended are not worth the team's time.
        if (record.date - night.date).days > config.policy.window_days or not night.scan.lowest_rows:
            continue
        asks: dict[RowKey, int] = {}
        for one in night.asked:
            for row, item in one.lines(night.date).items():
                waiting = status[one.request.id] == "open" and (
                    item.item not in one.answers or one.request.id not in overdue
                )
                if waiting or (one.request.sample and status[one.request.id] not in ("cancelled", "expired")):
                    asks[row] = asks.get(row, 0) + (_MOST_SKIPS + _MOST_OPINIONS if waiting else 1)
        second: set[int] = set()
        for marks in (marks_of(store, night, name) for name in doubted):
            second.update(night.answered_lowest.index[(marks.marks == 1) & marks.unconfirmed])
        for place, row in enumerate(night.lowest_keys if asks else ()):
            if row in asks:
                real = sum(opinion.label != GAP for opinion in night.opinions.get(row, ()))
                gap = row not in night.labels or night.labels[row].label == GAP
                if (gap or place in second) and real < _MOST_OPINIONS and asks[row] - real < _MOST_SKIPS:
                    found.append(Wanted(night, night.stored.lowest_rows([place])[0], again=True))
    return found


def _clear_breach(name: str, record: Record) -> bool:
    rule, bad = record.rules[name], RULES[name].bad
    if rule.verdict != "breach":
        return False
    return (
        not rule.window
        or min(bad(rule.window.lower), bad(rule.window.upper)) > bad(rule.limit) + _CLEAR_BREACH
    )


def follow_up_audit(store: Store, config: Config, today: dt.date, audit: Request) -> Store:
    """An audit that settled nothing asks again for gaps and novel answers, if they could settle it."""
    earlier = [
        r for r in store.manifest.requests_of(audit.night) if r.purpose == "follow-up" and not r.sample
    ]
    if len(earlier) >= _MOST_FOLLOW_UPS or any(request.status != "answered" for request in earlier):
        return store
    night = StoredNight.of(store, config, audit.night)
    if night.audit is None or night.audit.request.id != audit.id or (sample := night.audit_sample()) is None:
        return store
    body, labels = night.audit.body, sample.rows["label"]
    passed = {item.id for item in body.items[: None if audit.status == "answered" else reached(night.audit)]}
    gap = (labels == GAP) & np.array([row.id in passed for row in body.rows])
    once = np.array([len(night.opinions.get(row.key, ())) == 1 for row in body.rows])
    # A novel answer on a row that scores like a known one weighs the most, and is the likeliest slip.
    assert body.plan is not None
    heavy = np.array(body.plan.weights)[sample.rows["risk_bin"]] >= 1
    second = (labels == NOVEL_LABEL) & once & heavy & config.labeling.second_opinions
    trials = (
        (gap, sample.rows["predicted"], 1.0),
        (gap, NOVEL_LABEL, 0.0),
        (gap | second, sample.rows["predicted"], 1.0),
    )
    for again, label, covered in trials:
        filled = sample.rows.assign(
            label=labels.mask(again, label), covered=sample.rows["covered"].mask(again, covered)
        )
        if again.any() and settled(
            estimate_rules(
                night.pool, night.anchor_sample, replace(sample, rows=filled), config.novel_mass.delta
            ),
            config.policy,
        ):
            rows = [
                Wanted(night, row, again=True) for row, chosen in zip(body.rows, again, strict=True) if chosen
            ]
            why = f"{phrases.plural(len(rows), 'answer')} to {audit.id} must be mended or confirmed."
            return add_request(store, config, today, night, "follow-up", rows, why)
    return store
