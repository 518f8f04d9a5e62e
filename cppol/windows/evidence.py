"""All that recent labels say about a rule: what each window proves, and each night's count."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cppol.config import Config, Labeling
from cppol.estimates.stored_night import StoredNight
from cppol.quality.trust import PREDICTION_CHECK
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate
from cppol.records.history import Brief, Figure
from cppol.records.night import Measures, Window
from cppol.records.rules import RULES, limits
from cppol.store.store import Store
from cppol.windows.nights import anchors_are_predictions, order_of, recent_nights, window_to
from cppol.windows.opinions import believed, marks_of
from cppol.windows.order import Proof, prove, stages

_PREDICTIONS = (
    "The recent anchors' labels always equal the model's prediction, so they do not count. If they are true "
    f'labels, add "{PREDICTION_CHECK}" to data.vouch.'
)


@dataclass(frozen=True)
class Count:
    """One night's labels. It guides alarms and sizes, and proves nothing."""

    night: dt.date
    bad: float  # rows that count against the rule; a part of a row, for an answer that may be overturned
    labels: int


@dataclass(frozen=True)
class RuleEvidence:
    windows: Sequence[Window] = ()  # newest first; of those that end on one night, the shortest first
    counts: Sequence[Count] = ()  # oldest first
    note: str = ""


def gather(
    store: Store, config: Config, tonight: StoredNight, measures: Measures
) -> dict[RuleName, RuleEvidence]:
    """The evidence for each rule that has a limit."""
    nights = recent_nights(store, config, tonight)
    briefs = {night.date: store.manifest.nights[night.date].brief for night in nights[:-1]}
    note = _PREDICTIONS if anchors_are_predictions(store, nights, config) else ""
    found = {}
    for rule in limits(config.policy):
        own: dict[dt.date, Figure | Estimate | None] = {
            date: brief.labeled.get(rule)
            for date, brief in briefs.items()
            if _same_sets(rule, brief, measures)
        }
        own[tonight.date] = measures.labeled().get(rule)
        if note:  # each night's own interval rests on them too
            own |= {night.date: None for night in nights if night.random_anchors and night.anchor_sample}
        windows, usable = [], [night for night in nights if night.date in own]
        for night in reversed(
            [night for night in usable if night.date >= config.policy.first_end(tonight.date)]
        ):
            if figure := own[night.date]:
                windows.append(_of_one_night(night, figure, rule, config.labeling))
            if pooled := _pooled(store, window_to(night.date, nights, rule, config), nights, rule, config):
                windows.append(pooled)
        found[rule] = RuleEvidence(windows, counts(store, usable, own, rule, anchors=not note), note)
    return found


def counts(
    store: Store,
    nights: Sequence[StoredNight],
    own: Mapping[dt.date, Figure | Estimate | None],
    rule: RuleName,
    anchors: bool = True,
) -> list[Count]:
    """Each night's count: from its audit if it has one, or else from its sampled rows and its anchors."""
    kind, found = RULES[rule], []
    every = [marks_of(store, night, rule) for night in nights]
    for night, marks_given, believed_marks in zip(nights, every, believed(every), strict=True):
        sampled = believed_marks[marks_given.sampled]
        figure = own.get(night.date)
        if figure and (not night.scan.lowest_rows or (night.audit_answered)):
            found.append(Count(night.date, kind.bad(figure.estimate) * figure.labels, figure.labels))
            continue
        marks = np.append(sampled, kind.bad(kind.outcomes(night.usable_anchors)) if anchors else [])
        if labels := int(np.isfinite(marks).sum()):
            found.append(Count(night.date, float(np.nansum(marks)), labels))
    return found


def _same_sets(rule: RuleName, brief: Brief, tonight: Measures) -> bool:
    return not RULES[rule].uses_sets or brief.sets == tonight.conformal.recipe()


def _of_one_night(
    night: StoredNight, figure: Figure | Estimate, rule: RuleName, labeling: Labeling
) -> Window:
    bad = RULES[rule].bad
    lower, upper = sorted((bad(figure.lower), bad(figure.upper)))
    window = _window([night], Proof(lower, upper, bad(figure.estimate), figure.labels), rule, labeling)
    if labeling.miss_rate or labeling.false_novel_rate:
        return window
    return window.but(lower=figure.lower, upper=figure.upper, estimate=figure.estimate)  # to the last digit


def _pooled(
    store: Store, window: Sequence[StoredNight], recent: Sequence[StoredNight], rule: RuleName, config: Config
) -> Window | None:
    def pooled() -> Window | None:
        order, delta = order_of(store, window, recent, rule, config), config.novel_mass.delta
        if not np.isfinite(order.marks).any():
            return None
        proof = prove(order, stages(order, config, delta), delta)
        return _window(window, proof, rule, config.labeling) if proof else None

    key = ("window", rule, anchors_are_predictions(store, recent, config), *window)
    return store.remembered(key, pooled) if len(window) > 1 else None


def _window(nights: Sequence[StoredNight], proof: Proof, rule: RuleName, labeling: Labeling) -> Window:
    """The proof as a window, widened by the labelers' declared rates of missed and false marks."""
    bad, (lower, upper) = RULES[rule].bad, RULES[rule].allowing_for_errors(proof.lower, proof.upper, labeling)
    first, last = nights[0].date, nights[-1].date
    return Window(
        first=first,
        last=last,
        rows=sum(night.scan.rows.pool for night in nights),
        labels=proof.labels,
        estimate=bad(min(max(proof.estimate, lower), upper)),
        lower=min(bad(lower), bad(upper)),
        upper=max(bad(lower), bad(upper)),
        left_out=(last - first).days + 1 - len(nights),
    )
