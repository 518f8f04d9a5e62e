"""Puts stored nights together as a `Period`."""

import datetime as dt
from collections.abc import Sequence

from cppol.config import Config
from cppol.evidence.night import StoredNight
from cppol.evidence.outlook import outlook
from cppol.evidence.period import Period
from cppol.evidence.sample import Sample
from cppol.evidence.windows import aim_before, anchors_are_predictions
from cppol.records.rules import limits
from cppol.store.store import Store

_LONGEST_TIME = 3.0  # by then nearly every row is drawn


def alone(night: StoredNight, config: Config, anchors: bool = True) -> Period | None:
    """The night by itself; None if it has no label."""
    found = night.by_itself(anchors)
    return found and Period([found[0]], found[1], stated_delta=config.novel_mass.delta)


def together(
    store: Store, config: Config, nights: Sequence[StoredNight], anchors: bool = True
) -> Period | None:
    """Those of one model's nights that the team has begun on; None if there are none."""
    anchors = anchors and not anchors_are_predictions(nights, config)
    begun = {night: sample for night in nights if (sample := first_sample(night, anchors))}
    if len(begun) < 2:
        return next(filter(None, (alone(night, config, anchors) for night in begun or nights[::-1])), None)
    first = next(iter(begun))
    aims = (aim_before(store, first, rule) or outlook(rule, config).aim for rule in limits(config.policy))
    ticks = max(aim.ticks for aim in aims)
    times = [
        _likely_time(store, config, night, sample, ticks, night is first) for night, sample in begun.items()
    ]
    return Period(list(begun.values()), config.novel_mass.delta, times)


def first_sample(night: StoredNight, anchors: bool = True) -> Sample | None:
    """The one that was asked for first, if the team has begun on it."""
    sample = night.sample(anchors)
    if sample.first_draw:
        return sample
    return None if night.first_draw else night.own_draws


def _likely_time(
    store: Store, config: Config, night: StoredNight, sample: Sample, ticks: float, is_first: bool
) -> float:
    """Labels of the period may have set a later night's real time, so that must not shape the stakes."""
    if sample.start or is_first:
        return sample.first_time
    week = store.manifest.briefs(night.date - dt.timedelta(config.policy.window_days - 1), night.date)
    rows = sum(brief.pool for brief in week if brief.model.key == night.scan.model.key)
    return min(_LONGEST_TIME, min(ticks, config.labeling.monthly_budget or ticks) / rows)
