"""One failure budget for the simulations of labeled intervals."""

from scipy.optimize import brentq
from scipy.stats import binom

from cppol.stats.sampling.binomial import clopper_pearson


def within_level(misses, level):
    """Whether so few of these runs missed that a method at exactly `level` would do worse once in 1,000."""
    return sum(misses) <= binom.ppf(0.999, len(misses), level)


def uniform_labels(width, rate, delta=0.05):
    """The labels that a uniform sample with Clopper-Pearson needs for an interval so wide."""

    def excess(n):
        lower, upper = clopper_pearson(rate * n, 0, n, delta)
        return upper - lower - width

    return brentq(excess, 20, 1e7)
