"""The bet over several populations that were sampled one after another, each to a time of its own.

A population that is read to a time t, with the stake λ = Λ/t, multiplies the wealth by a factor whose mean
is 1 at its true total. Each factor holds Λ times its total, so their product rules out values of the sum of
the totals. That needs each t to be fixed by what came before its population was sampled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.bet import LOWER, Bets, Draws, End, least_total

Bound = Callable[[float], Floats]  # from α to one end of each group's total
ANY_GROUP = -1  # of a gap that may belong to any

# A sample may later be taken further, or be left half done. So a small share of the wealth reads it to each
# of these multiples of its time, and a multiple that it never reached is simply lost.
_DEPTHS = 2 ** (np.r_[-4:0, 1:9] / 2)


@dataclass(frozen=True, eq=False)
class Groups:
    """Splits the rows by group. Each group's total is its rows' residuals, plus the guess of the whole."""

    of_rows: Ints
    count: int

    def sums(self, lines: Floats) -> Floats:
        """Adds up a line for each of the first rows into a line for each group."""
        sums = np.zeros((self.count + 1, *lines.shape[1:]))
        np.add.at(sums, self.of_rows[: len(lines)], lines)
        return np.asarray(sums[:-1] + sums[ANY_GROUP])

    def occupied(self) -> tuple["Groups", Ints]:
        """The groups that have a row, and one for all the others; and each group's place among those."""
        own = np.unique(self.of_rows[self.of_rows != ANY_GROUP])
        places = np.full(self.count + 1, len(own))
        places[own], places[ANY_GROUP] = range(len(own)), ANY_GROUP
        return Groups(places[self.of_rows], len(own) + 1), places[:-1]


@dataclass(frozen=True, eq=False)
class Planned:
    """A population's draws, and the time to read them to."""

    draws: Draws
    time: float
    groups: Groups | None = None
    # Or else a fixed number n of N rows was drawn uniformly. With n/N for the time and for every tick, the
    # factor's mean is at most 1 too (Hoeffding, 1963, Theorem 4).
    by_clocks: bool = True


@dataclass(frozen=True, eq=False)
class Wealth:
    """For each group and bet, the log wealth is gain − exposure · total. The total has the stake's sign."""

    bets: Bets
    gains: Floats
    exposures: Floats

    def bound(self, alpha: float) -> Floats:
        """For each group, the end of its total that is wrong with a chance of α at most."""
        return self.bets.end * least_total(self.gains, self.exposures, self.bets.shares, alpha)


def wealth_at(sample: Planned, bets: Bets) -> Wealth:
    """One population's, at its time."""
    stakes = bets.capped()
    return Wealth(
        bets, _gains_at(sample, bets, stakes, np.array([[sample.time]]))[:, 0], stakes * sample.time
    )


def _gains_at(sample: Planned, bets: Bets, stakes: Floats, times: Floats) -> Floats:
    """For each group, time and bet. `times` is a column. No bet is made where drawn rows may be missing."""
    draws = sample.draws
    rows = int(np.searchsorted(draws.ticks, times.max(), side="right"))
    residuals = draws.residuals(bets, rows)
    moving = np.flatnonzero(residuals.any(axis=1))  # of a rare outcome, most rows neither win nor lose
    ticks, weights = draws.ticks[moving, None, None], draws.weights[moving, None, None]
    won = np.where(ticks <= times, stakes * residuals[moving, None], 0)
    lines = won / weights
    np.log1p(lines, out=lines)
    lines += np.multiply(won, times - ticks, out=won)
    groups = sample.groups and Groups(sample.groups.of_rows[moving], sample.groups.count)
    gains = groups.sums(lines) if groups else lines.sum(axis=0, keepdims=True)
    gains += stakes * times * draws.guessed(bets)
    return np.where(times <= draws.complete_to, gains, stakes * times * _worst(draws, bets))


def bound_of_pair(first: Bound, second: Bound, end: End, alpha: float) -> Floats:
    """One end of the sum of two totals, from bounds that hold wherever each sample stops.

    It is wrong only if one of them misses at a strict level, or both miss at a loose one.
    """
    strict, loose = 0.4 * alpha, math.sqrt(0.2 * alpha)
    sums = first(strict) + second(loose), first(loose) + second(strict)
    return np.asarray(np.min(sums, axis=0) if end == LOWER else np.max(sums, axis=0))


def wealth_of_series(samples: Sequence[Planned], bets: Bets) -> Wealth:
    """Against the sum of their totals. Here a stake is Λ, which each population divides by its time.

    >>> from cppol.stats.sampling.bet import UPPER, Guess
    >>> def night(rows, time):
    ...     ticks, zeros = np.linspace(0, time, rows), np.zeros(rows)
    ...     return Planned(Draws(ticks, zeros + 1, zeros, zeros, 1.1 * time, 1000, 0.0), time)
    >>> wealth = wealth_of_series([night(100, 0.1), night(200, 0.2)], Bets.of(UPPER, Guess(), 0.09))
    >>> round(float(wealth.bound(0.025)[0]))
    47
    """
    unplanned = 0.7 / len(samples) ** 1.5  # so that a long series loses little in all
    return Wealth(bets, np.asarray(sum(_gains(sample, bets, unplanned) for sample in samples)), bets.stakes)


def _gains(sample: Planned, bets: Bets, unplanned: float) -> Floats:
    """One population's factor: a mixture of its own time, of the other depths, and of no bet at all."""
    # A night has rows of only a few of thousands of classes, and the others all gain alike.
    groups, places = sample.groups.occupied() if sample.groups else (None, np.zeros(1, np.int64))
    sample, others = replace(sample, groups=groups), sample.time * _DEPTHS
    others = others[others <= sample.draws.complete_to] if sample.by_clocks else others[:0]
    times, share = np.append(sample.time, others)[:, None], unplanned / (len(_DEPTHS) + 1)
    stakes, worst = np.minimum(bets.stakes / times, bets.largest), _worst(sample.draws, bets)
    # What could not be staked safely takes the total at its worst.
    gains = _gains_at(sample, bets, stakes, times) + (bets.stakes - stakes * times) * worst
    top = gains.max(axis=1)
    mixed = np.append(1 - unplanned, np.full(len(others), share)) @ np.exp(gains - top[:, None])
    return np.asarray(np.logaddexp(top + np.log(mixed), bets.stakes * worst + math.log(share))[places])


def _worst(draws: Draws, bets: Bets) -> int:
    """The least that the total can be, with the stake's sign."""
    return 0 if bets.end == LOWER else -draws.population
