"""Cuts a monitor's history into periods, and measures each."""

import datetime as dt
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence.metrics import metric_sample, of_metric, scanned_metrics, unscaled
from cppol.evidence.night import StoredNight
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import against
from cppol.evidence.spans import together
from cppol.evidence.windows import believed
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate, Span
from cppol.records.history import Brief
from cppol.records.rules import RULES, measured_rules
from cppol.store.store import Store
from cppol.summary.breakdowns import by_class, by_segment, confusions, sampled_rows, weak_classes
from cppol.summary.figures import Period, PeriodEstimate, PeriodList
from cppol.summary.labelers import by_labeler

Unit = Literal["week", "month"]
MIN_RECALL = 0.8


def summarise(
    store: Store,
    config: Config,
    unit: Unit,
    first: dt.date = dt.date.min,
    last: dt.date = dt.date.max,
    min_recall: float = MIN_RECALL,
    *,
    breakdowns: bool = True,
) -> PeriodList:
    """A period ends with its week or month, or where the model changes. Weeks start on Monday."""

    def key(brief: Brief) -> tuple[dt.date, str]:
        days = brief.date.weekday() if unit == "week" else brief.date.day - 1
        return brief.date - dt.timedelta(days), brief.model.key

    runs = groupby(store.manifest.briefs(first, last), key)
    return PeriodList(
        periods=tuple(period_of(store, config, list(briefs), min_recall, breakdowns) for _, briefs in runs)
    )


def period_of(
    store: Store,
    config: Config,
    briefs: Sequence[Brief],
    min_recall: float = MIN_RECALL,
    breakdowns: bool = False,
) -> Period:
    """The nights are of one model, the oldest first. Without `breakdowns` it only names the weak classes."""
    first, last, notes, nights, spent = briefs[0].date, briefs[-1].date, [], [], 0
    for date in (brief.date for brief in briefs):
        try:
            night = StoredNight.of(store, config, date)
            spent += _returned(night)
            night.check_readable()
        except DamagedStoreError as error:
            notes.append(f"{date} is left out: {error}")
            continue
        if date in store.manifest.failures:
            notes.append(f"{date} is left out: its last run failed.")
        else:
            nights.append(night)

    with_anchors, of_sets = (together(store, config, nights, anchors) for anchors in (True, False))
    samples = {
        rule: of_sets if kind.uses_sets else with_anchors
        for rule, kind in measured_rules(config.policy).items()
    }
    errors = store.manifest.nights[last].team.allowed_for(config)
    figures = {rule: _of_rule(sample, rule, (first, last), errors) for rule, sample in samples.items()}
    metrics = {name: _of_metric(nights, name, (first, last), config) for name in config.estimates.metrics}
    novel_mass, accuracy, coverage = (figures.pop(rule) for rule in ("novel_mass", "accuracy", "coverage"))
    classes, segments, mistakes, weak = [], [], None, None
    if accuracy and with_anchors:
        names = nights[0].scan.classes
        weak, mistakes = (
            weak_classes(with_anchors, names, min_recall),
            confusions(sampled_rows(with_anchors), names),
        )
        if breakdowns:
            classes, segments = by_class(with_anchors, names, min_recall), by_segment(samples, names)
    if not accuracy:
        notes.append("No row of these nights has a label with a known chance.")
    elif not coverage:
        notes.append("Coverage needs rows that cppol asked for, because anchors set their own night's sets.")
    notes += [f"No random anchor gives the metric {name!r}." for name, found in metrics.items() if not found]
    if accuracy and (errors.labeling.miss_rate or errors.labeling.false_novel_rate):
        notes.append("Only the whole period's figures allow for the errors of the team.")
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
        weak_classes=weak or (),
        classes=tuple(classes),
        segments=tuple(segments),
        confusions=mistakes or (),
        labelers=tuple(by_labeler(store, config, nights)),
        notes=tuple(notes),
    )


def _returned(night: StoredNight) -> int:
    """A row that was asked for again counts once, as in the budget."""
    sheets = night.labels.every_sheet
    return len(
        {row for one in sheets for row, item in one.lines(night.date).items() if item.item in one.answers}
    )


def _of_rule(
    sample: PeriodSample | None, rule: RuleName, span: tuple[dt.date, dt.date], config: Config
) -> PeriodEstimate | None:
    """It allows for the team's errors, as the config has them."""
    kind = RULES[rule]
    if sample is None or (found := sample.estimate(against(rule), sample.about, kind.bad)) is None:
        return None
    assert found.labels_only is not None
    lower, upper = kind.allowing_for_errors(found.lower, found.upper, config.labeling)
    alone = kind.allowing_for_errors(found.labels_only.lower, found.labels_only.upper, config.labeling)
    return _figure(
        found.but(lower=lower, upper=upper, labels_only=Span(lower=alone[0], upper=alone[1])), sample, span
    )


def _of_metric(
    nights: Sequence[StoredNight], name: str, span: tuple[dt.date, dt.date], config: Config
) -> PeriodEstimate | None:
    metric = config.estimates.metrics[name]
    carrying = [night for night in believed(nights, config) if name in scanned_metrics(night, config)]
    if not carrying:
        return None
    samples = [metric_sample(night, name) for night in carrying]
    sample = PeriodSample(samples, config.novel_mass.delta, [one.first_time for one in samples])
    found = sample.estimate(of_metric(metric), sample.about, partial(unscaled, metric))
    return _figure(found, sample, span) if found else None


def _figure(found: Estimate, sample: PeriodSample, span: tuple[dt.date, dt.date]) -> PeriodEstimate:
    alone, width = found.labels_only or found, found.upper - found.lower
    more = ((alone.upper - alone.lower) / width) ** 2 - 1 if width else 0
    dates = {span[0] + dt.timedelta(days) for days in range((span[1] - span[0]).days + 1)}
    return PeriodEstimate(
        **dict(found),
        rows=sum(one.pool for one in sample.samples),
        left_out=tuple(sorted(dates - {one.date for one in sample.samples})),
        labels_saved=max(0, round(found.labels * more)),
    )
