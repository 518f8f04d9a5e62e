"""Intervals about a period, from its nights' samples.

One night, or a pair, is read as far as the team has come. A longer period is read once, each night to the
time that it was first asked for.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from cppol import phrases
from cppol.evidence import delta as shares
from cppol.evidence.intervals import Reading, Share, share_from, window_share
from cppol.evidence.quantities import Quantity
from cppol.evidence.sample import Sample
from cppol.records.cells import GAP
from cppol.records.estimates import Estimate, Span
from cppol.stats.results import Floats
from cppol.stats.sampling import bet, series
from cppol.stats.sampling.bet import LOWER, UPPER, Bets, End, Guess
from cppol.stats.sampling.series import Bound

METHOD = "sample-betting"
UNKNOWN = Share(0, 1, 0, 0, 0)

Guesses = Mapping[Guess, float]

# These tune the stakes, and so the width. No value of theirs makes an interval wrong.
_MANY_ANCHORS = 400  # with so many, a night's stakes are chosen for their number
_RARE_VARIANCE, _BLIND_VARIANCE = 0.02, 0.05
_STAKE_STEPS = np.arange(-13, 9) * math.log(1.25)  # around the stake that should suit best
_SKEW = {LOWER: 1.15, UPPER: 0.8}  # one row against a rule costs the upper end's bet more than its variance
_SURE_TIME = 0.75  # a night seldom falls below this share of the time that was guessed for it


@dataclass(frozen=True, eq=False)
class PeriodSample:
    """Some nights' samples, for one look. If there are several, each has a first draw."""

    samples: Sequence[Sample]
    delta: float
    times: Sequence[float] = ()  # a guess of each first draw's time, which owes nothing to these labels
    stated_delta: float | None = None  # where `delta` is only a share of the figure's own
    as_window_too: bool = False  # a few evenly sampled nights prove more as a window does

    @cached_property
    def about(self) -> str:
        first, last, count = self.samples[0].date, self.samples[-1].date, len(self.samples)
        nights = f"{count} nights within " if count <= (last - first).days else ""
        return f"the {'pool' if count == 1 else 'pools'} of {nights}{phrases.dates(first, last)}"

    def halved(self) -> "PeriodSample":
        """With half of its δ."""
        stated = self.stated_delta or self.delta
        return replace(self, delta=shares.of_one_of_two(self.delta), stated_delta=stated)

    def share(self, quantity: Quantity) -> Share | None:
        """None without a label."""
        if self.as_window_too:
            half = replace(self.halved(), as_window_too=False)
            one, other = half.share(quantity), window_share(self.samples, quantity, half.delta)
            return one and other and one.within(other)
        if len(self.samples) == 1 and _anchors(self.samples[0]) < _MANY_ANCHORS:
            return window_share(self.samples, quantity, self.delta)
        readings = [Reading(sample, quantity) for sample in self.samples]
        if not any(reading.answered.any() for reading in readings):
            return None
        if len(readings) == 2 and not self._is_series:
            return self._of_pair(readings, quantity)
        nights, alpha = [self.planned(reading) for reading in readings], shares.of_one_end(self.delta)
        variance = _RARE_VARIANCE if quantity.is_rare else self.variance
        lower, upper = (self.bound(nights, end, quantity.guesses, variance)(alpha) for end in (LOWER, UPPER))
        return share_from(readings, quantity, lower[0], upper[0])

    def estimate(
        self, quantity: Quantity, about: str, turn: Callable[[float], float] = float, *, alone: bool = True
    ) -> Estimate | None:
        """`turn` gives the figure's own scale. With `alone`, the labels are also read without the model."""
        if (found := self.share(quantity)) is None:
            return None
        unaided = self._unaided.share(quantity) if alone else None
        return self.stated(found.turned(turn), about, unaided and unaided.turned(turn))

    def stated(self, found: Share, about: str, unaided: Share | None = None) -> Estimate:
        return Estimate(
            **vars(found),
            guarantee="finite-sample",
            method="census" if found.lower == found.upper else METHOD,
            delta=self.stated_delta or self.delta,
            about=about,
            labels_only=unaided and Span(lower=unaided.lower, upper=unaided.upper),
        )

    def planned(self, reading: Reading) -> series.Planned:
        """One night's draws, as far as this period reads them."""
        if self._is_series:
            return reading.planned()
        rows = reading.sample.rows
        reached = (rows["label"] != GAP) | (rows["opinions"] > 0)
        return series.Planned(reading.draws, float(rows["tick"][reached].max(initial=1e-12)))

    def bound(self, nights: Sequence[series.Planned], end: End, guesses: Guesses, variance: float) -> Bound:
        """On the nights' total. `variance` is a guess of a row's mean squared residual, over its weight."""
        sizes = [max(night.draws.population, 1) * variance for night in nights]
        if self._is_series:
            known = all(sample.start for sample in self.samples)
            return series.wealth_of_series(nights, self._aimed(end, guesses, sizes, self.times, known)).bound
        own = [self._own_bound(*one, end, guesses) for one in zip(self.samples, nights, sizes, strict=True)]
        return own[0] if len(own) == 1 else partial(series.bound_of_pair, own[0], own[1], end)

    @cached_property
    def variance(self) -> float:
        """A guess of a row's mean squared residual, if the model's doubt is its chance of being wrong."""
        rows, doubt = (
            np.concatenate([one.cells[key] for one in self.samples]) for key in ("rows", "prediction")
        )
        coins = float(np.average(doubt * (1 - doubt), weights=rows))
        return 0.7 * coins if coins > 0.01 else _BLIND_VARIANCE

    @cached_property
    def _is_series(self) -> bool:
        """Whether one bet reads all the nights: three or more, or two whose many anchors fix their times."""
        count = len(self.samples)
        return count > 2 or (count == 2 and min(map(_anchors, self.samples)) >= _MANY_ANCHORS)

    @cached_property
    def _unaided(self) -> "PeriodSample":
        return replace(self, samples=[sample.unaided() for sample in self.samples])

    def _of_pair(self, readings: Sequence[Reading], quantity: Quantity) -> Share | None:
        """From the very intervals that the nights have by themselves."""
        if (found := share_from(readings, quantity, -math.inf, math.inf)) is None:
            return None
        rows = [reading.size + reading.sample.rejected for reading in readings]

        @cache
        def ends(night: int, alpha: float) -> Floats:
            own = replace(self, samples=[self.samples[night]], delta=2 * alpha).share(quantity) or UNKNOWN
            return np.multiply([own.lower, own.upper], rows[night] / sum(rows))

        both = partial(series.bound_of_pair, partial(ends, 0), partial(ends, 1))
        alpha = shares.of_one_end(self.delta)
        lower, upper = float(both(LOWER, alpha)[0]), float(both(UPPER, alpha)[1])
        return replace(found, lower=lower, upper=upper, estimate=min(max(found.estimate, lower), upper))

    def _own_bound(
        self, sample: Sample, night: series.Planned, variance: float, end: End, guesses: Guesses
    ) -> Bound:
        """For one night, which may stop anywhere."""
        wide, guess = bet.spread(end, guesses), next(iter(guesses))
        if _anchors(sample) < _MANY_ANCHORS:  # most groups have hardly a marked row, and so want a bold bet
            bets = Bets.mixed([(0.4, Bets.of(end, guess, min(guess.largest_stake(end), 2))), (0.6, wide)])
        else:
            aimed = self._aimed(end, guesses, [variance], [sample.first_time], known=True)
            bets = Bets.mixed([(0.9, replace(aimed, stakes=aimed.stakes / sample.first_time)), (0.1, wide)])
        if night.groups:
            return series.wealth_at(night, bets).bound
        return lambda alpha: np.array([bet.bound(night.draws, bets, alpha)])

    def _aimed(
        self, end: End, guesses: Guesses, variances: Sequence[float], times: Sequence[float], known: bool
    ) -> Bets:
        """Bets near the stake that should give the narrowest bound, capped for the least sampled night."""
        goal = 0.5 - math.log(shares.of_one_end(self.delta))
        best = _SKEW[end] * math.sqrt(2 * goal / np.divide(variances, times).sum())
        width = 0.3 if known else max(0.25, 0.8 / math.sqrt(len(times)))
        weights, parts = 1 / (1 + np.abs(_STAKE_STEPS / width) ** 2.5), []
        for guess, share in guesses.items():
            most = min(guess.largest_stake(end), 4) * min(times)
            stakes = min(best, most if known else _SURE_TIME * most) * np.exp(_STAKE_STEPS)
            parts.append((share, Bets.of(end, guess, np.minimum(stakes, most) if known else stakes, weights)))
        return Bets.mixed(parts)


def _anchors(sample: Sample) -> int:
    """How many lead the sample."""
    return sample.first_draw.rows if sample.first_draw else 0
