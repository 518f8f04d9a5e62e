"""How the labeled rows were sampled, and the variance that this gives a prediction-powered average."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.results import Floats

ABOUT = "the population that the pool was drawn from"
# Below this many rows for one parameter, a normal approximation is a guess.
FEWEST_ROWS = 10
# Standard errors by which Σ 1/π may fall short of the pool's size through ordinary luck.
_SHORTFALL = 5


@dataclass(frozen=True, eq=False)
class Sampling:
    """The labeled rows' weights, which sum to 1, and their relation to the pool.

    With r = Ψ − λΨ̂, the average λ·mean(Ψ̂ on the pool) + Σ weights·r has variance

    - Σ weights²·r² + λ²·Var(Ψ̂)/N if the labeled rows are a separate sample;
    - Σ weights²·(1 − π)·r² + Var(Ψ)/N if they are rows of the pool, chosen with chance π.

    `noise` holds each row's factor in the first term, and `gap` says if part of the pool has no label.
    """

    weights: Floats
    noise: Floats
    pool_rows: int
    from_pool: bool
    weight: float | None
    note: str
    gap: str

    @property
    def effective_labels(self) -> float:
        """The size of a uniform sample that is as informative (Kish)."""
        return round(1 / float(self.weights @ self.weights), 6) if len(self.weights) else 0.0

    @property
    def heavy_noise(self) -> float:
        """The `noise` of the rows that carry the variance, where an unseen error would cost the most."""
        total = self.noise.sum()
        return float(self.noise @ self.noise / total) if total else 0.0

    def shortage(self, y: Floats, parameters: int = 1) -> str:
        """Why these labels bound nothing, or an empty text if they do."""
        needed = FEWEST_ROWS - 1 + parameters
        if self.effective_labels < needed:
            return (
                f"too few labels to bound anything: {len(y)} labels count as {self.effective_labels:.3g}, "
                f"and an asymptotic interval needs at least {needed}"
            )
        if np.ptp(y) == 0:
            return f"all {len(y)} labels are equal, so they show no spread: label rows until some differ"
        return self.gap

    def pool_noise(self, on_labels: Floats, on_pool: Floats) -> Floats:
        """Var(Ψ̂)/N for a separate pool. The labeled rows' Ψ̂ steady it where the pool is small."""
        if self.from_pool or not self.pool_rows:
            return np.zeros_like(on_labels)
        labels = self.effective_labels
        return (labels * on_labels + self.pool_rows * on_pool) / (labels + self.pool_rows) / self.pool_rows


def describe_sampling(
    y: ArrayLike,
    predicted: ArrayLike,
    pool_predicted: ArrayLike,
    *,
    from_pool: bool,
    inclusion: ArrayLike | None,
    weight: float | None,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> tuple[Floats, Floats, Floats, Sampling]:
    """Check the arguments that all the estimators share, and return the three arrays and their sampling."""
    labels = checks.numbers("y", y, within=within)
    guesses = checks.numbers("predicted", predicted)
    pool = checks.numbers("pool_predicted", pool_predicted)
    checks.same_length(y=labels, predicted=guesses)
    if from_pool and len(labels) > len(pool):
        raise ValueError(
            f"with from_pool=True, pool_predicted must include the labeled rows: y has {len(labels)} "
            f"and pool_predicted has {len(pool)}"
        )
    if weight is not None:
        weight = checks.share("weight", weight)
    chances = _chances(inclusion, labels, len(pool))
    weights = 1 / chances / np.sum(1 / chances)
    noise = weights**2 * (1 - chances) if from_pool else weights**2
    note = "" if weight == 0 else _useless(guesses, pool)
    gap = _gap(chances, len(pool)) if from_pool and inclusion is not None else ""
    sampling = Sampling(weights, noise, len(pool), from_pool, 0.0 if note else weight, note, gap)
    return labels, guesses, pool, sampling


def designs(
    x: ArrayLike, y: Floats, pool_x: ArrayLike, pool_predicted: Floats | None = None
) -> tuple[Floats, Floats]:
    """Check the two tables of features against each other and against their outcomes."""
    design, pool_design = checks.numbers("x", x, ndim=2), checks.numbers("pool_x", pool_x, ndim=2)
    checks.same_length(x=design, y=y)
    if pool_predicted is not None:
        checks.same_length(pool_x=pool_design, pool_predicted=pool_predicted)
    if design.shape[1] != pool_design.shape[1]:
        raise ValueError(
            f"x and pool_x must have the same columns: x has {design.shape[1]}, "
            f"pool_x has {pool_design.shape[1]}"
        )
    return design, pool_design


def _chances(inclusion: ArrayLike | None, y: Floats, pool_rows: int) -> Floats:
    if inclusion is None:
        return np.full(len(y), len(y) / max(pool_rows, 1))
    chances = checks.numbers("inclusion", inclusion)
    checks.same_length(y=y, inclusion=chances)
    if len(bad := np.flatnonzero((chances <= 0) | (chances > 1))):
        raise ValueError(f"inclusion must lie in (0, 1], got {chances[bad[0]]} at index [{bad[0]}]")
    return chances


def _gap(chances: Floats, pool_rows: int) -> str:
    """Σ 1/π estimates the pool's size. Weights scaled to sum to 1 would hide that it falls far short."""
    reached, luck = np.sum(1 / chances), np.sqrt(np.sum((1 - chances) / chances**2))
    if pool_rows - reached <= _SHORTFALL * luck + 1:
        return ""
    return (
        f"by their inclusion, the labels stand for only {reached:.0f} of the pool's {pool_rows} rows: label "
        "more of the rows with small chances, and check that inclusion holds chances and not relative weights"
    )


def _useless(predicted: Floats, pool_predicted: Floats) -> str:
    if len(pool_predicted) < FEWEST_ROWS:
        return f"the pool has fewer than {FEWEST_ROWS} rows, so the interval uses the labels alone"
    if np.ptp(pool_predicted) == 0 or (len(predicted) and np.ptp(predicted) == 0):
        return "the prediction is constant, so the interval uses the labels alone"
    return ""
