"""Puts stored nights together as a `PeriodSample`."""

import datetime as dt
from collections.abc import Mapping, Sequence

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import outlook
from cppol.evidence.period import PeriodSample
from cppol.evidence.sample import Sample
from cppol.evidence.windows import aim_before, believed
from cppol.records.rules import limits
from cppol.stats.sampling.clocks import NEARLY_EVERY_ROW
from cppol.store.store import Store

_FEW = 0.5  # anchors, as a share of the rows that the sample would draw


def alone(night: StoredNight, config: Config, anchors: bool = True) -> PeriodSample | None:
    """The night by itself; None if it has no label."""
    found = night.by_itself(anchors)
    return found and PeriodSample([found[0]], found[1], stated_delta=config.novel_mass.delta)


def together(
    store: Store, config: Config, nights: Sequence[StoredNight], anchors: bool = True
) -> PeriodSample | None:
    """Those of one model's nights that the team has begun on; None if there are none."""
    nights = believed(nights, config)
    begun = {night: sample for night in nights if (sample := first_sample(night, anchors))}
    if len(begun) < 2:
        return next(filter(None, (alone(night, config, anchors) for night in begun or nights[::-1])), None)
    times = _likely_times(store, config, nights)

    def period(samples: Mapping[StoredNight, Sample]) -> PeriodSample:
        guessed = [one.first_time if one.start else times[night] for night, one in samples.items()]
        return PeriodSample(list(samples.values()), config.novel_mass.delta, guessed)

    few = {night for night, one in begun.items() if one.start and one.first_time < _FEW * times[night]}
    if not few or not config.labeling.monthly_budget:
        return period(begun)
    # A night's anchors sway how far its pool rows are drawn, so a series can read only one or the other.
    instead = {night: one for night in begun if (one := first_sample(night, anchors=night not in few))}
    return period(max(begun, instead, key=_first_rows)).halved()


def first_sample(night: StoredNight, anchors: bool = True) -> Sample | None:
    """The one that was asked for first, if the team has begun on it."""
    sample = night.sample(anchors)
    if sample.first_draw:
        return sample
    return None if night.first_draw else night.own_draws


def _first_rows(samples: Mapping[StoredNight, Sample]) -> float:
    return sum(min(sample.first_time, 1) * sample.pool for sample in samples.values())


def _likely_times(store: Store, config: Config, nights: Sequence[StoredNight]) -> dict[StoredNight, float]:
    """From what came before the nights. Their labels may have set the real times of the later ones."""
    aims = (aim_before(store, nights[0], rule) or outlook(rule, config).aim for rule in limits(config.policy))
    ticks, times = max(aim.ticks for aim in aims), {}
    for night in nights:
        week = store.manifest.briefs(night.date - dt.timedelta(config.policy.window_days - 1), night.date)
        rows = sum(brief.pool for brief in week if brief.model.key == night.scan.model.key)
        times[night] = min(NEARLY_EVERY_ROW, min(ticks, config.labeling.monthly_budget or ticks) / rows)
    return times
