"""Time-uniform intervals over an epoch. They decide nothing.

Each night's first draw is read with the same few stakes, so the nights' log wealths add up. The manifest
keeps each night's, and a late answer changes later nights without a read of their rows.
"""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.intervals import Reading, Share
from cppol.evidence.metrics import metric_sample, of_metric, scanned_metrics, unscaled
from cppol.evidence.night import StoredNight
from cppol.evidence.period import METHOD
from cppol.evidence.quantities import Quantity, against
from cppol.evidence.sample import Sample
from cppol.evidence.spans import first_sample
from cppol.records.estimates import Estimate
from cppol.records.rules import RULES, measured_rules
from cppol.records.tally import Tally
from cppol.stats.sampling.bet import LOWER, UPPER, Bets, End, least_total
from cppol.stats.sampling.betting import ordered
from cppol.stats.sampling.clocks import NEARLY_EVERY_ROW
from cppol.stats.sampling.series import wealth_at

_STAKES = np.array([0.9, 0.45, 0.22, 0.11, 0.05, 0.02])  # fixed, so that a late answer changes no bet
_SHARES = np.full(len(_STAKES), 1 / len(_STAKES))
_BOLD = 2  # of the stakes. The others win on many rows, where the model's doubt helps a rare outcome too


def tallies(night: StoredNight, config: Config) -> dict[str, Tally]:
    """By rule, and by "metric:NAME". Late answers may move a later night's sets, so coverage has none."""
    sample, found = first_sample(night), {}
    for rule, kind in measured_rules(config.policy).items():
        if sample and not kind.uses_sets:
            found[rule] = tally_of(sample, against(rule))
    for name, metric in scanned_metrics(night, config).items():
        found[f"metric:{name}"] = tally_of(metric_sample(night, name), of_metric(metric))
    return found


def tally_of(sample: Sample, quantity: Quantity) -> Tally:
    reading, (first, second, *_) = Reading(sample, quantity), quantity.guesses
    planned = reading.planned()
    # Without this cap, a small pool that was labeled whole would outweigh all the others.
    planned = replace(planned, time=min(planned.time, NEARLY_EVERY_ROW))

    def gains(end: End) -> tuple[float, ...]:
        bold = Bets.of(end, first, _STAKES[:_BOLD])
        rest = Bets.of(end, second if quantity.is_rare else first, _STAKES[_BOLD:])
        wealth = wealth_at(planned, Bets.mixed([(1, bold), (1, rest)]))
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


def running_share(nights: Sequence[Tally], level: float) -> Share | None:
    """The mean of the nights' shares, by their weights. None without a label."""
    if not (labeled := [night for night in nights if night.labels]):
        return None
    gains = np.sum([(night.lower, night.upper) for night in nights], axis=0)
    exposures = _STAKES * sum(night.weight for night in nights)
    lower, upper = ordered(*least_total(gains, exposures, _SHARES, delta.of_one_end(level)) * (LOWER, UPPER))
    mean = float(np.average([one.estimate for one in labeled], weights=[one.weight for one in labeled]))
    labels, gaps = sum(night.labels for night in nights), sum(night.gaps for night in nights)
    return Share(lower, upper, min(max(mean, lower), upper), labels, gaps)


def running_estimates(nights: Mapping[dt.date, Mapping[str, Tally]], config: Config) -> dict[str, Estimate]:
    """From the tallies of the epoch's nights so far."""
    turns: dict[str, Callable[[float], float]] = {rule: kind.bad for rule, kind in RULES.items()}
    turns |= {
        f"metric:{name}": partial(unscaled, metric) for name, metric in config.estimates.metrics.items()
    }
    level, found = config.novel_mass.delta, {}
    for name, turn in turns.items():
        own = {date: night[name] for date, night in nights.items() if name in night}
        if share := running_share(list(own.values()), level):
            found[name] = Estimate(
                **vars(share.turned(turn)),
                guarantee="time-uniform",
                method=METHOD,
                delta=level,
                about=f"the pools of {phrases.dates(min(own), max(own))}, weighted by their first samples",
            )
    return found
