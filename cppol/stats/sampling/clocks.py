"""A sample that may grow for any reason: each row is drawn when its own random clock first ticks."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.results import Floats, Interval, Ints
from cppol.stats.sampling import bet
from cppol.stats.sampling.betting import ordered

# Times by which a clock of rate 1 has ticked: nineteen times in twenty, and all but twice in a billion.
NEARLY_EVERY_ROW, EVERY_ROW = 3.0, 20.0

# With no prediction, a bet guesses that the outcome is rare, usual or in between.
_GUESSES = {bet.Guess(0.0): 0.6, bet.Guess(0.5): 0.15, bet.Guess(0.9): 0.25}
_RARE_STAKE, _RARE_SHARE = 0.85, 0.5  # it shows soonest that a rare outcome is below a limit


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """Every row, in the order of its draw."""

    rows: Ints  # indices
    ticks: Floats  # when each of `rows` is drawn
    weights: Floats  # the rate of each one's clock, scaled so that the least is 1


def design_sample(weights: ArrayLike, seed: int) -> SampleDesign:
    """Put rows in a random order, in which a row with twice the weight is twice as likely to come next.

    `weights` must be fixed before these rows' labels are seen. A weight of 3 for the rows that are likeliest
    to have a rare outcome, and 1 for the rest, works well. Poor weights cost labels, and never validity.

    >>> design = design_sample([1, 1, 3, 1], seed=0)
    >>> sorted(design.rows.tolist())
    [0, 1, 2, 3]
    """
    rates = checks.numbers("weights", weights)
    if not len(rates) or rates.min() <= 0:
        raise ValueError(f"weights must be positive, one for each row, got {min(rates, default='none')}")
    rates = rates / rates.min()
    ticks = np.random.default_rng(checks.count("seed", seed)).exponential(size=len(rates)) / rates
    rows = np.argsort(ticks, kind="stable")
    return SampleDesign(rows, ticks[rows], rates[rows])


def sample_interval(design: SampleDesign, outcomes: ArrayLike, delta: float = 0.05) -> Interval:
    """Bound the mean of an outcome in [0, 1] over all rows, from its values for a prefix of `design.rows`.

    It assumes only that the answers are right. With probability 1 − `delta` it holds at every prefix at
    once, so look as often as you like, and stop when you like. NaN is a gap, and takes its worst value on
    each side: it may hide anything, and filling it later only narrows the interval.

    >>> novel = np.arange(10_000) < 100
    >>> design = design_sample(np.ones(10_000), seed=0)
    >>> interval = sample_interval(design, novel[design.rows[:300]])
    >>> bool(interval.lower < 0.01 < interval.upper < 0.05)
    True
    """
    values, size = checks.numbers("outcomes", outcomes, within=(0, 1), gaps=True), len(design.rows)
    checks.level("delta", delta)
    if (drawn := len(values)) > size:
        raise ValueError(f"outcomes must be for at most the design's {size} rows, got {drawn}")
    reach = float(design.ticks[drawn]) if drawn < size else math.inf
    draws = bet.Draws(design.ticks[:drawn], design.weights[:drawn], values, np.zeros(drawn), reach, size, 0)
    rare = bet.Bets.of(bet.UPPER, bet.Guess(), _RARE_STAKE)
    upper = bet.Bets.mixed([(_RARE_SHARE, rare), (1 - _RARE_SHARE, bet.spread(bet.UPPER, _GUESSES))])
    totals = (bet.bound(draws, bets, delta / 2) for bets in (bet.spread(bet.LOWER, _GUESSES), upper))
    answered, seen = ~np.isnan(values), float(np.nansum(values))
    certain = seen / size, (seen + (size - int(answered.sum()))) / size
    lower, higher = ordered(next(totals) / size, next(totals) / size, certain)
    estimate, note = None, "No row has an answer yet."
    if answered.any():
        mean = np.average(values[answered], weights=1 / chances(draws.weights[answered], reach))
        estimate, gaps = min(max(float(mean), lower), higher), drawn - int(answered.sum())
        note = f"Gaps at {gaps} of {drawn} rows take their worst value." if gaps else ""
    return Interval(lower, higher, "sample-betting", "finite-sample", delta, "all the rows", estimate, note)


def chances(weights: Floats, time: float) -> Floats:
    """The chance that a clock of each rate has ticked by this time."""
    return np.asarray(-np.expm1(-weights * time))


def masses(ticks: Floats, weights: Floats, time: float, change: float = 0.0) -> Floats:
    """The rows that each drawn one stands for, as a multiple of those that a row of rate 1 does.

    Where the rates changed at some time, a later row's earlier rate is not known. So this mixes two unbiased
    estimates, by their precision: from the draws before the change, and from those after it for the rest.
    """
    unit = chances(np.ones(1), time)
    if not 0 < change < time:
        return np.asarray(unit / chances(weights, time))
    share = math.exp(change - time) * math.expm1(-change) / math.expm1(-time)
    early, late = share / chances(weights, change) + 1 - share, (1 - share) / chances(weights, time - change)
    return np.asarray(unit * np.where(ticks <= change, early, late))


def first_ticks(count: int, population: int, rng: np.random.Generator) -> Floats:
    """The times of the first few ticks among so many clocks of rate 1."""
    return np.asarray(np.cumsum(rng.exponential(size=count) / (population - np.arange(count))))
