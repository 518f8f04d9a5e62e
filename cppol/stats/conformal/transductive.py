"""False coverage over a whole batch, at a level that may be chosen from the data.

From Gazin, Blanchard and Roquain, "Transductive conformal inference with adaptive scores".
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.conformal.ranks import cells_up_to
from cppol.stats.conformal.sets import METHODS, checked_probabilities, class_scores
from cppol.stats.results import Floats, Interval


@dataclass(frozen=True)
class CappedLevel:
    """The smallest `alpha` that meets a cap, its `quantile`, and the bound that survives the choice."""

    alpha: float
    quantile: float
    false_coverage: Interval


def transductive_margin(n_calibration: int, n_test: int, delta: float) -> float:
    """How far the share of p-values at or below t may exceed ⌊(n+1)t⌋/(n+1), for all t at once.

    For exchangeable calibration and test scores it is exceeded with probability at most `delta`.

    >>> round(transductive_margin(1000, 1000, delta=0.05), 6)
    0.067538
    """
    n, m = checks.count("n_calibration", n_calibration), checks.count("n_test", n_test)
    cost = math.log(1 / checks.level("delta", delta))
    if not n or not m:
        return 1.0
    effective = n * m / (n + m)
    slope = 2 * math.sqrt(2 * math.pi) * effective / math.sqrt(n + m)
    margin = 1.0
    # Each step stays above the fixed point, and at least halves the distance to it.
    for _ in range(60):
        margin = min(1.0, math.sqrt((cost + math.log1p(slope * margin)) / (2 * effective)))
    return margin


def false_coverage_bound(
    n_calibration: int, n_test: int, alpha: float, delta: float = 0.05, *, known_at_least: int | None = None
) -> Interval:
    """An upper bound on the share of a batch whose conformal set misses, for every `alpha` at once.

    Known rows must be exchangeable with the calibration rows. If the batch may hold novel rows,
    `upper` still bounds the missed known rows as a share of all `n_test` rows. To bound them as a share
    of the known rows, give `known_at_least`, which takes labels: no label-free bound supplies it.

    >>> round(false_coverage_bound(1000, 1000, alpha=0.1).upper, 3)
    0.167
    """
    n, rows = checks.count("n_calibration", n_calibration), checks.count("n_test", n_test)
    about = "missed known rows, as a share of the batch"
    if known_at_least is not None:
        if checks.count("known_at_least", known_at_least) > rows:
            raise ValueError(f"known_at_least must lie in [0, n_test = {rows}], got {known_at_least}")
        rows, about = known_at_least, "missed known rows, as a share of the known rows"
    cells = cells_up_to(n, checks.share("alpha", alpha))
    margin = transductive_margin(n, rows, delta)
    upper = min(1.0, cells / (n + 1) + margin) if cells else 0.0
    note = ""
    if cells and margin > 0.25:
        needed = math.ceil(100 * (math.log(1 / delta) + 1.5))
        note = (
            f"Too few rows: a margin of 0.1 takes about {needed:,} calibration rows and as many known rows."
        )
    return Interval(0.0, upper, "transductive-dkw", "finite-sample", delta, about, note=note)


def cap_set_size(
    calibration_scores: ArrayLike,
    pool_probabilities: ArrayLike,
    max_size: int,
    delta: float = 0.05,
    *,
    method: str = "lac",
    known_at_least: int | None = None,
) -> CappedLevel:
    """The smallest level at which no pool row's set holds more than `max_size` classes.

    `calibration_scores` come from `nonconformity` with the same `method`. The guarantee is that of
    `false_coverage_bound`.

    >>> cap_set_size([0.1, 0.2, 0.8], [[0.7, 0.3], [0.9, 0.1]], max_size=1).quantile
    0.2
    """
    checks.choice("method", method, METHODS)
    scores = np.sort(checks.numbers("calibration_scores", calibration_scores))
    table = checked_probabilities("pool_probabilities", pool_probabilities)
    size = checks.count("max_size", max_size, 1)
    if size >= table.shape[1] or not len(table):
        return _at_rank(scores, len(scores) + 1, len(table), delta, known_at_least)
    first_too_many = np.partition(class_scores(table, method), size, axis=1)[:, size].min()
    return _at_rank(scores, int(np.sum(scores < first_too_many)), len(table), delta, known_at_least)


def cap_interval_length(
    calibration_residuals: ArrayLike,
    n_test: int,
    max_length: float,
    delta: float = 0.05,
    *,
    known_at_least: int | None = None,
) -> CappedLevel:
    """The smallest level at which the intervals prediction ± quantile are at most `max_length` long.

    Residuals are y − prediction, with or without their sign. The guarantee is that of
    `false_coverage_bound`. If no residual is small enough, the intervals are empty and `alpha` is 1.

    >>> capped = cap_interval_length([-1, 2, 5], n_test=10, max_length=6)
    >>> capped.alpha, capped.quantile
    (0.5, 2.0)
    """
    scores = np.sort(np.abs(checks.numbers("calibration_residuals", calibration_residuals)))
    length = checks.numbers("max_length", max_length, ndim=0, within=(0, np.inf))
    return _at_rank(scores, int(np.sum(2 * scores <= length)), n_test, delta, known_at_least)


def _at_rank(scores: Floats, rank: int, n_test: int, delta: float, known_at_least: int | None) -> CappedLevel:
    alpha = (len(scores) + 1 - rank) / (len(scores) + 1)
    quantile = float(np.concatenate([[-np.inf], scores, [np.inf]])[rank])
    bound = false_coverage_bound(len(scores), n_test, alpha, delta, known_at_least=known_at_least)
    return CappedLevel(alpha, quantile, bound)
