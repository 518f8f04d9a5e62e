"""The one way from sampled rows to an interval: the bet of `cppol.stats.sampling.bet`.

A night, and a window of nights, is read to a time that all its nights have reached, and may be read again
as it grows. `cppol.evidence.period` reads longer spans with the same `Reading` and the same bet.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cppol.evidence import delta as shares
from cppol.evidence.quantities import Quantity
from cppol.evidence.sample import Sample
from cppol.records.request_body import Aim
from cppol.stats.results import Floats
from cppol.stats.sampling import bet, series
from cppol.stats.sampling.bet import LOWER, UPPER, Bets, Draws, End, Guess
from cppol.stats.sampling.betting import ordered

_AIMED_SHARE = 0.9  # of a window's first wealth
_HEALTHY = Bets.of(UPPER, Guess(slope=0.3), [0.92, 0.82, 0.72], [1, 2, 1])  # for a rare outcome with no aim
_HEALTHY_SHARE = 0.8
_AFTER_A_RISE = Bets.of(LOWER, Guess(), 8)  # for rows that a judge's fast clock draws


@dataclass(frozen=True)
class Share:
    """Bounds on a quantity's mean over the pools' rows. Rejected rows are among them, at their worst."""

    lower: float
    upper: float
    estimate: float
    labels: int
    gaps: int

    def turned(self, turn: Callable[[float], float]) -> "Share":
        """On another scale, which may run the other way."""
        lower, upper = sorted((turn(self.lower), turn(self.upper)))
        return replace(self, lower=lower, upper=upper, estimate=turn(self.estimate))

    def within(self, other: "Share") -> "Share":
        """Where both hold."""
        lower, upper = ordered(other.lower, other.upper, (self.lower, self.upper))
        return replace(self, lower=lower, upper=upper, estimate=min(max(self.estimate, lower), upper))


class Reading:
    """One night's sample of the rows that a quantity is about. Any set of rows has its own clocks."""

    def __init__(self, sample: Sample, quantity: Quantity) -> None:
        rows, cells, within = sample.rows, sample.cells, quantity.within
        # An anchor that could not be read may be any row.
        self.inside = within(rows) | (rows["predicted"] < 0) if within else np.ones(len(rows["tick"]), bool)
        counts = cells["rows"] * within(cells) if within else cells["rows"]
        self.sample, self._quantity, self.size = sample, quantity, int(counts.sum())
        self.added, self.mass = rows["added"][self.inside], rows["mass"][self.inside]
        values, predictions = quantity.values(sample)[self.inside], rows["prediction"][self.inside]
        self.answered, self.predicted = ~np.isnan(values), float(counts @ cells["prediction"])
        self.draws = Draws(
            rows["tick"][self.inside],
            rows["weight"][self.inside],
            values,
            predictions,
            sample.complete_to,
            self.size + int(self.added.sum()),
            self.predicted + float(predictions[self.added].sum()),
        )

    @property
    def gaps(self) -> int:
        return int((~self.answered & (self.sample.rows["opinions"][self.inside] > 0)).sum())

    def added_at_worst(self, end: End) -> Floats:
        """What each row takes away from this end of the total, since it is no pool row."""
        return np.where(self.added, np.nan_to_num(self.draws.values, nan=1.0 if end == LOWER else 0.0), 0)

    def seen(self) -> tuple[Floats, int]:
        """What each row certainly adds to the pool's total, and the pool rows whose value is unknown."""
        own = self.answered & ~self.added
        return np.where(own, self.draws.values, 0), self.size - int(own.sum())

    def mean(self) -> float:
        """The estimate, from the answered rows alone. With anchors alone, a share is their mean."""
        anchors_alone = not self.answered[self.draws.ticks > self.sample.start].any()
        slope = 0 if anchors_alone and self._quantity.counts else next(iter(self._quantity.guesses)).slope
        residuals = (self.draws.values - slope * self.draws.predictions)[self.answered]
        return slope * self.predicted / max(self.size, 1) + float(
            np.average(residuals, weights=self.mass[self.answered])
        )

    def planned(self, groups: series.Groups | None = None) -> series.Planned:
        """As far as the night was first asked for."""
        first, draws, time = self.sample.first_draw, self.draws, self.sample.first_time
        if not first or not first.rows:
            return series.Planned(draws, time, groups)
        ticks = np.where(np.flatnonzero(self.inside) < first.rows, time, math.inf)
        return series.Planned(replace(draws, ticks=ticks, complete_to=time), time, groups, by_clocks=False)


