"""Puts stored nights together as a `PeriodSample`."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import outlook
from cppol.evidence.period import PeriodSample
from cppol.evidence.sample import Columns, Sample
from cppol.evidence.windows import aim_before, believed
from cppol.names import canonical
from cppol.records.rules import limits
from cppol.stats.sampling.clocks import NEARLY_EVERY_ROW
from cppol.store.store import Store

_FEW = 0.5  # anchors, as a share of the rows that the sample would draw


def alone(
    night: StoredNight, config: Config, anchors: bool = True, version: str | None = None
) -> PeriodSample | None:
    """The night by itself; None if it has no label."""
    if version is not None and night.scan.models[1:]:
        sample = night.sample(anchors, version)
        return PeriodSample([sample], config.novel_mass.delta) if sample.labels else None
    found = night.by_itself(anchors)
    return found and PeriodSample([found[0]], found[1], stated_delta=config.novel_mass.delta)


def together(
    store: Store,
    config: Config,
    nights: Sequence[StoredNight],
    anchors: bool = True,
    version: str | None = None,
) -> PeriodSample | None:
    """The nights that the team has begun on; None if there are none. A `version` is as in a sample."""
    nights = believed(nights, config)
    begun = {night: sample for night in nights if (sample := first_sample(night, anchors, version))}
    if len(begun) < 2:
        each = (alone(night, config, anchors, version) for night in begun or nights[::-1])
        return next(filter(None, each), None)
    times = _likely_times(store, config, nights)

    def period(samples: Mapping[StoredNight, Sample]) -> PeriodSample:
        guessed = [one.first_time if one.start else times[night] for night, one in samples.items()]
        is_short = version is not None and len(samples) <= config.policy.window_days
        return PeriodSample(list(samples.values()), config.novel_mass.delta, guessed, as_window_too=is_short)

    few = {night for night, one in begun.items() if one.start and one.first_time < _FEW * times[night]}
    if not few or not config.labeling.monthly_budget:
        return period(begun)
    # A night's anchors sway how far its pool rows are drawn, so a series can read only one or the other.
    instead = {night: one for night in begun if (one := first_sample(night, night not in few, version))}
    return period(max(begun, instead, key=_first_rows)).halved()


def first_sample(night: StoredNight, anchors: bool = True, version: str | None = None) -> Sample | None:
    """The one that was asked for first, if the team has begun on it."""
    sample = night.sample(anchors, version)
    if sample.first_draw:
        return sample
    return None if night.first_draw else night.own_draws


def in_one_list(
    period: PeriodSample, nights: Sequence[StoredNight], config: Config
) -> tuple[PeriodSample, tuple[str, ...]]:
    """The period with its labels and answers as places in one list of all its classes; and that list."""
    lists = {night.date: night.scan.classes for night in nights}
    distinct = dict.fromkeys(lists[sample.date] for sample in period.samples)
    if len(distinct) == 1:
        return period, next(iter(distinct))
    names = {canonical(name): name for own in distinct for name in own}
    place, classes = {key: at for at, key in enumerate(names)}, tuple(names.values())
    places = {own: np.array([place[canonical(name)] for name in own]) for own in distinct}

    def moved(sample: Sample) -> Sample:
        def turned(columns: Columns, *names: str) -> Columns:
            own = places[lists[sample.date]]
            codes = {name: columns[name] for name in names}
            return {**columns} | {name: np.where(at < 0, at, own[at.clip(0)]) for name, at in codes.items()}

        rows, cells = turned(sample.rows, "label", "first", "predicted"), turned(sample.cells, "predicted")
        return replace(sample, rows=rows, cells=cells, catch_all=config.class_index(classes).catch_all)

    return replace(period, samples=list(map(moved, period.samples))), classes


def _first_rows(samples: Mapping[StoredNight, Sample]) -> float:
    return sum(min(sample.first_time, 1) * sample.pool for sample in samples.values())


def _likely_times(store: Store, config: Config, nights: Sequence[StoredNight]) -> dict[StoredNight, float]:
    """From what came before the nights. Their labels may have set the real times of the later ones."""
    aims = (aim_before(store, nights[0], rule) or outlook(rule, config).aim for rule in limits(config.policy))
    ticks, times = max(aim.ticks for aim in aims), {}
    for night in nights:
        week = store.manifest.briefs(night.date - dt.timedelta(config.policy.window_days - 1), night.date)
        rows = sum(brief.pool for brief in week)
        times[night] = min(NEARLY_EVERY_ROW, min(ticks, config.labeling.monthly_budget or ticks) / rows)
    return times
