"""The prediction-powered quantile, by testing the distribution function at every observed value."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.ppi.sampling import ABOUT, Sampling, describe_sampling
from cppol.stats.results import Floats, Interval


def ppi_quantile(
    y: ArrayLike,
    predicted: ArrayLike,
    pool_predicted: ArrayLike,
    q: float,
    delta: float = 0.05,
    *,
    from_pool: bool = False,
    inclusion: ArrayLike | None = None,
    weight: float | None = None,
) -> Interval:
    """An interval for the smallest t with P(y ≤ t) ≥ q.

    The assumptions and options are those of `ppi_mean`. In the limit the interval misses with
    probability at most `delta`, with or without ties; where y is discrete it may rightly be one value.
    An end that the labels cannot reach is infinite, with a note. The cost is one sort of the pool.

    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(10, 1, 10_300)
    >>> guess = y + rng.normal(0, 0.2, 10_300)
    >>> median = ppi_quantile(y[:300], guess[:300], guess[300:], 0.5)
    >>> median.lower < 10 < median.upper, round(median.upper - median.lower, 1)
    (True, 0.2)
    """
    checks.level("q", q)
    checks.level("delta", delta)
    labels, guesses, pool, sampling = describe_sampling(
        y, predicted, pool_predicted, from_pool=from_pool, inclusion=inclusion, weight=weight
    )
    if note := sampling.shortage(labels):
        return Interval(-np.inf, np.inf, "ppi-quantile", "asymptotic", delta, ABOUT, note=note)

    # The estimated distribution function is constant from each edge up to the next.
    edges = np.unique(np.concatenate([[-np.inf, np.inf], labels, guesses, pool]))
    cdf, margin = _band(
        edges[:-1], labels, guesses, pool, sampling, q, -float(scipy.special.ndtri(delta / 2))
    )
    # The true function is at least q at the quantile, and at most q just below it.
    lower = float(edges[np.argmax(cdf + margin >= q)])
    upper = float(edges[np.flatnonzero(cdf - margin <= q)[-1] + 1])
    # Counting the steps below q is a crossing point that wiggles in the estimate cannot mislead.
    estimate = float(edges[np.clip(np.sum(cdf < q - 1e-12), 1, len(edges) - 2)])
    note = sampling.note
    if np.isinf([lower, upper]).any():
        needed = int(np.ceil((scipy.special.ndtri(delta / 2) ** 2 + 1) / min(q, 1 - q)))
        note = f"too few labels lie beyond the {q:g} quantile to bound both sides: it takes about {needed}"
    return Interval(lower, upper, "ppi-quantile", "asymptotic", delta, ABOUT, estimate, note)


def _band(
    at: Floats, y: Floats, predicted: Floats, pool: Floats, sampling: Sampling, q: float, z: float
) -> tuple[Floats, Floats]:
    """The estimate of P(y ≤ t) at each t, and how far it may lie from q if q is its true value."""
    weights, noise = sampling.weights, sampling.noise
    by_label, by_guess = _below(at, y, weights), _below(at, predicted, weights)
    by_pool = np.searchsorted(np.sort(pool), at, side="right") / max(len(pool), 1)

    # Σ noise·(a − ā)(b − b̄) for the indicators of y and of the prediction, from running sums.
    total, label_noise, guess_noise = noise.sum(), _below(at, y, noise), _below(at, predicted, noise)
    alone = label_noise * (1 - 2 * by_label) + total * by_label**2
    cost = guess_noise * (1 - 2 * by_guess) + total * by_guess**2
    cost += sampling.pool_noise(by_guess * (1 - by_guess), by_pool * (1 - by_pool))
    gain = _below(at, np.maximum(y, predicted), noise)
    gain += by_label * (total * by_guess - guess_noise) - by_guess * label_noise
    weight: Floats | float | None = sampling.weight
    if weight is None:
        weight = np.clip(np.divide(gain, cost, out=np.zeros_like(gain), where=cost > 1e-12 * total), 0, 1)
    saved = weight * (2 * gain - weight * cost)
    if sampling.from_pool:
        alone += by_label * (1 - by_label) / len(pool)

    # The sample variance vanishes in the tails. So, as Wilson does, take the labels' variance as it would
    # be at q, and keep the share that the predictions leave, as if a heavy label had contradicted them.
    heaviest, squares = weights.max(), _below(at, y, weights**2)
    below = (squares + heaviest**2) / (by_label + heaviest)
    above = (weights @ weights - squares + heaviest**2) / (1 - by_label + heaviest)
    left = 1 - np.maximum(saved, 0) / (alone + np.sum(weights**4) / (weights @ weights))
    variance = left * q * (1 - q) * ((1 - q) * below + q * above) + np.maximum(-saved, 0)
    continuity = left * ((1 - q) * below + q * above) / 2
    return by_label + weight * (by_pool - by_guess), z * np.sqrt(variance) + continuity


def _below(at: Floats, values: Floats, amounts: Floats) -> Floats:
    """The sum of `amounts` over the values at or below each point."""
    order = np.argsort(values)
    return np.append(0.0, np.cumsum(amounts[order]))[np.searchsorted(values[order], at, side="right")]
