"""A lower bound on the novel mass that compares rows only within their predicted class."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.integers import group_codes, indices, whole_numbers
from cppol.stats.results import Floats, Interval, Ints

_PERCENTS: Ints = np.array([60, 80, 93])
_LEAST_RANK = 3
_USEFUL_GROUP_SIZE = 10
# Chernoff's λ is searched on these multiples of the value that a normal law would choose.
_TILTS = 2.0 ** np.linspace(-2, 4, 49)


def mix_robust_bound(
    calibration_scores: ArrayLike,
    calibration_groups: ArrayLike,
    pool_scores: ArrayLike,
    pool_groups: ArrayLike,
    delta: float = 0.05,
) -> Interval:
    """A lower bound on the pool's novel share that a change in the groups' sizes cannot raise.

    Groups are any labels, usually the predicted class. If known rows are exchangeable with the
    calibration rows within each group, and groups are independent, the bound is wrong with probability
    at most `delta`. Drift inside a group breaks it.

    >>> scores = np.concatenate([np.linspace(0, 0.1, 500), np.linspace(0.4, 0.5, 500)])
    >>> groups = ["easy"] * 500 + ["hard"] * 500
    >>> mix_robust_bound(scores, groups, scores[500:], groups[500:]).lower
    0.0
    """
    calibration = checks.numbers("calibration_scores", calibration_scores)
    pool = checks.numbers("pool_scores", pool_scores)
    (own, other), n_groups = group_codes(calibration_groups=calibration_groups, pool_groups=pool_groups)
    checks.same_length(pool_scores=pool, pool_groups=other)
    thresholds = group_thresholds(calibration, own, n_groups)
    at_or_below = [np.bincount(other[pool <= level[other]], minlength=n_groups) for level in thresholds.T]
    sizes = np.bincount(own, minlength=n_groups), np.bincount(other, minlength=n_groups)
    return mix_robust_from_counts(*sizes, np.column_stack(at_or_below), delta)


def group_thresholds(calibration_scores: ArrayLike, calibration_groups: ArrayLike, n_groups: int) -> Floats:
    """Each group's calibration score at each level; infinite where it counts as wholly known.

    >>> group_thresholds([0.1, 0.2, 0.3, 0.4, 0.5], [0, 0, 0, 0, 0], n_groups=2).tolist()
    [[0.3, 0.4, 0.5], [inf, inf, inf]]
    """
    scores = checks.numbers("calibration_scores", calibration_scores)
    groups = indices("calibration_groups", calibration_groups, checks.count("n_groups", n_groups))
    checks.same_length(calibration_scores=scores, calibration_groups=groups)
    sizes = np.bincount(groups, minlength=n_groups)
    ranks = _ranks(sizes)
    usable = ranks >= _LEAST_RANK
    positions = (np.cumsum(sizes) - sizes)[:, None] + ranks - 1
    thresholds = np.full(ranks.shape, np.inf)
    thresholds[usable] = scores[np.lexsort((scores, groups))][positions[usable]]
    return thresholds


def mix_robust_from_counts(
    calibration_sizes: ArrayLike, pool_sizes: ArrayLike, at_or_below: ArrayLike, delta: float = 0.05
) -> Interval:
    """`mix_robust_bound` from each group's sizes and its pool rows at or below `group_thresholds`.

    >>> round(mix_robust_from_counts([1000], [1000], [[300, 400, 465]]).lower, 2)
    0.46
    """
    checks.level("delta", delta)
    anchors = whole_numbers("calibration_sizes", calibration_sizes)
    pool = whole_numbers("pool_sizes", pool_sizes)
    counts = whole_numbers("at_or_below", at_or_below, ndim=2)
    checks.same_length(calibration_sizes=anchors, pool_sizes=pool, at_or_below=counts)
    if counts.shape[1] != len(_PERCENTS) or (counts > pool[:, None]).any():
        raise ValueError(
            f"at_or_below must have {len(_PERCENTS)} columns of counts in [0, pool_sizes], got {counts}"
        )
    n_pool = int(pool.sum())
    known = float(n_pool)
    for ranks, below in zip(_ranks(anchors).T, counts.T, strict=True):
        used = (ranks >= _LEAST_RANK) & (pool > 0)
        if used.any():
            estimate = pool[~used].sum() + np.sum(below[used] * (anchors[used] + 1.0) / ranks[used])
            margin = _chernoff_margin(anchors[used], ranks[used], pool[used], delta / len(_PERCENTS))
            known = min(known, estimate + margin)
    lower = 1 - known / n_pool if n_pool else 0.0
    note = _shortage_note(anchors, pool)
    return Interval(float(lower), 1.0, "mix_robust", "finite-sample", delta, "the pool's rows", note=note)


def _ranks(sizes: Ints) -> Ints:
    return (sizes[:, None] * _PERCENTS + 99) // 100


def _chernoff_margin(anchors: Ints, ranks: Ints, pool: Ints, delta: float) -> float:
    """How far the estimated number of known rows may fall short. Any λ gives a valid margin."""
    cost = math.log(1 / delta)
    variance = np.sum(pool * (anchors + 1 - ranks) / ranks * (1 + pool / (anchors + 1)))
    tilts = math.sqrt(2 * cost / variance) * _TILTS
    return float(np.min((_log_mgf(tilts[:, None], anchors, ranks, pool).sum(axis=1) + cost) / tilts))


def _log_mgf(tilt: Floats, anchors: Ints, ranks: Ints, pool: Ints) -> Floats:
    """An upper bound on λN + log E[(1 − aU)^N], for U ~ Beta(r, s − r), s = m+1, a = 1 − exp(−λs/r).

    For any u, (1 − aU)^N ≤ (1 − au)^N·(1 + t(U − u)/s)^(−s) with t = Na/(1 − au), and the mean of
    the right side has a closed form. So no quadrature is needed, and an inexact u is still safe.
    """
    size, rows = anchors + 1.0, pool.astype(np.float64)
    a = -np.expm1(-tilt * size / ranks)
    linear = (rows + ranks) * a + size
    u = 2 * ranks / (linear + np.sqrt(np.maximum(linear**2 - 4 * a * (rows + size) * ranks, 0)))
    slope = rows * a / (1 - a * u) / size
    moment = -ranks * np.log1p(slope * (1 - u)) - (size - ranks) * np.log1p(-slope * u)
    return np.asarray(rows * (tilt + np.log1p(-a * u)) + moment, dtype=np.float64)


def _shortage_note(anchors: Ints, pool: Ints) -> str:
    if not pool.any():
        return "The pool has no rows: the bound needs some."
    thin = (anchors < _USEFUL_GROUP_SIZE) & (pool > 0)
    share = pool[thin].sum() / pool.sum()
    if share < 0.25:
        return ""
    return (
        f"Too few rows: {share:.0%} of the pool is in groups with under {_USEFUL_GROUP_SIZE} calibration "
        f"rows. It takes {(_USEFUL_GROUP_SIZE - anchors[thin]).sum():,} more to fill those groups."
    )
