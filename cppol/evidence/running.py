"""Time-uniform intervals over an epoch. They decide nothing.

Each night's first draw is read with the same few stakes, so the nights' log wealths add up. The manifest
keeps each night's, and a late answer changes later nights without a read of their rows.
"""

import datetime as dt
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.intervals import Reading
from cppol.evidence.metrics import metric_sample, of_metric, scanned_metrics, unscaled
from cppol.evidence.night import StoredNight
from cppol.evidence.period import METHOD
from cppol.evidence.quantities import Quantity, against
from cppol.evidence.sample import Sample
from cppol.evidence.spans import first_sample
from cppol.records.estimates import Estimate
from cppol.records.rules import RULES
from cppol.records.tally import Tally
from cppol.stats.sampling.bet import LOWER, UPPER, Bets, End, least_total
from cppol.stats.sampling.betting import ordered
from cppol.stats.sampling.series import wealth_at

_STAKES = np.array([0.9, 0.45, 0.22, 0.11, 0.05, 0.02])  # fixed, so that a late answer changes no bet


def tallies(night: StoredNight, config: Config) -> dict[str, Tally]:
    """By rule, and by "metric:NAME". Late answers may move a later night's sets, so coverage has none."""
    sample, found = first_sample(night), {}
    for rule, kind in RULES.items():
        if sample and not kind.uses_sets:
            found[rule] = _tally(sample, against(rule))
    for name, metric in scanned_metrics(night, config).items() if len(night.fair_anchors) else ():
        found[f"metric:{name}"] = _tally(metric_sample(night, name), of_metric(metric))
    return found


def _tally(sample: Sample, quantity: Quantity) -> Tally:
    reading, guess = Reading(sample, quantity), next(iter(quantity.guesses))
    planned = reading.planned()

    def gains(end: End) -> tuple[float, ...]:
        wealth = wealth_at(planned, Bets.of(end, guess, _STAKES))
        # The target has the rejected rows, at their worst, and not the added anchors.
        others = (sample.rejected if end == UPPER else 0) - reading.added_at_worst(end).sum()
        return tuple((wealth.gains[0] + end * wealth.exposures * others).tolist())

    return Tally(
        lower=gains(LOWER),
        upper=gains(UPPER),
        weight=planned.time * (sample.pool + sample.rejected),
        estimate=reading.mean() if reading.answered.any() else 0.0,
        labels=int(reading.answered.sum()),
        gaps=reading.gaps,
    )


def running_estimates(nights: Mapping[dt.date, Mapping[str, Tally]], config: Config) -> dict[str, Estimate]:
    """From the tallies of the epoch's nights so far."""
    turns: dict[str, Callable[[float], float]] = {rule: kind.bad for rule, kind in RULES.items()}
    turns |= {
        f"metric:{name}": partial(unscaled, metric) for name, metric in config.estimates.metrics.items()
    }
    level, found = config.novel_mass.delta, {}
    for name, turn in turns.items():
        own = {date: night[name] for date, night in nights.items() if name in night}
        if not (labeled := [tally for tally in own.values() if tally.labels]):
            continue
        gains = np.sum([(tally.lower, tally.upper) for tally in own.values()], axis=0)
        exposures, shares = (
            _STAKES * sum(tally.weight for tally in own.values()),
            np.full(len(_STAKES), 1 / len(_STAKES)),
        )
        least, most = least_total(gains, exposures, shares, delta.of_one_end(level)) * (LOWER, UPPER)
        ends = ordered(least, most)
        mean = np.average([tally.estimate for tally in labeled], weights=[tally.weight for tally in labeled])
        lower, upper = sorted(map(turn, ends))
        found[name] = Estimate(
            estimate=turn(min(max(float(mean), ends[0]), ends[1])),
            lower=lower,
            upper=upper,
            labels=sum(tally.labels for tally in labeled),
            gaps=sum(tally.gaps for tally in own.values()),
            guarantee="time-uniform",
            method=METHOD,
            delta=level,
            about=f"the pools of {phrases.dates(min(own), max(own))}, weighted by their first samples",
        )
    return found