def window_share(
    samples: Sequence[Sample], quantity: Quantity, delta: float, aim: Aim | None = None
) -> Share | None:
    """For one night or several together. `aim` must owe nothing to their labels. None without a label."""
    readings = [Reading(sample, quantity) for sample in samples]
    draws, alpha = _merged([reading.draws for reading in readings]), shares.of_one_end(delta)
    lower = bet.bound(draws, _lower_bets(quantity, samples), alpha)
    return share_from(readings, quantity, lower, bet.bound(draws, _upper_bets(quantity, aim), alpha))


def window_wealth(samples: Sequence[Sample], quantity: Quantity, aim: Aim | None, limit: float) -> float:
    """The log wealth that a window has won against a mean above the limit. It only sizes the sample."""
    readings = [Reading(sample, quantity) for sample in samples]
    total = limit * sum(reading.size for reading in readings)
    total += sum(float(reading.added_at_worst(UPPER).sum()) for reading in readings)
    return bet.best_wealth(
        _merged([reading.draws for reading in readings]), _upper_bets(quantity, aim), total
    )


def _lower_bets(quantity: Quantity, samples: Sequence[Sample]) -> Bets:
    wide = bet.spread(LOWER, quantity.guesses)
    if quantity.is_rare and all(sample.risen for sample in samples):
        return Bets.mixed([(0.5, _AFTER_A_RISE), (0.5, wide)])
    return wide


def _upper_bets(quantity: Quantity, aim: Aim | None) -> Bets:
    wide = bet.spread(UPPER, quantity.guesses)
    if aim:
        aimed = Bets.of(UPPER, Guess(aim.offset, aim.slope), aim.stake)
        return Bets.mixed([(_AIMED_SHARE, aimed), (1 - _AIMED_SHARE, wide)])
    return Bets.mixed([(_HEALTHY_SHARE, _HEALTHY), (1 - _HEALTHY_SHARE, wide)]) if quantity.is_rare else wide


def _merged(nights: Sequence[Draws]) -> Draws:
    """Clocks run alike on every night, so several nights' rows are one sample, whatever the nights' sizes."""
    complete_to, ticks = min(one.complete_to for one in nights), np.concatenate([one.ticks for one in nights])
    order = np.argsort(ticks, kind="stable")[: np.count_nonzero(ticks < complete_to)]
    weights, values, predictions = (
        np.concatenate([getattr(one, name) for one in nights])[order]
        for name in ("weights", "values", "predictions")
    )
    population, predicted = sum(one.population for one in nights), sum(one.predicted for one in nights)
    return Draws(ticks[order], weights, values, predictions, complete_to, population, predicted)


def share_from(readings: Sequence[Reading], quantity: Quantity, lower: float, upper: float) -> Share | None:
    """From bounds on the total of the pools and their added anchors."""
    size, labeled = sum(one.size for one in readings), [one for one in readings if one.answered.any()]
    if not size or not labeled:
        return None
    lower -= sum(one.added_at_worst(LOWER).sum() for one in readings)
    upper -= sum(one.added_at_worst(UPPER).sum() for one in readings)
    seen, unknown = (
        sum(parts) for parts in zip(*((s.sum(), u) for s, u in map(Reading.seen, readings)), strict=True)
    )
    if quantity.counts:
        lower, upper = np.ceil(lower - 1e-6), np.floor(upper + 1e-6)
    lower, upper = ordered(lower, upper, (seen, seen + unknown))
    rejected = sum(one.sample.rejected for one in readings)
    lower, upper = lower / (size + rejected), (upper + rejected) / (size + rejected)
    means = [one.mean() for one in labeled]
    estimate = (
        means[0] if len(means) == 1 else np.average(means, weights=[max(one.size, 1) for one in labeled])
    )
    labels = sum(int(one.answered.sum()) for one in readings)
    return Share(
        lower, upper, min(max(float(estimate), lower), upper), labels, sum(one.gaps for one in readings)
    )
