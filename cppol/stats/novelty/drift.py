"""Do the newest known anchors score higher than the older ones, class by class?"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.integers import group_codes
from cppol.stats.results import Floats, Guarantee, Ints

_NEWEST_DAYS = (1, 2, 4, 8, 16)
# The shortest step has the fewest rows yet matters most to tonight, so it takes about half of δ.
_HEAD_START = 0.6
_MOST_ROWS_TO_PERMUTE = 20_000
_ENOUGH_EXCEEDANCES = 20
_MOST_PERMUTATIONS = 20_000
_BLOCK = 50


@dataclass(frozen=True)
class Drift:
    """A one-sided test; without drift, `drifted` is true with probability at most `delta`."""

    p_value: float
    drifted: bool
    method: str
    guarantee: Guarantee
    delta: float
    about: str = "the calibration rows"
    note: str = ""


def score_drift(
    older_scores: ArrayLike,
    older_groups: ArrayLike,
    newer_scores: ArrayLike,
    newer_groups: ArrayLike,
    delta: float = 0.05,
) -> Drift:
    """A rank test of whether the newer rows score higher, within groups such as the predicted class.

    Its null is that old and new rows are exchangeable within each group, so a change in the groups'
    sizes is not drift. The p-value is exact up to 20,000 rows, by permutation, and normal beyond.

    >>> older = np.linspace(0, 1, 50)
    >>> score_drift(older, [0] * 50, older + 0.5, [0] * 50).drifted
    True
    """
    older = checks.numbers("older_scores", older_scores)
    newer = checks.numbers("newer_scores", newer_scores)
    codes, _ = group_codes(older_groups=older_groups, newer_groups=newer_groups)
    checks.same_length(older_scores=older, older_groups=codes[0])
    checks.same_length(newer_scores=newer, newer_groups=codes[1])
    ages = np.repeat([1, 0], [len(older), len(newer)])
    return drift_by_age(np.concatenate([older, newer]), np.concatenate(codes), ages, delta)


def drift_by_age(scores: ArrayLike, groups: ArrayLike, age_days: ArrayLike, delta: float = 0.05) -> Drift:
    """`score_drift` over a whole window, against a trend and a step 1, 2, 4, 8 or 16 days back.

    It tests the largest of these contrasts, so `delta` covers them together. Steps count only the
    days that have rows. A window of one day gives a p-value of 1.

    >>> ages = np.arange(280) % 28
    >>> drift_by_age(np.linspace(0, 1, 280) - ages / 28, np.zeros(280), ages).drifted
    True
    """
    checks.level("delta", delta)
    values = checks.numbers("scores", scores)
    ages = checks.numbers("age_days", age_days, within=(0, np.inf))
    (codes,), _ = group_codes(groups=groups)
    checks.same_length(scores=values, groups=codes, age_days=ages)
    # A canonical order, so that the order of the rows in a file cannot change the result.
    order = np.lexsort((values, ages, codes))
    codes = codes[order]
    ranks = _centred_ranks(values[order], codes)
    contrasts = _contrasts(ages[order], codes, ranks)
    if not len(contrasts):
        note = "Too few rows: the test needs a group with differing scores on at least two days."
        return Drift(1.0, False, "permutation", "finite-sample", delta, note=note)
    largest = float(_largest(ranks, contrasts))
    if len(values) > _MOST_ROWS_TO_PERMUTE:
        p_value = min(1.0, float(scipy.special.ndtr(_head_starts(contrasts) - largest).sum()))
        return Drift(p_value, p_value <= delta, "normal", "asymptotic", delta)
    p_value = _permutation_p_value(largest, contrasts, ranks, codes, delta)
    return Drift(p_value, p_value <= delta, "permutation", "finite-sample", delta)


def _centred_ranks(scores: Floats, codes: Ints) -> Floats:
    """Mid-ranks within each group, scaled to (−½, ½); `codes` is sorted."""
    keys = codes * len(scores) + np.unique(scores, return_inverse=True)[1]
    _, tie, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    sizes = np.bincount(codes)
    middle = (np.cumsum(repeats) - (repeats - 1) / 2)[tie] - (np.cumsum(sizes) - sizes)[codes]
    return np.asarray(middle / (sizes[codes] + 1) - 0.5, dtype=np.float64)


def _contrasts(ages: Floats, codes: Ints, ranks: Floats) -> Floats:
    """Weights whose product with the ranks has mean 0 and variance 1 under permutation."""
    days = np.unique(ages)
    shapes = [(ages < days[newest]).astype(np.float64) for newest in _NEWEST_DAYS if newest < len(days)]
    if len(days) > 2:
        shapes.append((days[0] - ages) / (days[-1] - days[0]))
    sizes = np.bincount(codes)
    rank_variance = np.bincount(codes, ranks**2) / np.maximum(sizes - 1, 1)
    contrasts = []
    for shape in shapes:
        centred = shape - (np.bincount(codes, shape) / sizes)[codes]
        variance = centred**2 @ rank_variance[codes]
        if variance > 1e-18:
            contrasts.append(centred / math.sqrt(variance))
    return np.array(contrasts)


def _head_starts(contrasts: Floats) -> Floats:
    return np.where(np.arange(len(contrasts)) == 0, _HEAD_START, 0.0)


def _largest(ranks: Floats, contrasts: Floats) -> Floats:
    return np.asarray((ranks @ contrasts.T + _head_starts(contrasts)).max(axis=-1))


def _permutation_p_value(
    largest: float, contrasts: Floats, ranks: Floats, codes: Ints, delta: float
) -> float:
    """Besag and Clifford's Monte Carlo p-value, which stays exact while stopping early on calm data."""
    # One fixed set of permutations for each size would err the same way on every call.
    rng = np.random.default_rng([len(ranks), round(abs(largest) * 1e6)])
    limit = min(math.ceil(_ENOUGH_EXCEEDANCES / delta), _MOST_PERMUTATIONS)
    edges = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    shuffled = np.tile(ranks[np.lexsort((ranks, codes))], (_BLOCK, 1))
    exceedances: list[int] = []
    for done in range(0, limit, _BLOCK):
        for start, end in pairwise(edges):
            rng.permuted(shuffled[:, start:end], axis=1, out=shuffled[:, start:end])
        reached = _largest(shuffled, contrasts) >= largest - 1e-9
        exceedances.extend((done + 1 + np.flatnonzero(reached)).tolist())
        if len(exceedances) >= _ENOUGH_EXCEEDANCES:
            return _ENOUGH_EXCEEDANCES / exceedances[_ENOUGH_EXCEEDANCES - 1]
    return (len(exceedances) + 1) / (done + _BLOCK + 1)
