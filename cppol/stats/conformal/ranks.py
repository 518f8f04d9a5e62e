"""Where pool scores fall among the calibration scores. Counts from separate batches add up."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.integers import whole_numbers
from cppol.stats.results import Floats, Ints


def rank_counts(calibration_scores: ArrayLike, pool_scores: ArrayLike) -> Ints:
    """Cell j of m+1 counts the pool rows with exactly j calibration scores strictly below them.

    >>> rank_counts([0.2, 0.4], [0.1, 0.2, 0.3, 0.9]).tolist()
    [2, 1, 1]
    """
    calibration = np.sort(checks.numbers("calibration_scores", calibration_scores))
    pool = np.sort(checks.numbers("pool_scores", pool_scores))
    at_or_below = np.searchsorted(pool, calibration, side="right")
    return np.diff(at_or_below, prepend=0, append=len(pool)).astype(np.int64)


def conformal_p_values(calibration_scores: ArrayLike, pool_scores: ArrayLike) -> Floats:
    """(1 + the number of calibration scores at or above each pool score) / (m+1).

    A row that is exchangeable with the calibration rows has P(p ≤ t) ≤ t. Ties only raise p.

    >>> conformal_p_values([0.2, 0.4, 0.6], [0.1, 0.4, 0.9]).tolist()
    [1.0, 0.75, 0.25]
    """
    calibration = np.sort(checks.numbers("calibration_scores", calibration_scores))
    below = np.searchsorted(calibration, checks.numbers("pool_scores", pool_scores))
    return (len(calibration) + 1 - below) / (len(calibration) + 1)


def checked_counts(counts: ArrayLike) -> Ints:
    cells = whole_numbers("counts", counts)
    if not len(cells):
        raise ValueError("counts must have one cell more than there are calibration scores, got none")
    return cells


def cells_up_to(n_calibration: int, p_threshold: float) -> int:
    """How many of the p-values 1/(m+1), 2/(m+1), …, 1 are at most the threshold, as floats compare."""
    size = n_calibration + 1
    nearest = math.floor(size * p_threshold + 0.5)
    return nearest if nearest / size <= p_threshold else nearest - 1


def spread_ranks(n_calibration: int, per_mille: tuple[int, ...]) -> Ints:
    """The distinct ranks ⌈γ·m⌉, in integer arithmetic; none if there is no calibration score."""
    ranks = np.unique(-(-np.array(per_mille, dtype=np.int64) * n_calibration // 1000))
    return ranks[ranks > 0]
