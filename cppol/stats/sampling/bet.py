"""The bet that turns sampled rows into bounds on a population's total.

Each row has a clock. It is drawn when that first ticks, at time T, and its weight w ≥ 1 is the clock's rate
then. Let d be a row's value less its prediction, and D the population's total of d. For a stake λ,

    ln M(t) = Σ ln(1 + λd/w) − λ·(t·D − Σ d·(t − T)),    both sums over the rows with T ≤ t,

is the log of a nonnegative martingale that starts at 1, and so is a fixed mixture over stakes. By Ville's
inequality it reaches 1/α with a chance of α at most. So each D at which it does is ruled out, at every t at
once: any reason to draw more rows is valid, and so is any number of looks.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats.results import Floats, Ints

End = Literal[1, -1]  # the sign of the stakes
LOWER: End = 1
UPPER: End = -1
MOST_AT_STAKE = 0.96  # of the wealth, on one row

# Stakes, with their shares. Large ones suit a few rows or a rare outcome, and small ones many rows.
_SPREAD = {8.0: 0.4, 4.0: 0.8, 2.0: 2.0, 1.4: 2.0, MOST_AT_STAKE: 1.5, 0.7: 1.2, 0.5: 1.0, 0.3: 1.0}
_SPREAD |= {0.16: 0.7, 0.08: 0.4, 0.04: 0.2, 0.02: 0.1, 0.008: 0.05}
_EVERY_LOOK = 4096  # beyond so many rows, the wealth is not looked at after each one
_CELLS_AT_ONCE = 2**22
_NEWTON_STEPS, _SOLVED = 40, 1e-9


class Guess(NamedTuple):
    """What a bet expects of a row's value: offset + slope · prediction. The two add up to 1 at most."""

    offset: float = 0.0
    slope: float = 0.0

    def largest_stake(self, end: End) -> float:
        """A row loses most when its value is 0 and its prediction 1, or for the upper end the reverse."""
        worst = self.offset + self.slope if end == LOWER else 1 - self.offset
        return MOST_AT_STAKE / worst if worst > 0 else math.inf


@dataclass(frozen=True, eq=False)
class Bets:
    """A mixture of bets, fixed before any label is read. Each array has an entry for each bet."""

    end: End
    stakes: Floats  # positive
    shares: Floats  # of the first wealth; they add up to 1
    offsets: Floats
    slopes: Floats
    largest: Floats  # the stake that no row can bankrupt

    @classmethod
    def of(cls, end: End, guess: Guess, stakes: ArrayLike, shares: ArrayLike = 1) -> "Bets":
        columns = np.atleast_1d(stakes, shares, *guess, guess.largest_stake(end))
        sizes, parts, *rest = (np.array(column, np.float64) for column in np.broadcast_arrays(*columns))
        return cls(end, sizes, parts / parts.sum(), *rest)

    @classmethod
    def mixed(cls, parts: Sequence[tuple[float, "Bets"]]) -> "Bets":
        """Each part with its share of the first wealth."""
        shares = np.concatenate([share * bets.shares for share, bets in parts])
        stakes, *rest = (
            np.concatenate([getattr(bets, name) for _, bets in parts])
            for name in ("stakes", "offsets", "slopes", "largest")
        )
        return cls(parts[0][1].end, stakes, shares / shares.sum(), *rest)

    def capped(self) -> Floats:
        """The stakes that are played."""
        return np.minimum(self.stakes, self.largest)


def spread(end: End, guesses: Mapping[Guess, float]) -> Bets:
    """Bets for a few rows or a million, and for any mean. Each guess has its share of the first wealth."""
    parts = []
    for guess, share in guesses.items():
        playable = [stake for stake in _SPREAD if stake <= guess.largest_stake(end)]
        parts.append((share, Bets.of(end, guess, playable, [_SPREAD[stake] for stake in playable])))
    return Bets.mixed(parts)


@dataclass(frozen=True, eq=False)
class Draws:
    """The first rows of a population, in the order of their ticks."""

    ticks: Floats
    weights: Floats
    values: Floats  # in [0, 1]; NaN for a gap
    predictions: Floats  # in [0, 1]
    complete_to: float  # every row that ticks before this time is here
    population: int
    predicted: float  # the population's total of the predictions

    def residuals(self, bets: Bets, rows: int | None = None, part: slice = slice(None)) -> Floats:
        """For each of the first rows and each bet: d, with the sign of the stake. A gap takes its worst."""
        values = np.nan_to_num(self.values[:rows], nan=0.0 if bets.end == LOWER else 1.0)
        guesses = bets.offsets[part] + np.outer(self.predictions[:rows], bets.slopes[part])
        return np.asarray(bets.end * (values[:, None] - guesses))

    def guessed(self, bets: Bets) -> Floats:
        """Each bet's guess of the total, with the sign of its stake."""
        return bets.end * (bets.offsets * self.population + bets.slopes * self.predicted)


