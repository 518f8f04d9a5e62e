"""Bounds on the mean of the distribution that rows came from, and not of the rows at hand.

At the true mean μ of a value v in [0, 1], the factor 1 + λ·(v/μ − 1) has a mean of 1. So its product over
independent rows is a martingale, and so is a fixed mixture over stakes λ. By Ville's inequality the bound
holds at every number of rows at once.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from cppol.stats.results import Floats

_STAKES = np.geomspace(0.003, 0.9, 16)
_SHARES = _STAKES**0.75 / (_STAKES**0.75).sum()  # few rows are usual, and they want a large stake
_LEAST = 1e-9


def least_mean(values: Floats, alpha: float, scales: Floats | float = 1.0) -> float:
    """A lower bound that is wrong with a chance of α at most. For the upper bound, take 1 − `values`.

    The rows are in the order of their draw, and NaN is a gap that counts as 0. `scales` shrinks their stakes.

    >>> values = np.tile([1, 1, 0.5, 0], 50)
    >>> round(least_mean(values, 0.025), 2), round(1 - least_mean(1 - values, 0.025), 2)
    (0.53, 0.72)
    """
    stakes, known = np.outer(np.broadcast_to(scales, len(values)), _STAKES), np.nan_to_num(values)[:, None]

    def excess(mean: float) -> float:
        wealth = logsumexp(np.log1p(stakes * (known / mean - 1)).cumsum(axis=0), axis=1, b=_SHARES)
        return float(np.max(wealth)) + math.log(alpha)

    return float(brentq(excess, _LEAST, 1)) if len(values) and excess(_LEAST) > 0 else 0.0


def clock_scales(ticks: Floats, weights: Floats, fastest: float = 1) -> Floats:
    """The scales that make up for rows being drawn by clocks of unequal rates w ≥ 1.

    A row is drawn at time t with a density in proportion to w·exp(−wt). The scale is its inverse, times a
    function of t that keeps it at 1 or below. `fastest` is a rate that some row has, drawn or not.
    """
    most = weights.max(initial=fastest)
    excess = np.maximum((most - 1) * ticks - math.log(most), 0)
    return np.asarray(np.exp((weights - 1) * ticks - excess) / weights)
