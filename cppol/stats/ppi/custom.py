"""Prediction-powered inference for the caller's own estimating equation."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.ppi.equation import Equation, nudges
from cppol.stats.ppi.sampling import describe_sampling, designs
from cppol.stats.ppi.sandwich import free_unmeasured, sandwich, unbounded
from cppol.stats.results import Floats, Intervals

Psi = Callable[[Floats, Floats, Floats], ArrayLike]


def ppi_solve(
    psi: Psi,
    x: ArrayLike,
    y: ArrayLike,
    predicted: ArrayLike,
    pool_x: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float = 0.05,
    *,
    start: ArrayLike,
    from_pool: bool = False,
    inclusion: ArrayLike | None = None,
    weight: float | None = None,
) -> Intervals:
    """Intervals for the θ at which the population's mean of `psi(theta, x, y)` is 0.

    `psi` returns one row per row of x, with one column per parameter, and is called with predictions
    in place of y too. It must be smooth in θ, with one root that Newton's method can reach from `start`.
    The Jacobian is numerical, so use units in which a change of 1e-7 in θ is small.

    The other assumptions and the options are those of `ppi_mean`. In the limit, each interval on its own
    misses with probability `delta`. A singular Jacobian raises ValueError.

    The ratio of the mean of y to the mean of x:

    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(1, 3, (5_200, 1))
    >>> y = 4 * x[:, 0] + rng.normal(size=5_200)
    >>> guess = y + rng.normal(0, 0.3, 5_200)
    >>> def ratio(theta, x, y):
    ...     return y - x @ theta
    >>> fit = ppi_solve(ratio, x[:200], y[:200], guess[:200], x[200:], guess[200:], start=[1])
    >>> fit.estimate.round(1).tolist()
    [4.0]
    """
    checks.level("delta", delta)
    labels, guesses, pool, sampling = describe_sampling(
        y, predicted, pool_predicted, from_pool=from_pool, inclusion=inclusion, weight=weight
    )
    design, pool_design = designs(x, labels, pool_x, pool)
    theta = checks.numbers("start", start)
    if not len(theta):
        raise ValueError("start must hold at least 1 parameter, got none")
    if note := sampling.shortage(labels, len(theta)):
        return unbounded(len(theta), "ppi-solve", delta, note)

    on_pool = _rows(psi, pool_design, pool)
    equation = Equation(
        sampling, _rows(psi, design, labels), _rows(psi, design, guesses), lambda theta: [on_pool(theta)]
    )
    checks.numbers("psi(start, x, y)", equation.observed(theta), ndim=2)
    checks.numbers("psi(start, x, predicted)", equation.imputed(theta), ndim=2)
    checks.numbers("psi(start, pool_x, pool_predicted)", on_pool(theta), ndim=2)
    if equation.inverse_slope(theta, 0.0) is None:
        raise ValueError(
            f"the Jacobian of psi is singular at start={theta.tolist()}: psi must be smooth in theta and "
            "determine every parameter (for a quantile, use ppi_quantile)"
        )
    pilot = equation.root(theta, 0.0)
    if pilot is None:
        note = "no root of psi was found on the labels: try another start, or label more rows"
        return unbounded(len(theta), "ppi-solve", delta, note)
    leverage, pull = _leverage(equation, *pilot)
    # Numerical slopes are rougher than a regression's, and so is this cut.
    lone = leverage > 1 - 1e-4
    fit = sandwich(equation, pilot, np.eye(len(theta)), np.where(lone, 0, leverage), pull, "ppi-solve", delta)
    return free_unmeasured(fit, pull, np.abs(equation.observed(pilot[0])).max(axis=1), lone)


def _leverage(equation: Equation, theta: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """Each row's share of the Jacobian J, weight·trace(J⁻¹·∂Ψ/∂θ); and its pull, parameters by rows."""
    weights = equation.sampling.weights
    trace, pull = np.zeros(len(weights)), np.zeros((len(theta), len(weights)))
    for k, h in enumerate(nudges(theta)):
        change = inverse @ (equation.observed(theta + h) - equation.observed(theta - h)).T / 2
        trace += change[k] / h[k]
        pull += np.abs(change)
    # A slope holds a row's features twice, where its noise reaches θ through them once.
    return np.maximum(weights * trace, 0), pull / np.sqrt(np.maximum(trace, 1))


def _rows(psi: Psi, x: Floats, y: Floats) -> Callable[[Floats], Floats]:
    def evaluate(theta: Floats) -> Floats:
        values = np.asarray(psi(theta, x, y), dtype=np.float64)
        rows = values[:, None] if values.ndim == 1 else values
        if rows.shape != (len(y), len(theta)):
            raise ValueError(
                f"psi must return shape {(len(y), len(theta))}, a row for each row and a column for each "
                f"parameter, got {values.shape}"
            )
        return rows

    return evaluate
