"""Cuts a monitor's history into periods, and measures each."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Literal, get_args

from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError
from cppol.evidence.metrics import metric_sample, of_metric, scanned_metrics, unscaled
from cppol.evidence.night import StoredNight
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import against
from cppol.evidence.spans import in_one_list, together
from cppol.evidence.windows import believed
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate, Span
from cppol.records.history import Brief
from cppol.records.ledger import Request, cost
from cppol.records.night import Model, ModelLine
from cppol.records.rules import RULES, measured_rules
from cppol.store.store import Store
from cppol.summary.breakdowns import by_class, by_segment, class_recalls, confusions, sampled_rows
from cppol.summary.figures import ModelFigures, Period, PeriodEstimate, PeriodList, Table
from cppol.summary.labelers import by_labeler

Unit = Literal["week", "month"]
Lines = Mapping[dt.date, ModelLine]  # one version's nights
MIN_RECALL = 0.8
_MAIN_RULES = ("novel_mass", "accuracy", "coverage")


def summarise(
    store: Store,
    config: Config,
    unit: Unit,
    first: dt.date = dt.date.min,
    last: dt.date = dt.date.max,
    min_recall: float = MIN_RECALL,
    *,
    tables: Collection[Table] = get_args(Table),
) -> PeriodList:
    """Weeks start on Monday. What only the other `tables` print is left empty, since it takes time.

    With none, a period has only its rules' intervals, its cost, its mistakes and the classes that are weak.
    """
    if not 0 < min_recall < 1:
        raise InputError(f"--min-recall must lie between 0 and 1, as 0.8 does; got {min_recall:g}.")
    if first > last:
        raise InputError(f"--from {first} is after --to {last}.")

    def start(date: dt.date) -> dt.date:
        return date - dt.timedelta(date.weekday() if unit == "week" else date.day - 1)

    requests, periods = [r for r in store.manifest.requests if first <= r.opened <= last], []
    for date, briefs in groupby(store.manifest.briefs(first, last), lambda brief: start(brief.date)):
        own = [request for request in requests if start(request.opened) == date]
        periods.append(_period(store, config, list(briefs), own, min_recall, tables))
    return PeriodList(periods=tuple(periods))


def readable_nights(
    store: Store, config: Config, briefs: Sequence[Brief], notes: list[str]
) -> list[StoredNight]:
    """The others get a note."""
    nights = []
    for date in (brief.date for brief in briefs):
        try:
            (night := StoredNight.of(store, config, date)).check_readable()
        except DamagedStoreError as error:
            notes.append(f"{date} is left out: {error}")
            continue
        if date in store.manifest.failures:
            notes.append(f"{date} is left out: its last run failed.")
        else:
            nights.append(night)
    return nights


def served(briefs: Sequence[Brief]) -> dict[str, dict[dt.date, ModelLine]]:
    """Each version's nights, by its key, in the order in which they first served."""
    found: dict[str, dict[dt.date, ModelLine]] = {}
    for brief in briefs:
        for line in brief.models:
            found.setdefault(line.key, {})[brief.date] = line
    return found


def model_figures(
    store: Store, config: Config, nights: Sequence[StoredNight], lines: Lines, min_recall: float = MIN_RECALL
) -> ModelFigures:
    span, name = (min(lines), max(lines)), lines[max(lines)].name or ""
    nights, figures, weak = [night for night in nights if night.date in lines], {}, None
    errors = store.manifest.nights[span[1]].team.allowed_for(config)
    for rule in _MAIN_RULES:
        sample = together(store, config, nights, not RULES[rule].uses_sets, name)
        figures[rule] = _of_rule(sample, rule, span, errors, name)
        if sample and rule == "accuracy":
            weak = class_recalls(*in_one_list(sample, nights, config), min_recall, name).weak
    return _model(lines, figures, weak or ())


def _model(lines: Lines, figures: Mapping[str, PeriodEstimate | None], weak: Collection[str]) -> ModelFigures:
    def own(found: PeriodEstimate) -> PeriodEstimate:
        rows = sum(line.rows for date, line in lines.items() if date not in found.left_out)
        return found.but(rows=rows, about=f"its rows in {found.about}")

    return ModelFigures(
        **lines[max(lines)].model_dump(include=set(Model.model_fields)),
        first_night=min(lines),
        last_night=max(lines),
        nights=len(lines),
        rows=sum(line.rows for line in lines.values()),
        weak_classes=tuple(weak),
        **{rule: found and own(found) for rule, found in figures.items()},
    )


