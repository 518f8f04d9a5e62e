"""The finite-sample prediction-powered mean."""

import zlib
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import hypergeom

from cppol.stats import checks
from cppol.stats.results import Floats, Interval
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.uniform_draws import BATCH_ROWS, KnownMean, uniform_bounds


def checked_bounds(bounds: ArrayLike) -> tuple[float, float]:
    ends = checks.numbers("bounds", bounds)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError(f"bounds must be (low, high) with low below high, got {bounds!r}")
    return float(ends[0]), float(ends[1])


def bounded_mean(
    y: ArrayLike,
    predicted: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float,
    bounds: tuple[float, float],
    *,
    from_pool: bool = False,
    seed: int = 0,
) -> Interval:
    """Bound the mean of `y`, which lies within `bounds`, at any sample size.

    The labeled rows and the pool are independent samples of one population, whose mean is the target. With
    `from_pool` the labeled rows are distinct pool rows, chosen uniformly, and the target is the pool's own
    mean. The predictions may be anything that was not fitted on these labels. Rows may come in any order:
    `seed` and the data together set a shuffle, and the level is an average over such shuffles. Labels of two
    values with useless predictions give too few samples to average over, so their interval is widened to
    hold the exact one for their count.

    >>> rng = np.random.default_rng(0)
    >>> pool, predicted = rng.beta(0.2, 0.8, 20_000), rng.beta(0.2, 0.8, 500)
    >>> interval = bounded_mean(rng.random(500) < predicted, predicted, pool, 0.05, (0, 1))
    >>> 0.14 < interval.lower < 0.2 < interval.upper < 0.26
    True
    """
    low, high = checked_bounds(bounds)
    labels = (checks.numbers("y", y, within=(low, high)) - low) / (high - low)
    guesses, pool = (
        np.clip((checks.numbers(name, values) - low) / (high - low), 0, 1)
        for name, values in (("predicted", predicted), ("pool_predicted", pool_predicted))
    )
    checks.same_length(y=labels, predicted=guesses)
    checks.level("delta", delta)
    n = len(labels)
    if from_pool and n > len(pool):
        raise ValueError(f"from_pool needs at most the pool's {len(pool)} rows in y, got {n}")
    about = "the pool's rows" if from_pool else "the population that the labeled rows and the pool are from"
    if not n:
        return Interval(
            low, high, "ppi-betting", "finite-sample", delta, about, note="There is no label yet."
        )
    # One fixed shuffle of inputs that are always sorted would lean the same way on every call.
    salts = [zlib.crc32(values.astype(np.float32).tobytes()) for values in (labels, guesses, pool)]
    rng = np.random.default_rng([checks.count("seed", seed), *salts])
    order = rng.permutation(n)
    if from_pool:
        mean = float(pool.mean())
        ends = uniform_bounds(labels[order], guesses[order], KnownMean(mean, len(pool)), delta)
    else:
        sample = rng.choice(pool, min(len(pool), BATCH_ROWS * n), replace=False)
        ends = uniform_bounds(labels[order], guesses[order], sample, delta)
    if len(np.unique(labels)) == 2 and _useless(guesses, labels):
        exact = _two_valued(labels, delta, len(pool) if from_pool else None)
        ends = min(ends[0], exact[0]), max(ends[1], exact[1]), ends[2]
    lower, upper, estimate = (min(low + (high - low) * end, high) for end in ends)
    note = f"Only {n} labels: four times as many would about halve the width." if n < 30 else ""
    return Interval(lower, upper, "ppi-betting", "finite-sample", delta, about, estimate, note)


def _useless(guesses: Floats, labels: Floats) -> bool:
    """Whether the predictions explain at most a tenth of the labels' variance."""
    covariance = np.cov(guesses, labels)
    return bool(covariance[0, 1] ** 2 <= 0.1 * covariance[0, 0] * covariance[1, 1])


def _two_valued(labels: Floats, delta: float, size: int | None) -> tuple[float, float]:
    """Exact bounds on the mean from how many labels have the higher value, in a pool of `size` if given."""
    n, low, high = len(labels), float(labels.min()), float(labels.max())
    hits = int((labels == high).sum())
    if size is None:
        lower, upper = map(float, clopper_pearson(hits, 0, n, delta))
    else:

        def fewest(count: int) -> int:
            return bisect_left(
                range(size), True, key=lambda k: hypergeom.sf(count - 1, size, k, n) > delta / 2
            )

        lower, upper = fewest(hits) / size, (size - fewest(n - hits)) / size
    return low + (high - low) * lower, low + (high - low) * upper
