"""Several nights read once, each to the time that it was first asked for; or one night by itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cppol import phrases
from cppol.evidence import delta as shares
from cppol.evidence.intervals import Reading, Share, share_from, window_share
from cppol.evidence.quantities import RARE, Quantity
from cppol.evidence.sample import Sample
from cppol.records.estimates import Estimate, Span
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling import bet, series
from cppol.stats.sampling.bet import LOWER, UPPER, Bets, End, Guess

METHOD = "sample-betting"

_STAKE_STEPS = np.arange(-13, 9) * math.log(1.25)  # a period's stakes, around the one that suits it best


@dataclass(frozen=True, eq=False)
class Period:
    """Some nights' samples, for one look. If there are several, each has a first draw."""

    samples: Sequence[Sample]
    delta: float
    times: Sequence[float] = ()  # a guess of each first draw's time, which owes nothing to these labels
    stated_delta: float | None = None  # where `delta` is only a share of the figure's own

    @cached_property
    def about(self) -> str:
        first, last, count = self.samples[0].date, self.samples[-1].date, len(self.samples)
        nights = f"{count} nights within " if count <= (last - first).days else ""
        return f"the {'pool' if count == 1 else 'pools'} of {nights}{phrases.dates(first, last)}"

    def halved(self) -> "Period":
        return replace(
            self, delta=shares.of_one_of_two(self.delta), stated_delta=self.stated_delta or self.delta
        )

    def share(self, quantity: Quantity) -> Share | None:
        if len(self.samples) == 1:
            return window_share(self.samples, quantity, self.delta)
        readings = [Reading(sample, quantity) for sample in self.samples]
        if not any(reading.answered.any() for reading in readings):
            return None
        planned, alpha = [reading.planned() for reading in readings], shares.of_one_end(self.delta)
        lower, upper = (
            series.wealth_of_series(planned, self._bets(end, quantity.guesses, readings)).bound(alpha)[0]
            for end in (LOWER, UPPER)
        )
        return share_from(readings, quantity, lower, upper)

    def estimate(
        self, quantity: Quantity, about: str, turn: Callable[[float], float] = float, *, alone: bool = True
    ) -> Estimate | None:
        """`turn` gives the figure's own scale. With `alone`, the labels are also read without the model."""
        if (found := self.share(quantity)) is None:
            return None
        unaided = (
            replace(self, samples=[one.unaided() for one in self.samples]).share(quantity) if alone else None
        )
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

    def counts(self, quantity: Quantity, group: Callable[[Sample], Ints], groups: int) -> "Counts":
        """The rows that a rare quantity marks, split by group. A gap may be in `series.ANY_GROUP`."""
        readings = [Reading(sample, quantity) for sample in self.samples]
        split = [series.Groups(group(one.sample)[one.inside], groups) for one in readings]
        guesses, wealth = {Guess(): 1.0}, {}
        for end in (LOWER, UPPER):
            if len(readings) > 1:
                planned = [one.planned(own) for one, own in zip(readings, split, strict=True)]
                wealth[end] = series.wealth_of_series(planned, self._bets(end, guesses, readings, groups))
            else:
                draws = readings[0].draws
                whole = series.Planned(
                    draws, float(draws.ticks[readings[0].answered].max(initial=1e-12)), split[0]
                )
                wealth[end] = series.wealth_at(whole, _few_rows(end))
        return Counts(list(zip(readings, split, strict=True)), wealth)

    def _bets(
        self, end: End, guesses: Mapping[Guess, float], readings: Sequence[Reading], groups: int = 1
    ) -> Bets:
        """Around the stake that would give the narrowest bound. A short period's times are less sure."""
        rare = next(iter(guesses)) == next(iter(RARE))
        variance = sum(
            _variance(one, rare) * max(one.size, 1) / t for one, t in zip(readings, self.times, strict=True)
        )
        best = math.sqrt(2 * (0.5 - math.log(shares.of_one_end(self.delta))) * groups / variance)
        doubt = max(0.7 if rare else 0.3, 1.3 / math.sqrt(len(readings)))
        parts = np.exp(-((_STAKE_STEPS / doubt) ** 2) / 2) + 0.01
        return Bets.mixed(
            [
                (
                    share,
                    Bets.of(
                        end,
                        guess,
                        _safe(best, guess.largest_stake(end), self.times) * np.exp(_STAKE_STEPS),
                        parts,
                    ),
                )
                for guess, share in guesses.items()
            ]
        )


def _safe(stake: float, largest: float, times: Sequence[float]) -> float:
    """One that the night with the shortest time can likely still play."""
    return min(stake, min(0.7 * largest, 2) * min(times))


def _variance(reading: Reading, rare: bool) -> float:
    """A guess of a row's mean squared residual over its weight."""
    cells = reading.sample.cells
    spread = float(np.average(cells["prediction"] * (1 - cells["prediction"]), weights=cells["rows"]))
    return 0.02 if rare else 0.7 * spread if spread > 0.01 else 0.06


def _few_rows(end: End) -> Bets:
    """For groups, most of which have no marked row or hardly any."""
    wide = bet.spread(end, {Guess(): 1})
    return (
        Bets.mixed([(0.5, Bets.of(end, Guess(), bet.MOST_AT_STAKE)), (0.5, wide)]) if end == UPPER else wide
    )


@dataclass(frozen=True, eq=False)
class Counts:
    """For each group, how many of the pools' readable rows are marked."""

    _nights: Sequence[tuple[Reading, series.Groups]]
    _wealth: Mapping[End, series.Wealth]

    @property
    def readings(self) -> list[Reading]:
        return [reading for reading, _ in self._nights]

    def bound(self, end: End, alpha: float) -> Floats:
        """Each is wrong with a chance of α at most. With 0, it is what the answered rows make certain."""
        seen = sum(groups.sums(reading.seen()[0]) for reading, groups in self._nights)
        unknown = sum(reading.seen()[1] for reading, _ in self._nights)
        if not alpha:
            return np.asarray(seen if end == LOWER else seen + unknown)
        added = sum(groups.sums(reading.added_at_worst(end)) for reading, groups in self._nights)
        total = self._wealth[end].bound(alpha) - added
        return np.asarray(np.clip(end * np.ceil(end * total - 1e-6), seen, seen + unknown))

    @cached_property
    def estimates(self) -> Floats:
        labeled = [(reading, groups) for reading, groups in self._nights if reading.answered.any()]
        totals = sum(
            groups.sums(np.nan_to_num(one.draws.values) * one.mass) * one.size / one.mass[one.answered].sum()
            for one, groups in labeled
        )
        sizes = [sum(one.size for one, _ in nights) for nights in (self._nights, labeled)]
        return np.asarray(totals * sizes[0] / max(sizes[1], 1))