def _period(
    store: Store,
    config: Config,
    briefs: Sequence[Brief],
    requests: Sequence[Request],
    min_recall: float,
    tables: Collection[Table],
) -> Period:
    first, last, notes, versions = briefs[0].date, briefs[-1].date, list[str](), served(briefs)
    nights = readable_nights(store, config, briefs, notes)
    with_anchors, of_sets = (together(store, config, nights, anchors) for anchors in (True, False))
    samples = {
        rule: of_sets if kind.uses_sets else with_anchors
        for rule, kind in measured_rules(config.policy).items()
    }
    errors = store.manifest.nights[last].team.allowed_for(config)
    figures = {
        rule: _of_rule(sample, rule, (first, last), errors, alone="periods" in tables)
        for rule, sample in samples.items()
    }
    wanted = config.estimates.metrics if "periods" in tables else ()
    metrics = {name: _of_metric(nights, name, (first, last), config) for name in wanted}
    main = {rule: figures.pop(rule) for rule in _MAIN_RULES}
    accuracy, coverage = main["accuracy"], main["coverage"]
    classes, segments, mistakes, recalls = [], [], None, None
    if accuracy and with_anchors:
        listed, names = in_one_list(with_anchors, nights, config)
        recalls = class_recalls(listed, names, min_recall, untold=bool(tables))
        mistakes = confusions(sampled_rows(listed), names)
        if "classes" in tables:
            classes = by_class(listed, names, min_recall)
        if "segments" in tables:
            segments = by_segment(samples | {"accuracy": listed}, names)
        if len({line.class_key for brief in briefs for line in brief.models}) > 1:
            notes.append("A row counts as novel, and for no class, if its own version lacked its class.")
    if not accuracy:
        notes.append("No row of these nights has a label with a known chance.")
    elif not coverage:
        notes.append("Coverage needs rows that cppol asked for, because anchors set their own night's sets.")
    notes += [f"No random anchor gives the metric {name!r}." for name, found in metrics.items() if not found]
    if accuracy and (errors.labeling.miss_rate or errors.labeling.false_novel_rate):
        notes.append("The figures by class and segment do not allow for the errors of the team.")
    largest = max(versions.values(), key=lambda lines: sum(one.rows for one in lines.values()))
    weak = tuple(recalls.weak) if recalls else ()
    models = [_model(largest, main, weak)] if "models" in tables else []
    if models and len(versions) > 1:
        models = [model_figures(store, config, nights, lines, min_recall) for lines in versions.values()]
    return Period(
        first=first,
        last=last,
        model=Model(**largest[max(largest)].model_dump(include=set(Model.model_fields))),
        models=tuple(models),
        nights=len(briefs),
        rows=sum(brief.pool for brief in briefs),
        labels=sum(request.paid for request in requests),
        cost=cost(requests, config.labeling.price),
        labels_saved=accuracy.labels_saved if accuracy else 0,
        **main,
        metrics={name: found for name, found in (metrics | figures).items() if found},
        min_recall=min_recall,
        weak_classes=weak,
        recalls=recalls,
        classes=tuple(classes),
        segments=tuple(segments),
        confusions=mistakes or (),
        labelers=tuple(by_labeler(store, config, nights) if "labelers" in tables else ()),
        notes=tuple(notes),
    )


def _of_rule(
    sample: PeriodSample | None,
    rule: RuleName,
    span: tuple[dt.date, dt.date],
    config: Config,
    version: str | None = None,
    alone: bool = True,
) -> PeriodEstimate | None:
    """It allows for the team's errors, as the config has them."""
    kind, quantity = RULES[rule], against(rule) if version is None else against(rule).where("model", version)
    if sample is None or (found := sample.estimate(quantity, sample.about, kind.bad, alone=alone)) is None:
        return None

    def widened(ends: Estimate | Span) -> dict[str, float]:
        lower, upper = kind.allowing_for_errors(ends.lower, ends.upper, config.labeling)
        return {"lower": lower, "upper": upper}

    unaided = found.labels_only and Span(**widened(found.labels_only))
    return _figure(found.but(**widened(found), labels_only=unaided), sample, span)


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
