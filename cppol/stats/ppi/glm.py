"""The estimating equation x·(mean(xθ) − y) that the three regressions share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.ppi.equation import Equation
from cppol.stats.ppi.sampling import Sampling, describe_sampling, designs
from cppol.stats.ppi.sandwich import free_unmeasured, sandwich, unbounded
from cppol.stats.results import Floats, Intervals

# Small enough for a block's temporaries to stay in the processor's cache.
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Family:
    """`curvature` is the derivative of `mean` in terms of its value; `start` is a rough link of y."""

    method: str
    within: tuple[float, float]
    mean: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]
    start: Callable[[Floats], Floats]


LEAST_SQUARES = Family("ppi-ols", (-np.inf, np.inf), lambda eta: eta, np.ones_like, lambda y: y)
LOGISTIC = Family(
    "ppi-logistic", (0, 1), lambda x: scipy.special.expit(x), lambda mean: mean * (1 - mean), np.zeros_like
)
POISSON = Family("ppi-poisson", (0, np.inf), np.exp, lambda mean: mean, lambda y: np.log((y + y.mean()) / 2))


def fit_glm(
    family: Family,
    x: ArrayLike,
    y: ArrayLike,
    predicted: ArrayLike,
    pool_x: ArrayLike,
    pool_predicted: ArrayLike,
    delta: float,
    from_pool: bool,
    inclusion: ArrayLike | None,
    weight: float | None,
) -> Intervals:
    checks.level("delta", delta)
    labels, guesses, pool, sampling = describe_sampling(
        y,
        predicted,
        pool_predicted,
        from_pool=from_pool,
        inclusion=inclusion,
        weight=weight,
        within=family.within,
    )
    design, pool_design = designs(x, labels, pool_x, pool)
    if not (columns := design.shape[1]):
        raise ValueError(f"x must have at least 1 column, got shape {design.shape}")
    if note := sampling.shortage(labels, columns):
        return unbounded(columns, family.method, delta, note)

    # Solving in orthonormal columns keeps raw units, such as timestamps, from costing precision.
    basis = _orthonormal_basis(design, sampling.weights)
    z = basis.T @ design.T
    cuts = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(pool), _BLOCK_ROWS))
    blocks = [(basis.T @ pool_design[cut].T, pool[cut]) for cut in cuts]
    if sampling.weight != 0 and len(pool) >= columns:
        gram = np.sum([block @ block.T for block, _ in blocks], axis=0)
        _require_rank("pool_x", int(np.linalg.matrix_rank(gram, rtol=1e-12)), columns)
    equation = _equation(family, sampling, z, labels, guesses, blocks)
    pilot = equation.root(z @ (sampling.weights * family.start(labels)), 0.0)
    if pilot is None:
        note = "x separates the labels, so no finite coefficients fit them: label more rows or drop a column"
        return unbounded(columns, family.method, delta, note)
    residuals = family.mean(pilot[0] @ z) - labels
    if np.abs(residuals).max() <= 1e-13 * np.abs(labels).max():
        note = "x fits the labels exactly, so they show no spread: label more rows"
        return replace(unbounded(columns, family.method, delta, note), estimate=basis @ pilot[0])

    leverage = sampling.weights * np.sum(z**2, axis=0)
    lone = leverage > 1 - 1e-9
    pull = np.abs(basis @ pilot[1] @ z)
    fit = sandwich(equation, pilot, basis, np.where(lone, 0, leverage), pull, family.method, delta)
    return free_unmeasured(fit, pull, np.abs(residuals), lone)


def _orthonormal_basis(x: Floats, weights: Floats) -> Floats:
    scale = np.abs(x).max(axis=0)
    scale[scale == 0] = 1
    _, lengths, directions = np.linalg.svd(np.sqrt(weights)[:, None] * x / scale, full_matrices=False)
    _require_rank("x", int(np.sum(lengths > 1e-10 * lengths[0])), x.shape[1])
    return np.asarray(directions.T / lengths / scale[:, None], dtype=np.float64)


def _require_rank(name: str, rank: int, columns: int) -> None:
    if rank < columns:
        raise ValueError(
            f"the design is singular: {name} has {columns} columns but rank {rank}; "
            "drop the columns that are all 0 or that the others determine"
        )


def _equation(
    family: Family,
    sampling: Sampling,
    z: Floats,
    y: Floats,
    predicted: Floats,
    blocks: list[tuple[Floats, Floats]],
) -> Equation:
    """The designs come transposed, one row per column, so that passes over them are contiguous."""

    def psi(theta: Floats, columns: Floats, outcome: Floats) -> Floats:
        return (columns * (family.mean(theta @ columns) - outcome)).T

    def bend(theta: Floats, columns: Floats, weights: Floats | float) -> Floats:
        return (columns * (weights * family.curvature(family.mean(theta @ columns)))) @ columns.T

    def slope(theta: Floats, weight: float) -> Floats:
        total = bend(theta, z, (1 - weight) * sampling.weights)
        if weight:
            total += sum(bend(theta, columns, weight / sampling.pool_rows) for columns, _ in blocks)
        return total

    return Equation(
        sampling,
        observed=lambda theta: psi(theta, z, y),
        imputed=lambda theta: psi(theta, z, predicted),
        pool=lambda theta: (psi(theta, *block) for block in blocks),
        slope=slope,
    )
