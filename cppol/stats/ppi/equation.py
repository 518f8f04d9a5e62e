"""The prediction-powered estimating equation, and its root."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from cppol.stats.ppi.sampling import Sampling
from cppol.stats.results import Floats

_STEPS = 60
_HALVINGS = 30
# In units of one row's spread. The step that meets it is still taken, which squares the error.
_TOLERANCE = 1e-5


def nudges(theta: Floats) -> Floats:
    """The steps for central differences, one row per parameter."""
    return np.diag(1e-5 * np.maximum(np.abs(theta), 1e-2))


@dataclass(frozen=True, eq=False)
class Equation:
    """λ·mean(Ψ̂ on the pool) + Σ weights·(Ψ − λΨ̂) = 0, where λ is the imputer's weight.

    `observed`, `imputed` and `pool` map θ to one row of Ψ per data row: from the labels, from the
    labeled rows' predictions, and from the pool's, which comes in blocks. `slope` maps θ and λ to the
    Jacobian, which is otherwise taken by central differences.
    """

    sampling: Sampling
    observed: Callable[[Floats], Floats]
    imputed: Callable[[Floats], Floats]
    pool: Callable[[Floats], Iterable[Floats]]
    slope: Callable[[Floats, float], Floats] | None = None

    def value(self, theta: Floats, weight: float) -> Floats:
        value = self.sampling.weights @ self.observed(theta)
        if weight:
            on_pool = sum(block.sum(axis=0) for block in self.pool(theta)) / self.sampling.pool_rows
            value += weight * (on_pool - self.sampling.weights @ self.imputed(theta))
        return value

    def pool_covariance(self, theta: Floats) -> Floats:
        # Any centre near the mean keeps the raw moments from cancelling.
        centre = self.sampling.weights @ self.imputed(theta)
        total, squares = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for block in self.pool(theta):
            shifted = block - centre
            total += shifted.sum(axis=0)
            squares += shifted.T @ shifted
        rows = self.sampling.pool_rows
        return (squares - np.outer(total, total) / rows) / (rows - 1)

    def inverse_slope(self, theta: Floats, weight: float) -> Floats | None:
        """The inverse of the Jacobian, or None where it is singular."""
        slope = self.slope(theta, weight) if self.slope else self._differences(theta, weight)
        if not (np.isfinite(slope).all() and slope.any(axis=0).all() and slope.any(axis=1).all()):
            return None
        # The units of θ and of Ψ must not pass for singularity.
        balanced = slope / np.abs(slope).max(axis=1, keepdims=True)
        balanced /= np.abs(balanced).max(axis=0)
        if np.linalg.matrix_rank(balanced, rtol=1e-12 if self.slope else 1e-9) < len(theta):
            return None
        return np.asarray(np.linalg.inv(slope), dtype=np.float64)

    def _differences(self, theta: Floats, weight: float) -> Floats:
        shifts = nudges(theta)
        return np.column_stack(
            [(self.value(theta + h, weight) - self.value(theta - h, weight)) / (2 * h.sum()) for h in shifts]
        )

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def root(self, theta: Floats, weight: float) -> tuple[Floats, Floats] | None:
        """The root and the inverse Jacobian there, by damped Newton steps from `theta`; None without one.

        Convergence is judged on the step and not on the value, which also vanishes as θ runs off to
        infinity under separation.
        """
        value = self.value(theta, weight)
        for _ in range(_STEPS):
            if (inverse := self.inverse_slope(theta, weight)) is None:
                return None
            step = inverse @ value
            spread = np.sqrt(self.sampling.weights @ (self.observed(theta) @ inverse.T) ** 2)
            tolerance = _TOLERANCE * spread + 1e-13 * np.abs(theta).max() + np.finfo(float).tiny
            size = np.linalg.norm(step / tolerance)
            if size <= 1:
                return theta - step, inverse
            for _ in range(_HALVINGS):
                value = self.value(theta - step, weight)
                if np.linalg.norm(inverse @ value / tolerance) < size:
                    break
                step = step / 2
            else:
                return None
            theta = theta - step
        return None
