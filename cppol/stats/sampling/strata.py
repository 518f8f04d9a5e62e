"""Bounds on a total over strata whose sample sizes may depend on the labels of earlier strata.

A draw that stands for W rows multiplies the wealth by 1 + Λ·W·v. Over a stratum these factors have a mean
of at most exp(Λ·its total of v), whatever its number of draws. So for each Λ the wealth times
exp(−Λ·the total so far) is a supermartingale, and so is a mixture over Λ.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from cppol.stats.results import Bools, Floats

_RUNGS = np.arange(-10, 7)
_LOG_PRIOR = -np.log((1 + _RUNGS**2) * (1 / (1 + _RUNGS**2)).sum())
_MOST_AT_STAKE, _USUAL_AT_STAKE = 0.9, 0.6
RATIOS: Floats = expit(np.linspace(-5, 7, 81))  # the values that a ratio's lower bound can take


@dataclass(frozen=True, eq=False)
class Strata:
    """The draws of all strata. The last two fields only tune the stakes, and must owe nothing to a label."""

    weights: Floats  # the rows that each draw stands for
    mean_weights: Floats  # for each draw, its stratum's rows divided by its draws
    heaviest: Floats  # for each draw, the largest weight that it could have had
    usual_weight: float
    usual_draws: float

    def ladder(self, variance: float, alpha: float) -> Floats:
        """Values of Λ around the best for a guess of a draw's variance."""
        best = math.sqrt(-2 * math.log(alpha) / (self.usual_draws * max(variance, 1e-9)))
        return np.asarray(min(best, _USUAL_AT_STAKE) / self.usual_weight * 1.5**_RUNGS)

    def stakes(self, ladder: Floats, draws: Bools) -> Floats:
        """For each Λ and each of these draws. A stratum with few draws stakes less, to avoid ruin."""
        return np.minimum(ladder[:, None], _MOST_AT_STAKE / self.heaviest[draws]) * self.weights[draws]

    def start(self, ladder: Floats) -> Floats:
        """Each Λ's log wealth before any draw. What a stratum does not stake counts as rows with v = −1."""
        unstaked = np.maximum(ladder[:, None] - _MOST_AT_STAKE / self.heaviest, 0)
        return np.asarray(_LOG_PRIOR - unstaked @ self.mean_weights)


def least_total(strata: Strata, values: Floats, variance: float, alpha: float) -> float:
    """A lower bound on the strata's total of a value of −1 or more. `variance` is a guess of a draw's.

    Lowering any of the draws' values can only lower the bound.

    >>> each = np.full(1000, 10.0)  # 1,000 draws from 10,000 rows
    >>> round(least_total(Strata(each, each, each, 10, 1000), np.r_[np.ones(100), np.zeros(900)], 0.1, 0.025))
    734
    """
    ladder, moves = strata.ladder(variance, alpha), values != 0
    wealth = strata.start(ladder) + np.log1p(strata.stakes(ladder, moves) * values[moves]).sum(axis=1)
    wealth += math.log(alpha)
    total = float((wealth / ladder).max())
    # The mixture's logarithm is convex, so Newton's steps stay on the safe side of the root.
    for _ in range(4):
        mixed = np.logaddexp.reduce(terms := wealth - ladder * total)
        total += float(mixed / (np.exp(terms - mixed) @ ladder))
    return total


def least_ratio(
    strata: Strata, marks: Floats, known: tuple[float, float], alpha: float, *, chosen: bool
) -> float:
    """A lower bound on hits/(hits + misses). Each draw's mark is 1 for a hit, −1 for a miss, or 0.

    `known` has hits and misses to add to the strata's own, and may be negative. With `chosen`, labels had
    a say in which strata there are. The true ratio is then random, so the ratios tested share the wealth.
    """
    ladder = strata.ladder(0.0, alpha)
    odds = 1 / RATIOS - 1  # a hit is worth so much and a miss −1, so the total is 0 at the true ratio
    wealth = np.log1p(np.multiply.outer(odds, strata.stakes(ladder, marks > 0))).sum(axis=2)
    wealth += strata.start(ladder) + np.log1p(-strata.stakes(ladder, marks < 0)).sum(axis=1)
    wealth = logsumexp(wealth + np.outer(known[0] * odds - known[1], ladder), axis=1)
    if chosen:
        wealth = np.logaddexp.accumulate(wealth[::-1])[::-1] - math.log(len(RATIOS))
    ruled_out = int(np.cumprod(wealth >= -math.log(alpha)).sum())
    return float(RATIOS[ruled_out - 1]) if ruled_out else 0.0
