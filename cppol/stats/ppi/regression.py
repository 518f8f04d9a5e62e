"""Prediction-powered least squares, logistic and Poisson regression."""

from numpy.typing import ArrayLike

from cppol.stats.ppi.glm import LEAST_SQUARES, LOGISTIC, POISSON, fit_glm
from cppol.stats.results import Intervals


def ppi_ols(
    x: ArrayLike,
    y: ArrayLike,
    predicted: ArrayLike,
    pool_x: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float = 0.05,
    *,
    from_pool: bool = False,
    inclusion: ArrayLike | None = None,
    weight: float | None = None,
) -> Intervals:
    """Intervals for the population's least-squares coefficients of y on x. No intercept is added.

    The assumptions and options are those of `ppi_mean`; y need not be linear in x. In the limit, each
    interval on its own misses with probability `delta`. A singular design raises ValueError.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(5_300, 2))
    >>> y = x @ [1, -2] + rng.normal(size=5_300)
    >>> guess = y + rng.normal(0, 0.3, 5_300)
    >>> ppi_ols(x[:300], y[:300], guess[:300], x[300:], guess[300:]).estimate.round(1).tolist()
    [1.0, -2.0]
    """
    return fit_glm(
        LEAST_SQUARES, x, y, predicted, pool_x, pool_predicted, delta, from_pool, inclusion, weight
    )


def ppi_logistic(
    x: ArrayLike,
    y: ArrayLike,
    predicted: ArrayLike,
    pool_x: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float = 0.05,
    *,
    from_pool: bool = False,
    inclusion: ArrayLike | None = None,
    weight: float | None = None,
) -> Intervals:
    """As `ppi_ols`, for the logistic regression of y in [0, 1]. Predict classes or probabilities.

    If x separates the labels, no finite coefficients fit them: every interval is (−∞, ∞), with a note.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(5_500, 1))
    >>> y = rng.logistic(size=5_500) < x[:, 0]
    >>> guess = y ^ (rng.random(5_500) < 0.05)
    >>> fit = ppi_logistic(x[:500], y[:500], guess[:500], x[500:], guess[500:])
    >>> bool(fit.lower[0] < 1 < fit.upper[0])
    True
    """
    return fit_glm(LOGISTIC, x, y, predicted, pool_x, pool_predicted, delta, from_pool, inclusion, weight)


def ppi_poisson(
    x: ArrayLike,
    y: ArrayLike,
    predicted: ArrayLike,
    pool_x: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float = 0.05,
    *,
    from_pool: bool = False,
    inclusion: ArrayLike | None = None,
    weight: float | None = None,
) -> Intervals:
    """As `ppi_ols`, for the log-linear regression of y ≥ 0, which may be overdispersed. Predict counts.

    If x singles out rows whose labels are all 0, every interval is (−∞, ∞), with a note.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(5_500, 1))
    >>> y = rng.poisson(np.exp(0.5 * x[:, 0]))
    >>> guess = y + rng.poisson(0.2, 5_500)
    >>> ppi_poisson(x[:500], y[:500], guess[:500], x[500:], guess[500:]).estimate.round(1).tolist()
    [0.5]
    """
    return fit_glm(POISSON, x, y, predicted, pool_x, pool_predicted, delta, from_pool, inclusion, weight)
