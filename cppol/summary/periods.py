"""Cuts a monitor's history into periods, and measures each."""

import datetime as dt
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

from cppol import phrases
from cppol.config import Config, Labeling
from cppol.errors import DamagedStoreError
from cppol.estimates.stored_night import StoredNight
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate, Span
from cppol.records.history import Brief
from cppol.records.rules import RULES
from cppol.store.store import Store
from cppol.summary.breakdowns import by_class, by_segment, confusions
from cppol.summary.choice import Labels
from cppol.summary.figures import Figure, Period, Summary
from cppol.summary.quantities import Quantity
from cppol.summary.sample import Sample

Unit = Literal["week", "month"]
MIN_RECALL = 0.8


def summarise(
    store: Store,
    config: Config,
    unit: Unit,
    first: dt.date = dt.date.min,
    last: dt.date = dt.date.max,
    min_recall: float = MIN_RECALL,
) -> Summary:
    """A period ends with its week or month, or where the model changes. Weeks start on Monday."""

    def key(brief: Brief) -> tuple[dt.date, str]:
        days = brief.date.weekday() if unit == "week" else brief.date.day - 1
        return brief.date - dt.timedelta(days), brief.model.key

    runs = groupby(store.manifest.briefs(first, last), key)
    return Summary(periods=tuple(period_of(store, config, list(briefs), min_recall) for _, briefs in runs))


def period_of(
    store: Store, config: Config, briefs: Sequence[Brief], min_recall: float = MIN_RECALL
) -> Period:
    """The nights are of one model, the oldest first."""
    first, last, notes, nights, spent = briefs[0].date, briefs[-1].date, [], [], 0
    for date in (brief.date for brief in briefs):
        try:
            night = StoredNight.of(store, config, date)
            spent += _returned(night)
            _ = night.lowest_keys, night.pool, night.anchors, night.audit_sample()
        except DamagedStoreError as error:
            notes.append(f"{date} is left out: {error}")
            continue
        if date in store.manifest.failures:
            notes.append(f"{date} is left out: its last run failed.")
        else:
            nights.append(night)

    def figure(
        sample: Sample | None, quantity: Quantity, scale: RuleName | tuple[float, float]
    ) -> Figure | None:
        found = sample.mean(quantity, "") if sample else None
        return (
            _figure(found, sample, nights, (first, last), scale, config.labeling)
            if found and sample
            else None
        )

    labels = Labels(store, config, nights)
    rules = labels.rules if nights else {}
    figures = {rule: figure(*measured, rule) for rule, measured in rules.items()}
    metrics = {
        name: figure(*labels.metric(name, m), m.bounds) for name, m in config.estimates.metrics.items()
    }
    novel_mass, accuracy, coverage = (
        figures.pop(rule, None) for rule in ("novel_mass", "accuracy", "coverage")
    )
    classes, segments, mistakes = [], [], None
    if accuracy and (sample := rules["accuracy"][0]):
        names = nights[0].scan.classes
        classes, mistakes = (
            by_class(sample, names, rules["accuracy"][1], min_recall),
            confusions(sample.labeled, names),
        )
        if labels.outdated_segments:
            notes.append("There are no figures by segment: the segments changed after an audit was drawn.")
        else:
            segments = by_segment(sample, rules, names, labels.cells["segment"].nunique())
    if not accuracy:
        notes.append("No row of these nights has a label with a known chance.")
    elif not coverage:
        notes.append("Coverage needs rows that cppol asked for, because anchors set their own night's sets.")
    notes += [f"No random anchor gives the metric {name!r}." for name, found in metrics.items() if not found]
    if accuracy and (config.labeling.miss_rate or config.labeling.false_novel_rate):
        notes.append("Only the whole period's figures allow for the declared errors of the team.")
    price = config.labeling.price
    return Period(
        first=first,
        last=last,
        model=briefs[0].model,
        nights=len(briefs),
        rows=sum(brief.pool for brief in briefs),
        labels=spent,
        cost=None if price is None else round(spent * price, 6),
        labels_saved=accuracy.labels_saved if accuracy else 0,
        novel_mass=novel_mass,
        accuracy=accuracy,
        coverage=coverage,
        metrics={name: found for name, found in (metrics | figures).items() if found},
        min_recall=min_recall,
        weak_classes=tuple(one.name for one in classes if one.weak),
        classes=tuple(classes),
        segments=tuple(segments),
        confusions=mistakes or (),
        notes=tuple(notes),
    )


def _returned(night: StoredNight) -> int:
    """A row that was asked for again counts once, as in the budget."""
    lines = ((one, row, item) for one in night.every_request for row, item in one.lines(night.date).items())
    return len({row for one, row, item in lines if item.item in one.answers})


def _figure(
    found: Estimate,
    sample: Sample,
    nights: Sequence[StoredNight],
    span: tuple[dt.date, dt.date],
    scale: RuleName | tuple[float, float],
    labeling: Labeling,
) -> Figure:
    """Adds the rejected rows at their worst. Then allows for a rule's declared errors, or scales a metric."""
    rows = int(sample.cells["rows"].sum())
    rejected = sum(night.scan.rejected_from_pool for night in nights if night.date in sample.dates)

    def final(ends: Estimate | Span) -> Span:
        lower, upper = (
            ends.lower * rows / (rows + rejected),
            (ends.upper * rows + rejected) / (rows + rejected),
        )
        if isinstance(scale, tuple):
            return Span(lower=scaled(lower), upper=scaled(upper))
        kind = RULES[scale]
        least, most = sorted((kind.bad(lower), kind.bad(upper)))
        lower, upper = sorted(kind.bad(end) for end in kind.allowing_for_errors(least, most, labeling))
        return Span(lower=lower, upper=upper)

    def scaled(share: float) -> float:
        return scale[0] + (scale[1] - scale[0]) * share if isinstance(scale, tuple) else share

    ends, alone = final(found), found.labels_only or found
    more = (
        ((alone.upper - alone.lower) / (found.upper - found.lower)) ** 2 - 1
        if found.upper > found.lower
        else 0
    )
    dates = (span[0] + dt.timedelta(days) for days in range((span[1] - span[0]).days + 1))
    left_out = tuple(date for date in dates if date not in sample.dates)
    about = f"the pools of {phrases.dates(sample.dates[0], sample.dates[-1])}"
    if (count := len(sample.dates)) <= (sample.dates[-1] - sample.dates[0]).days:
        about = f"the pools of {count} nights within {phrases.dates(sample.dates[0], sample.dates[-1])}"
    changes = {
        "estimate": min(max(scaled(found.estimate), ends.lower), ends.upper),
        "labels_only": final(alone),
        "about": about,
    }
    return Figure(
        **(dict(found) | dict(ends) | changes),
        rows=rows,
        left_out=left_out,
        labels_saved=max(0, round(found.labels * more)),
    )
