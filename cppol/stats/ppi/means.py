"""The prediction-powered mean."""

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.ppi.equation import Equation
from cppol.stats.ppi.sampling import ABOUT, describe_sampling
from cppol.stats.ppi.sandwich import sandwich
from cppol.stats.results import Interval
from cppol.stats.sampling.bounded_mean import bounded_mean, checked_bounds


def ppi_mean(
    y: ArrayLike,
    predicted: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float = 0.05,
    bounds: tuple[float, float] | None = None,
    *,
    from_pool: bool = False,
    inclusion: ArrayLike | None = None,
    weight: float | None = None,
    seed: int = 0,
) -> Interval:
    """An interval for the mean of y, from a few labels and many predictions.

    Assumes that the labeled rows and the pool are random draws from one population, and that the
    predictions were not fitted on these labels (see `cross_fit`). They may be as wrong as they like.

    With `bounds=(low, high)` on y, the interval misses with probability at most `delta` at any sample
    size; `seed` fixes the order in which the labels are read. Without bounds that is true only in the
    limit, and fewer than 10 labels or constant labels give (−∞, ∞) and a note.

    All the `ppi_` estimators take these options:

    - `from_pool`: False if the labeled rows are a separate sample; True if they were picked from the
      pool, whose predictions then include theirs. With `bounds`, True makes the target the pool's own mean.
    - `inclusion`: each labeled row's chance of being picked, if rows were picked independently with
      unequal chances. Every row of the population needs a chance above 0.
    - `weight`: the imputer's weight, from 0 (labels alone) to 1 (plain PPI). By default it is tuned
      for the least variance (PPI++), whatever `delta` is.

    >>> rng = np.random.default_rng(0)
    >>> guess = rng.normal(5, 1, 10_200)
    >>> y = guess[:200] + rng.normal(1, 0.3, 200)
    >>> mean = ppi_mean(y, guess[:200], guess[200:])
    >>> mean.lower < 6 < mean.upper, round(mean.upper - mean.lower, 1), mean.guarantee
    (True, 0.1, 'asymptotic')
    """
    checks.level("delta", delta)
    within = (-np.inf, np.inf) if bounds is None else _range(bounds, inclusion, weight)
    labels, guesses, pool, sampling = describe_sampling(
        y, predicted, pool_predicted, from_pool=from_pool, inclusion=inclusion, weight=weight, within=within
    )
    if bounds is not None:
        return bounded_mean(labels, guesses, pool, delta, within, from_pool=from_pool, seed=seed)
    average = np.array([sampling.weights @ labels])
    if note := sampling.shortage(labels):
        note += "; bounds=(low, high) gives a finite interval from any labels"
        estimate = float(average[0]) if len(labels) else None
        return Interval(-np.inf, np.inf, "ppi-mean", "asymptotic", delta, ABOUT, estimate, note)
    one = np.eye(1)
    equation = Equation(
        sampling,
        observed=lambda theta: theta - labels[:, None],
        imputed=lambda theta: theta - guesses[:, None],
        pool=lambda theta: [theta - pool[:, None]],
        slope=lambda _theta, _weight: one,
    )
    fit = sandwich(
        equation, (average, one), one, sampling.weights, np.ones((1, len(labels))), "ppi-mean", delta
    )
    estimate = None if fit.estimate is None else fit.estimate.item()
    return Interval(
        fit.lower.item(), fit.upper.item(), fit.method, "asymptotic", delta, ABOUT, estimate, fit.note
    )


def _range(bounds: ArrayLike, inclusion: ArrayLike | None, weight: float | None) -> tuple[float, float]:
    if inclusion is not None:
        raise ValueError(
            "inclusion cannot be combined with bounds: for a finite-sample interval from rows picked with "
            "unequal chances, pick them with design_audit and use audit_interval"
        )
    if weight is not None:
        raise ValueError(f"weight must be None with bounds, whose interval sets its own, got {weight}")
    return checked_bounds(bounds)
