"""Bounds that need only a count."""

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats.results import Floats


def clopper_pearson(
    positives: ArrayLike, gaps: ArrayLike, trials: int, delta: float, *, replaced: bool = True
) -> tuple[Floats, Floats]:
    """Both bounds on a rate, with each gap at its worst for each side.

    Without replacement the count is a sum of unequal coins, whose tails beyond one step from the mean are
    lighter than the binomial's (Hoeffding, 1956, Theorem 4). That leaves only large δ and a count of one.

    >>> [round(float(end), 4) for end in clopper_pearson(0, 0, 100, 0.05)]
    [0.0, 0.0362]
    """
    from scipy.special import betaincinv  # the records import this module, and `show` needs no SciPy

    hits = np.asarray(positives, dtype=np.float64)
    alpha = delta / 2 if replaced else min(delta / 2, 0.25)

    def lower(count: Floats) -> Floats:
        bound = betaincinv(np.maximum(count, 1), trials - np.maximum(count, 0) + 1, alpha)
        if not replaced:
            bound = np.where(count == 1, alpha / max(trials, 1), bound)
        return np.where(count > 0, np.nan_to_num(bound), 0.0)

    return lower(hits), 1 - lower(trials - hits - np.asarray(gaps))
