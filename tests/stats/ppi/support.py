"""Run any PPI estimator by name, and count how often it misses."""

import numpy as np
from scipy.stats import binom

from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from cppol.stats.ppi.regression import ppi_logistic, ppi_ols, ppi_poisson

ESTIMATORS = {
    "mean": ppi_mean,
    "quantile": ppi_quantile,
    "ols": ppi_ols,
    "logistic": ppi_logistic,
    "poisson": ppi_poisson,
}
REGRESSIONS = ("ols", "logistic", "poisson")


def ends(interval):
    return np.array([np.atleast_1d(interval.lower), np.atleast_1d(interval.upper)])


def width(interval):
    return np.diff(ends(interval), axis=0)[0]


def misses(intervals, truth):
    """Counts of intervals above and below the truth: one row per side, one column per parameter."""
    lower, upper = np.stack([ends(interval) for interval in intervals], axis=1)
    return np.array([(lower > truth).sum(axis=0), (upper < truth).sum(axis=0)])


def valid(intervals, truth):
    """No side misses more often than δ/2, nor both than δ, beyond a 1-in-5,000 fluke."""
    counts, delta = misses(intervals, truth), intervals[0].delta
    per_side, in_all = binom.isf(2e-4, len(intervals), [delta / 2, delta])
    return counts.max() <= per_side and counts.sum(axis=0).max() <= in_all


def at_level(intervals, truth):
    """Valid, and not too cautious either."""
    fewest = binom.ppf(2e-4, len(intervals), intervals[0].delta)
    return valid(intervals, truth) and misses(intervals, truth).sum(axis=0).min() >= fewest