def bound(draws: Draws, bets: Bets, alpha: float) -> float:
    """The end of the population's total that the bets are for. It is wrong with a chance of α at most.

    Each factor falls as its value moves to the worst, so an answer to a gap only narrows it.

    >>> ticks = np.arange(1, 201) / 10_000
    >>> values = np.r_[np.ones(2), np.zeros(198)]
    >>> draws = Draws(ticks, np.ones(200), values, np.zeros(200), 0.0201, 10_000, 0.0)
    >>> round(bound(draws, Bets.of(UPPER, Guess(), 0.8), 0.025))
    432
    """
    gains, exposures = _looks(draws, bets)
    total = -math.inf
    if len(gains):
        look = int(((gains + np.log(bets.shares * alpha)) / exposures).max(axis=1).argmax())
        # Move on to the look that is the richest at the total so far, until none rules out more.
        while (found := float(least_total(gains[look], exposures[look], bets.shares, alpha))) > total:
            total = found
            look = int(log_wealth(gains, exposures, bets.shares, total).argmax())
    return bets.end * total


def best_wealth(draws: Draws, bets: Bets, total: float) -> float:
    """The highest log wealth that the bets have reached against this total."""
    gains, exposures = _looks(draws, bets)
    return float(log_wealth(gains, exposures, bets.shares, bets.end * total).max(initial=0))


def _looks(draws: Draws, bets: Bets) -> tuple[Floats, Floats]:
    """For each look and bet, the log wealth is gain − exposure · total, where the total has the stake's sign.

    The lower end gains at a tick, and the upper end between ticks, so they look just after and just before.
    """
    answered = np.flatnonzero(~np.isnan(draws.values))
    if not len(answered):
        return np.zeros((0, len(bets.stakes))), np.zeros((0, len(bets.stakes)))
    rows = int(answered[-1]) + 1
    ticks, last = draws.ticks[:rows], _look_places(rows)
    following = np.append(draws.ticks[1:], draws.complete_to)[last]
    times = ticks[last] if bets.end == LOWER else np.where(np.isfinite(following), following, ticks[last])
    stakes, gains, step = bets.capped(), [], max(1, _CELLS_AT_ONCE // rows)
    for part in (slice(first, first + step) for first in range(0, len(stakes), step)):
        won = stakes[part] * draws.residuals(bets, rows, part)
        fixed = np.log1p(won / draws.weights[:rows, None]) - won * ticks[:, None]
        gains.append(fixed.cumsum(axis=0)[last] + won.cumsum(axis=0)[last] * times[:, None])
    exposures = np.outer(np.maximum(times, 1e-300), stakes)
    return np.hstack(gains) + exposures * draws.guessed(bets), exposures


def _look_places(rows: int) -> Ints:
    places = np.arange(rows)
    return np.flatnonzero((places % (1 + places // _EVERY_LOOK) ** 2 == 0) | (places == rows - 1))


def log_wealth(gains: Floats, exposures: Floats, shares: Floats, total: Floats | float) -> Floats:
    """Of the mixture, whose bets are on the last axis."""
    terms = gains - exposures * np.asarray(total)[..., None]
    top = terms.max(axis=-1)
    return np.asarray(top + np.log(np.exp(terms - top[..., None]) @ shares))


def least_total(gains: Floats, exposures: Floats, shares: Floats, alpha: float) -> Floats:
    """The least total at which the mixture's wealth is below 1/α. The bets are on the last axis."""
    gains = gains + np.log(shares * alpha)
    total = (gains / exposures).max(axis=-1, keepdims=True)
    # The log wealth is convex in the total, so Newton's steps stay on the safe side of the root.
    for _ in range(_NEWTON_STEPS):
        terms = np.exp(gains - exposures * total)
        wealth = terms.sum(axis=-1, keepdims=True)
        if wealth.max(initial=1) < 1 + _SOLVED:
            break
        total = total + np.log(wealth) * wealth / (terms * exposures).sum(axis=-1, keepdims=True)
    return np.asarray(total[..., 0])
